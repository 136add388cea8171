/* regex_set.c: builds sets of characters, and knows Java's names for them. */
#include "operators/expr/regex_set.h"

#include <ctype.h>
#include <locale.h>
#include <strings.h>
#include <wctype.h>

#include "operators/expr/function.h"

#define LAST_CASED_CHARACTER 0x1ffff

bool weir_letter_cases_load(weir_letter_cases *cases) {
    locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!locale) return false;
    for (uint32_t c = 0; c <= LAST_CASED_CHARACTER; c++) {
        uint32_t upper = towupper_l(c, locale), folded = towlower_l(upper, locale);
        if (upper != c || folded != c) WEIR_VEC_PUSH(*cases, (weir_letter_case){c, upper, folded});
    }
    freelocale(locale);
    return true;
}

static void add_span(weir_regex_set *set, uint32_t first, uint32_t last) {
    weir_bytes_printf(&set->members, "\\x{%x}", first);
    if (last > first) weir_bytes_printf(&set->members, "-\\x{%x}", last);
    set->beyond_ascii |= last > 0x7f;
}

static bool within(uint32_t c, uint32_t first, uint32_t last) { return c >= first && c <= last; }

void weir_regex_set_add_range(weir_regex_set *set, uint32_t first, uint32_t last, unsigned flags,
                              const weir_letter_cases *cases) {
    add_span(set, first, last);
    if (!(flags & WEIR_REGEX_CASELESS)) return;
    if (flags & WEIR_REGEX_UNICODE_CASE) {
        for (const weir_letter_case *c = cases->items; c < cases->items + cases->count; c++)
            if (!within(c->character, first, last) &&
                (within(c->upper, first, last) || within(c->folded, first, last)))
                add_span(set, c->character, c->character);
        return;
    }
    for (uint32_t a = 'A'; a <= 'a'; a += 'a' - 'A') {
        uint32_t from = WEIR_MAX(first, a), to = WEIR_MIN(last, a + 25);
        if (from <= to) add_span(set, from ^ 0x20, to ^ 0x20);
    }
}

void weir_regex_set_add_character(weir_regex_set *set, uint32_t character, unsigned flags,
                                  const weir_letter_cases *cases) {
    if (flags & WEIR_REGEX_CASELESS && flags & WEIR_REGEX_UNICODE_CASE)
        for (size_t i = 0; i < cases->count; i++)
            if (cases->items[i].character == character) character = cases->items[i].folded;
    weir_regex_set_add_range(set, character, character, flags, cases);
}

static weir_bytes *begin_atom(weir_regex_set *set) {
    if (set->atom_count++ > 0) weir_bytes_put_u8(&set->atoms, '|');
    return &set->atoms;
}

/* `members` that start with ^ are themselves negated. */
static void add_members(weir_regex_set *set, const char *members, bool negated) {
    if (members[0] == '^') members++, negated = !negated;
    if (negated)
        weir_bytes_printf(begin_atom(set), "[^%s]", members);
    else
        weir_bytes_printf(&set->members, "%s", members);
    set->beyond_ascii |= negated || strstr(members, "\\p") || strstr(members, "\\x{");
}

/* Names */

#define ALPHABETIC "\\p{Alphabetic}"
#define WHITE_SPACE "\\p{Z}\\t-\\r\\x{85}"
#define WORD ALPHABETIC "\\p{M}\\p{Nd}\\p{Pc}\\x{200c}\\x{200d}"
#define HEX_DIGIT "\\p{Nd}a-fA-F\\x{ff21}-\\x{ff26}\\x{ff41}-\\x{ff46}"
#define ANY_CASE "\\p{Lowercase}\\p{Uppercase}\\p{Lt}"
#define CASED_LETTER "\\p{Lu}\\p{Ll}\\p{Lt}"
#define IDENTIFIER_START "\\p{L}\\p{Nl}\\p{Sc}\\p{Pc}"
#define IGNORABLE "\\x00-\\x08\\x0e-\\x1b\\x7f-\\x{9f}\\p{Cf}"

