import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/** Prints seeded regular expressions with what Java finds: java Record.java SEED COUNT. */
public class Record {
    static final String[] LETTERS = split(
        "a a a b b c A B k s i I z 0 1 9 _ - . , & ] ^ # é É ß ſ ı σ ς Σ 中 ٣ हिं e\u0301 \u00a0 \u2003");
    static final String[] BLANKS = {" ", " ", "\t", "\n", "\n", "\r", "\r\n", "\u000b", "\u0085", "\u2028"};
    static final String[] MEMBERS = split(
        "a a a b b c A k s i z 0 1 _ - , & # é É σ 中 😀 \\. \\- \\] \\[ \\\\ \\^ \\t \\n \\r \\x41 \\x{e9}"
        + " \\u00c9 \\0141 \\cI \\e \\ud83d\\ude00 \\Qa.\\E \\Q]-\\E \\d \\D \\w \\w \\W \\s \\S \\h \\H \\v \\V");
    static final String[] RANGES = split("a-c a-z A-Z 0-9 Z-b à-ÿ α-ω \\x00-\\x7f !-/ . $ ^ * ( | :");
    static final String[] PROPERTIES = split(
        "L Lu Ll Lt LC LD L1 M Mn N Nd P Pd S Z Zs C Cc all ASCII Alpha Alnum Lower Upper Digit Punct Graph"
        + " Print Blank Cntrl XDigit Space IsAlphabetic IsLetter IsLowercase IsUppercase IsTitlecase IsDigit"
        + " IsPunctuation IsWhite_Space IsHex_Digit IsAlnum IsGraph IsPrint IsBlank IsWord IsControl IsAssigned"
        + " IsIdeographic IsL IsLu IsASCII IsLatin IsHan IsGreek IsCommon sc=Deva script=Latin gc=Lu InGreek"
        + " InBasicLatin InCJK_Unified_Ideographs blk=Arabic InCombiningDiacriticalMarks javaLowerCase"
        + " javaUpperCase javaWhitespace javaSpaceChar javaLetterOrDigit javaDigit javaJavaIdentifierStart"
        + " javaJavaIdentifierPart javaISOControl");
    static final String[] OTHERS = split(". . . ^ ^ $ $ \\b \\b \\B \\A \\z \\Z \\R \\X \\1 \\k<n> \\pL ] }");
    static final String[] FLAGS = split("i i iu m m s d md x U iU -i u");
    static final String[] OPENERS = split("( ( ( (?: (?: (?<n> (?> (?= (?! (?<= (?<!");
    static final String[] REPEATS = split("* + + ? {2} {0,2} {1,} *? +? ?? {1,2}? *+ ++ ?+");
    static final String[] DAMAGE = split("( ) [ ] { } * \\ && - ^ ? \\Q \\E #");

    static Random random;

    static String[] split(String words) { return words.split(" "); }
    static String pick(String[] choices) { return choices[random.nextInt(choices.length)]; }
    static boolean oneIn(int n) { return random.nextInt(n) == 0; }

    static String member() {
        return oneIn(5) ? (oneIn(4) ? "\\P{" : "\\p{") + pick(PROPERTIES) + "}" : pick(MEMBERS);
    }

    static String set(int depth) {
        StringBuilder out = new StringBuilder(oneIn(3) ? "[^" : "[");
        for (int left = 1 + random.nextInt(3); left > 0; left--) {
            out.append(depth > 0 && oneIn(5) ? set(depth - 1) : oneIn(2) ? pick(RANGES) : member());
            if (left > 1 && oneIn(4)) out.append("&&");
        }
        return out + "]";
    }

    /** Java keeps what a group captured in an attempt that then failed, so such places have no groups. */
    static String sequence(int depth, boolean captures) {
        StringBuilder out = new StringBuilder();
        if (oneIn(3)) out.append("(?" + pick(FLAGS) + ")");
        for (int left = 1 + random.nextInt(2); left > 0; left--) {
            String repeat = oneIn(3) ? pick(REPEATS) : "";
            if (depth > 0 && oneIn(4)) {
                String opener = oneIn(8) ? "(?" + pick(FLAGS) + ":" : pick(OPENERS);
                boolean capturing = opener.equals("(") || opener.equals("(?<n>");
                if (capturing && (!captures || repeat.matches(".\\+"))) opener = "(?:";
                boolean plain = repeat.isEmpty() && (capturing || opener.endsWith(":"));
                out.append(opener + sequence(depth - 1, captures && plain) + ")");
            } else {
                out.append(oneIn(4) ? set(2) : oneIn(3) ? pick(OTHERS) : oneIn(20) ? pick(BLANKS) : member());
            }
            out.append(repeat + (oneIn(8) ? "|" : ""));
        }
        return out.toString();
    }

    static String escaped(String text) {
        StringBuilder out = new StringBuilder();
        text.codePoints().forEach(c -> out.append(c < ' ' || c == '%' ? "%%%02x".formatted(c) : Character.toString(c)));
        return out.toString();
    }

    /** Each match's groups, as offsets in UTF-8. Null if Java cuts a character in two. */
    static String matches(Pattern pattern, String subject) {
        StringBuilder out = new StringBuilder();
        for (Matcher m = pattern.matcher(subject); m.find(); out.append(";")) {
            for (int group = 0; group <= m.groupCount(); group++) {
                for (int at : new int[] {m.start(group), m.end(group)}) {
                    if (at >= 0 && at < subject.length() && Character.isLowSurrogate(subject.charAt(at))) return null;
                    out.append(at < 0 ? " -" : " " + subject.substring(0, at).getBytes(StandardCharsets.UTF_8).length);
                }
            }
        }
        return out.toString();
    }

    public static void main(String[] args) {
        PrintStream out = new PrintStream(System.out, false, StandardCharsets.UTF_8);
        random = new Random(Long.parseLong(args[0]));
        for (int left = Integer.parseInt(args[1]); left > 0; left--) {
            StringBuilder regex = new StringBuilder(sequence(2, true)), subject = new StringBuilder();
            if (oneIn(10) && regex.indexOf("😀") < 0) regex.insert(random.nextInt(regex.length() + 1), pick(DAMAGE));
            for (int n = random.nextInt(12); n > 0; n--) subject.append(pick(oneIn(4) ? BLANKS : LETTERS));
            if (oneIn(8) && !regex.toString().contains("(?<")) subject.append("😀");
            String answer;
            try {
                answer = matches(Pattern.compile(regex.toString()), subject.toString());
            } catch (PatternSyntaxException | NullPointerException | IndexOutOfBoundsException e) {
                answer = "ERROR";
            }
            if (answer != null) out.println(escaped(regex.toString()) + "\t" + escaped(subject.toString()) + "\t" + answer);
        }
        out.flush();
    }
}