typedef struct {
    const char *names; /* "a|b" */
    const char *members;
    const char *caseless; /* What it has when case is ignored, if that differs. */
} named_set;

/* After "Is", or under the flag U. */
static const named_set unicode_sets[] = {
    {"Alpha|Alphabetic", .members = ALPHABETIC},
    {"Alnum", .members = ALPHABETIC "\\p{Nd}"},
    {"Assigned", .members = "^\\p{Cn}"},
    {"Blank", .members = "\\p{Zs}\\t"},
    {"Cntrl|Control", .members = "\\p{Cc}"},
    {"Digit", .members = "\\p{Nd}"},
    {"Graph", .members = "^\\p{Z}\\p{Cc}\\p{Cn}"},
    {"Ideographic", .members = "\\p{Ideographic}"},
    {"JoinControl|Join_Control", .members = "\\x{200c}\\x{200d}"},
    {"Letter", .members = "\\p{L}"},
    {"Lower|Lowercase", "\\p{Lowercase}", ANY_CASE},
    {"NoncharacterCodePoint|Noncharacter_Code_Point", .members = "\\p{NChar}"},
    {"Print", .members = "^\\p{Zl}\\p{Zp}\\p{Cc}\\p{Cn}"},
    {"Punct|Punctuation", .members = "\\p{P}"},
    {"Space|WhiteSpace|White_Space", .members = WHITE_SPACE},
    {"Titlecase", "\\p{Lt}", ANY_CASE},
    {"Upper|Uppercase", "\\p{Uppercase}", ANY_CASE},
    {"Word", .members = WORD},
    {"XDigit|HexDigit|Hex_Digit", .members = HEX_DIGIT},
    {0},
};

static const named_set plain_sets[] = {
    {"Lu", "\\p{Lu}", CASED_LETTER},
    {"Ll", "\\p{Ll}", CASED_LETTER},
    {"Lt", "\\p{Lt}", CASED_LETTER},
    {"LC", .members = CASED_LETTER},
    {"LD|javaLetterOrDigit", .members = "\\p{L}\\p{Nd}"},
    {"L1", .members = "\\x00-\\x{ff}"},
    {"all", .members = "\\p{Any}"},
    {"ASCII", .members = "\\x00-\\x7f"},
    {"Alnum", .members = "a-zA-Z0-9"},
    {"Alpha", .members = "a-zA-Z"},
    {"Blank", .members = " \\t"},
    {"Cntrl", .members = "\\x00-\\x1f\\x7f"},
    {"Digit", .members = "0-9"},
    {"Graph", .members = "!-~"},
    {"Lower", "a-z", "a-zA-Z"},
    {"Print", .members = " -~"},
    {"Punct", .members = "!-/\\x3a-@\\[-`{-~"},
    {"Space", .members = " \\t-\\r"},
    {"Upper", "A-Z", "a-zA-Z"},
    {"XDigit", .members = "0-9a-fA-F"},
    {"javaAlphabetic", .members = ALPHABETIC},
    {"javaDefined", .members = "^\\p{Cn}"},
    {"javaDigit", .members = "\\p{Nd}"},
    {"javaIdentifierIgnorable", .members = IGNORABLE},
    {"javaIdeographic", .members = "\\p{Ideographic}"},
    {"javaISOControl", .members = "\\p{Cc}"},
    {"javaJavaIdentifierStart", .members = IDENTIFIER_START},
    {"javaJavaIdentifierPart", .members = IDENTIFIER_START "\\p{Nd}\\p{Mc}\\p{Mn}" IGNORABLE},
    {"javaLetter", .members = "\\p{L}"},
    {"javaLowerCase", "\\p{Lowercase}", ANY_CASE},
    {"javaSpaceChar", .members = "\\p{Z}"},
    {"javaTitleCase", "\\p{Lt}", ANY_CASE},
    {"javaUpperCase", "\\p{Uppercase}", ANY_CASE},
    {"javaWhitespace", .members = "\\t-\\r\\x1c- \\x{1680}\\x{2000}-\\x{2006}\\x{2008}-\\x{200a}"
                                  "\\x{2028}\\x{2029}\\x{205f}\\x{3000}"},
    {0},
};

/* PCRE2 has no blocks. These are the ones in common use. */
static const struct {
    const char *name;
    uint32_t first, last;
} blocks[] = {
    {"BasicLatin", 0x0, 0x7f},
    {"Latin1Supplement", 0x80, 0xff},
    {"LatinExtendedA", 0x100, 0x17f},
    {"LatinExtendedB", 0x180, 0x24f},
    {"CombiningDiacriticalMarks", 0x300, 0x36f},
    {"Greek", 0x370, 0x3ff},
    {"Cyrillic", 0x400, 0x4ff},
    {"Hebrew", 0x590, 0x5ff},
    {"Arabic", 0x600, 0x6ff},
    {"Devanagari", 0x900, 0x97f},
    {"Thai", 0xe00, 0xe7f},
    {"GeneralPunctuation", 0x2000, 0x206f},
    {"CurrencySymbols", 0x20a0, 0x20cf},
    {"CJKSymbolsAndPunctuation", 0x3000, 0x303f},
    {"Hiragana", 0x3040, 0x309f},
    {"Katakana", 0x30a0, 0x30ff},
    {"CJKUnifiedIdeographs", 0x4e00, 0x9fff},
    {"HangulSyllables", 0xac00, 0xd7af},
    {"HalfwidthAndFullwidthForms", 0xff00, 0xffef},
    {"Emoticons", 0x1f600, 0x1f64f},
};

static const char *find_members(const named_set *sets, const char *name, unsigned flags) {
    for (; sets->names; sets++)
        if (weir_word_index(sets->names, weir_text_of(name)) >= 0)
            return flags & WEIR_REGEX_CASELESS && sets->caseless ? sets->caseless : sets->members;
    return NULL;
}

static bool add_named(weir_regex_set *set, const named_set *sets, const char *name, bool negated,
                      unsigned flags) {
    const char *members = find_members(sets, name, flags);
    if (members) add_members(set, members, negated);
    return members != NULL;
}

static bool add_native(weir_regex_set *set, const char *prefix, const char *name, bool negated) {
    for (const char *c = name; *c; c++)
        if (!isalpha((unsigned char)*c) && *c != '_') return false;
    weir_bytes_printf(&set->members, "\\%c{%s%s}", negated ? 'P' : 'p', prefix, name);
    set->beyond_ascii = true;
    return true;
}

static bool add_plain(weir_regex_set *set, const char *name, bool negated, unsigned flags) {
    static const char categories[] = "L|Lm|Lo|M|Mn|Me|Mc|N|Nd|Nl|No|Z|Zs|Zl|Zp|C|Cc|Cf|Co|Cs|Cn|"
                                     "P|Pd|Ps|Pe|Pc|Po|Pi|Pf|S|Sm|Sc|Sk|So";
    if (weir_word_index(categories, weir_text_of(name)) >= 0)
        return add_native(set, "", name, negated);
    return add_named(set, plain_sets, name, negated, flags);
}

/* Its words may have a space, a dash or an underscore between them. */
static bool names_block(const char *given, const char *block) {
    for (; *block; block++, given++) {
        if (*given && strchr(" _-", *given) && !islower((unsigned char)*block)) given++;
        if (strncasecmp(given, block, 1) != 0) return false;
    }
    return !*given;
}

static bool add_block(weir_regex_set *set, const char *name, bool negated) {
    for (size_t i = 0; i < WEIR_COUNT(blocks); i++) {
        if (!names_block(name, blocks[i].name)) continue;
        weir_regex_set block = {0};
        add_span(&block, blocks[i].first, blocks[i].last);
        weir_regex_set_add_intersection(set, &block, 1, negated);
        weir_regex_set_free(&block);
        return true;
    }
    return false;
}

bool weir_regex_set_add_property(weir_regex_set *set, const char *name, bool negated,
                                 unsigned flags) {
    const char *value = strchr(name, '=');
    if (value) {
        weir_text key = {name, (size_t)(value++ - name)};
        if (weir_word_index("sc|script", key) >= 0) return add_native(set, "sc:", value, negated);
        if (weir_word_index("blk|block", key) >= 0) return add_block(set, value, negated);
        return weir_word_index("gc|general_category", key) >= 0 &&
               add_plain(set, value, negated, flags);
    }
    if (weir_starts_with(name, "In")) return add_block(set, name + 2, negated);
    if (weir_starts_with(name, "Is"))
        return add_named(set, unicode_sets, name + 2, negated, flags) ||
               add_plain(set, name + 2, negated, flags) ||
               add_native(set, "sc:", name + 2, negated);
    if (flags & WEIR_REGEX_UNICODE_CLASSES && add_named(set, unicode_sets, name, negated, flags))
        return true;
    return add_plain(set, name, negated, flags);
}

void weir_regex_set_add_shorthand(weir_regex_set *set, char letter, unsigned flags) {
    char small = (char)(letter | 0x20);
    bool negated = letter != small, spaces = small == 'h' || small == 'v';
    if (flags & WEIR_REGEX_UNICODE_CLASSES && !spaces) {
        add_members(set, small == 'd' ? "\\p{Nd}" : small == 's' ? WHITE_SPACE : WORD, negated);
        return;
    }
    weir_bytes_printf(&set->members, "\\%c", letter);
    set->beyond_ascii |= negated || spaces;
}

/* Combining */

static void add_union(weir_regex_set *set, const weir_regex_set *other) {
    weir_bytes_append(&set->members, other->members.data, other->members.size);
    if (other->atom_count > 0) {
        weir_bytes_append(begin_atom(set), other->atoms.data, other->atoms.size);
        set->atom_count += other->atom_count - 1;
    }
    set->beyond_ascii |= other->beyond_ascii;
}

void weir_regex_set_add_intersection(weir_regex_set *set, const weir_regex_set *operands,
                                     size_t operand_count, bool negated) {
    if (operand_count == 1 && !negated) {
        add_union(set, operands);
        return;
    }
    set->beyond_ascii |= negated || operands[0].beyond_ascii;
    weir_bytes *out = begin_atom(set);
    if (operand_count == 1 && operands[0].atom_count == 0) {
        weir_bytes_printf(out, "[^%.*s]", WEIR_TEXT_ARGS(weir_bytes_text(&operands[0].members)));
        return;
    }
    weir_bytes_printf(out, "(?:(?%c", negated ? '!' : '=');
    for (size_t i = 0; i < operand_count; i++) {
        weir_bytes_printf(out, "(?=");
        weir_regex_set_put(out, &operands[i]);
        weir_bytes_printf(out, ")");
    }
    weir_bytes_printf(out, ")(?s:.))");
}

void weir_regex_set_put(weir_bytes *out, const weir_regex_set *set) {
    bool has_members = set->members.size > 0, several = set->atom_count + has_members > 1;
    if (several) weir_bytes_printf(out, "(?>");
    if (has_members)
        weir_bytes_printf(out, "[%.*s]%s", WEIR_TEXT_ARGS(weir_bytes_text(&set->members)),
                          several ? "|" : "");
    weir_bytes_append(out, set->atoms.data, set->atoms.size);
    if (several) weir_bytes_printf(out, ")");
}

void weir_regex_set_free(weir_regex_set *set) {
    weir_bytes_free(&set->members);
    weir_bytes_free(&set->atoms);
}
