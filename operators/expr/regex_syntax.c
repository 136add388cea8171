/* regex_syntax.c: parses Java's regular expressions, and writes each part anew for PCRE2.
 *   (1) No text is passed through, so nothing can have a meaning that only PCRE2 gives it.
 *   (2) Flags take effect here, and the translation spells out what they mean.
 *   (3) Each atom is written so that a repeat may follow it.
 *   (4) After the first fault the input seems to have ended, so every loop stops. */
#include "operators/expr/regex_syntax.h"

#include "operators/expr/regex_set.h"
#include "runtime/types/encoding.h"
#include "runtime/types/number.h"

#define PATTERN_BYTES_MAX (1 << 16)
#define TRANSLATION_BYTES_MAX (1 << 20)
#define DEPTH_MAX 100
#define OPERANDS_MAX 16
#define NAME_BYTES_MAX 64

/* A symbol is a character, with QUOTED if it stood between \Q and \E. */
enum { END = 0x110000, QUOTED = 0x200000, NO_CHARACTER = END };

typedef struct {
    char name[NAME_BYTES_MAX];
    bool ascii; /* It is closed, and can capture only ASCII. */
} group;

/* What a group has in it, at any depth. */
enum {
    CONSUMES = 1 << 0,
    BEYOND_ASCII = 1 << 1,
    VARIES = 1 << 2, /* In length, apart from its own alternatives. */
    CAPTURES = 1 << 3,
    LOOKS_AHEAD = 1 << 4, /* What it matches depends on the text after that. */
    REFERS = 1 << 5,
};

typedef struct {
    WEIR_VEC(uint32_t) symbols;
    size_t at;
    unsigned flags, depth;
    WEIR_VEC(group) groups;
    unsigned traits; /* Of the innermost group, so far. */
    weir_letter_cases cases;
    weir_bytes *out;
    const char *fault;
} parser;

static void fail(parser *p, const char *fault) {
    if (!p->fault) p->fault = fault;
}

static void put(parser *p, const char *text) { weir_bytes_append(p->out, text, strlen(text)); }

/* Symbols */

static void read_symbols(parser *p, weir_text pattern) {
    bool quoting = false;
    for (size_t at = 0; at < pattern.size;) {
        uint32_t c = weir_utf8_next(pattern, &at);
        bool escapes = c == '\\' && at < pattern.size;
        if (escapes && pattern.data[at] == (quoting ? 'E' : 'Q')) {
            quoting = !quoting;
            at++;
            continue;
        }
        WEIR_VEC_PUSH(p->symbols, quoting ? c | QUOTED : c);
        if (escapes && !quoting) WEIR_VEC_PUSH(p->symbols, weir_utf8_next(pattern, &at));
    }
}

static uint32_t symbol_at(const parser *p, size_t at) {
    return at < p->symbols.count && !p->fault ? p->symbols.items[at] : END;
}

static uint32_t take_raw(parser *p) {
    uint32_t c = symbol_at(p, p->at);
    p->at += c != END;
    return c;
}

static bool is_one_of(uint32_t c, const char *characters) {
    return c > 0 && c < 0x80 && strchr(characters, (int)c);
}

static bool is_letter(uint32_t c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
static bool is_digit(uint32_t c) { return c >= '0' && c <= '9'; }

static bool ends_comment(const parser *p, uint32_t c) {
    if (c == '\n' || c == END) return true;
    return !(p->flags & WEIR_REGEX_UNIX_LINES) &&
           (c == '\r' || c == 0x85 || c == 0x2028 || c == 0x2029);
}

/* Under the flag x, this first passes over spaces and comments. */
static uint32_t peek(parser *p) {
    while (p->flags & WEIR_REGEX_COMMENTS && is_one_of(symbol_at(p, p->at), " \t\n\v\f\r#"))
        if (take_raw(p) == '#')
            while (!ends_comment(p, symbol_at(p, p->at) & ~(uint32_t)QUOTED)) p->at++;
    return symbol_at(p, p->at);
}

static uint32_t take(parser *p) {
    peek(p);
    return take_raw(p);
}

static bool accept(parser *p, uint32_t c) { return peek(p) == c && take(p) == c; }

/* False, having taken nothing, unless a digit of that base follows. */
static bool take_digit(parser *p, uint32_t base, uint32_t *value) {
    int digit = peek(p) < 0x80 ? weir_hex_digit((char)peek(p)) : -1;
    if (digit < 0 || (uint32_t)digit >= base) return false;
    take(p);
    *value = WEIR_MIN(*value * base + (uint32_t)digit, END);
    return true;
}

/* Up to and including `close`. */
static void take_name(parser *p, uint32_t close, char name[NAME_BYTES_MAX]) {
    size_t size = 0;
    for (uint32_t c; (c = take(p)) != close && !p->fault;) {
        if (c == 0 || c >= 0x80 || size == NAME_BYTES_MAX - 1)
            fail(p, "a name is malformed, or is not closed");
        else
            name[size++] = (char)c;
    }
    name[size] = '\0';
}

/* Characters */

static uint32_t take_hex(parser *p, int digits) {
    uint32_t value = 0;
    for (int i = 0; i < digits; i++)
        if (!take_digit(p, 16, &value)) fail(p, "an escape lacks a hexadecimal digit");
    return value;
}

static uint32_t take_braced_hex(parser *p) {
    uint32_t value = take_hex(p, 1);
    while (take_digit(p, 16, &value)) continue;
    if (!accept(p, '}') || value == END) fail(p, "\\x{...} is not a character");
    return value;
}

static uint32_t take_octal(parser *p) {
    uint32_t value = 0;
    if (!take_digit(p, 8, &value)) fail(p, "\\0 lacks an octal digit");
    if (take_digit(p, 8, &value) && value < 040) take_digit(p, 8, &value);
    return value;
}

static uint32_t take_utf16(parser *p) {
    uint32_t high = take_hex(p, 4);
    if (high >> 10 != 0xd800 >> 10 || !accept(p, '\\') || !accept(p, 'u')) return high;
    uint32_t low = take_hex(p, 4);
    return low >> 10 == 0xdc00 >> 10 ? 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)) : high;
}

/* After a backslash and `letter`. */
static uint32_t escaped_character(parser *p, uint32_t letter) {
    switch (letter) {
    case '0': return take_octal(p);
    case 'a': return '\a';
    case 'c':
        if (peek(p) >= 0x80 || peek(p) == '\\') fail(p, "\\c lacks its letter");
        return take(p) ^ 0x40;
    case 'e': return 0x1b;
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'u': return take_utf16(p);
    case 'x': return accept(p, '{') ? take_braced_hex(p) : take_hex(p, 2);
    case 'G': fail(p, "\\G is not supported"); return 0;
    case 'N': fail(p, "\\N{...} is not supported"); return 0;
    default:
        if (letter == END || is_letter(letter) || is_digit(letter))
            fail(p, "a backslash precedes something that it cannot escape");
        return letter;
    }
}

static void add_property(parser *p, weir_regex_set *set, bool negated) {
    char name[NAME_BYTES_MAX] = "";
    if (accept(p, '{'))
        take_name(p, '}', name);
    else if (is_letter(peek(p)))
        name[0] = (char)take(p);
    if (!weir_regex_set_add_property(set, name, negated, p->flags))
        fail(p, "\\p names a property or block that is unknown or not supported");
}

/* Gives a character, or else adds a class such as \d to the set and gives NO_CHARACTER. */
static uint32_t take_member(parser *p, weir_regex_set *set) {
    uint32_t c = take(p);
    if (c != '\\') return c & ~(uint32_t)QUOTED;
    uint32_t letter = take_raw(p);
    if (letter == 'p' || letter == 'P') {
        add_property(p, set, letter == 'P');
    } else if (is_one_of(letter, "dDhHsSvVwW")) {
        weir_regex_set_add_shorthand(set, (char)letter, p->flags);
    } else {
        c = escaped_character(p, letter);
        if (c >= 0xd800 && c <= 0xdfff)
            fail(p, "half of a surrogate pair is not supported; write a character as \\x{1f600}");
        if (!p->fault) return c;
    }
    return NO_CHARACTER;
}

/* Classes */

static bool sees(parser *p, uint32_t first, uint32_t second) {
    return peek(p) == first && symbol_at(p, p->at + 1) == second;
}

static void add_member_or_range(parser *p, weir_regex_set *set) {
    if (sees(p, '\\', 'v') && symbol_at(p, p->at + 2) == '-')
        fail(p, "\\v before a dash is ambiguous; put the dash first, or write \\x0b");
    uint32_t first = take_member(p, set);
    if (first == NO_CHARACTER) return;
    if (sees(p, '-', '[') || sees(p, '-', ']') || !accept(p, '-')) {
        weir_regex_set_add_character(set, first, p->flags, &p->cases);
        return;
    }
    uint32_t last = take_member(p, set);
    if (last == NO_CHARACTER || last < first)
        fail(p, "a range in a class is backwards, or has no end");
    else
        weir_regex_set_add_range(set, first, last, p->flags, &p->cases);
}

static bool sees_intersection(parser *p) {
    size_t start = p->at;
    bool found = accept(p, '&') && peek(p) == '&';
    p->at = start;
    return found;
}

static void add_class(parser *p, weir_regex_set *set);

/* A union, up to && or the end of its class. What Java's own manual leaves open is refused. */
static void add_operand(parser *p, weir_regex_set *set, bool first) {
    static const char unclear[] = "a class with && is ambiguous; put each side in brackets";
    bool nested = false, bare = false;
    if (first ? sees_intersection(p) : peek(p) == ']') fail(p, unclear);
    do {
        if (peek(p) == END) fail(p, "a class is not closed");
        if (!bare && !first && peek(p) == '&') fail(p, unclear);
        if (accept(p, '[')) {
            nested |= !bare;
            add_class(p, set);
        } else {
            bare = true;
            add_member_or_range(p, set);
        }
    } while (!p->fault && peek(p) != ']' && !sees_intersection(p));
    if (!first && nested && bare && peek(p) != ']') fail(p, unclear);
}

static void descend(parser *p) {
    if (++p->depth > DEPTH_MAX) fail(p, "it is nested too deeply");
}

/* After its opening bracket. */
static void add_class(parser *p, weir_regex_set *set) {
    weir_regex_set operands[OPERANDS_MAX] = {0};
    size_t count = 0;
    bool negated = symbol_at(p, p->at) == '^' && accept(p, '^');
    descend(p);
    do {
        add_operand(p, &operands[count], count == 0);
    } while (++count < OPERANDS_MAX && accept(p, '&') && accept(p, '&'));
    p->depth--;
    if (!accept(p, ']')) fail(p, "a class has too many &&");
    if (set->members.size + set->atoms.size > TRANSLATION_BYTES_MAX) fail(p, "it is too long");
    if (!p->fault) weir_regex_set_add_intersection(set, operands, count, negated);
    for (size_t i = 0; i < count; i++) weir_regex_set_free(&operands[i]);
}

static void put_set(parser *p) {
    weir_regex_set set = {0};
    if (accept(p, '[')) {
        add_class(p, &set);
    } else {
        uint32_t c = take_member(p, &set);
        if (c != NO_CHARACTER) weir_regex_set_add_character(&set, c, p->flags, &p->cases);
    }
    if (!p->fault) weir_regex_set_put(p->out, &set);
    p->traits |= CONSUMES | (set.beyond_ascii ? BEYOND_ASCII : 0);
    weir_regex_set_free(&set);
}

/* Lines and words */

#define RARE_BREAKS "\\x{85}\\x{2028}\\x{2029}"
/* The start of a line break, where \r\n is one. */
#define BREAK "[\\r" RARE_BREAKS "]|(?<!\\r)\\n"
#define BASE "[\\p{L}\\p{Nd}]"
#define WORD "[\\p{L}\\p{Nd}_]"

static void put_dot(parser *p) {
    put(p, p->flags & WEIR_REGEX_DOT_ALL      ? "(?s:.)"
           : p->flags & WEIR_REGEX_UNIX_LINES ? "[^\\n]"
                                              : "[^\\n\\r" RARE_BREAKS "]");
    p->traits |= CONSUMES | BEYOND_ASCII;
}

static const char *line_start(parser *p) {
    if (!(p->flags & WEIR_REGEX_MULTILINE)) return "(?:\\A)";
    p->traits |= LOOKS_AHEAD;
    if (p->flags & WEIR_REGEX_UNIX_LINES) return "(?:(?!\\z)(?<![^\\n]))";
    return "(?:(?!\\z)(?>(?<![^\\n" RARE_BREAKS "])|(?<=\\r)(?!\\n)))";
}

static const char *line_end(parser *p, bool multiline) {
    p->traits |= LOOKS_AHEAD;
    if (p->flags & WEIR_REGEX_UNIX_LINES) return multiline ? "(?=\\n|\\z)" : "(?=\\n?\\z)";
    return multiline ? "(?=\\z|" BREAK ")" : "(?=\\z|(?:\\r\\n|" BREAK ")\\z)";
}

/* Although \w is ASCII, a word has the letters and digits of every script, and their accents. */
static void put_word_boundary(parser *p, bool negated) {
    if (sees(p, '{', 'g')) fail(p, "\\b{g} is not supported");
    put(p, negated ? "(?!" : "(?=");
    if (p->flags & WEIR_REGEX_UNICODE_CLASSES) {
        weir_regex_set set = {0};
        weir_regex_set_add_shorthand(&set, 'w', p->flags);
        weir_text word = weir_bytes_text(&set.members);
        weir_bytes_printf(p->out, "(?(?<=[%.*s])(?![%.*s])|(?=[%.*s]))", WEIR_TEXT_ARGS(word),
                          WEIR_TEXT_ARGS(word), WEIR_TEXT_ARGS(word));
        weir_regex_set_free(&set);
    } else {
        put(p, "(?(?=\\p{Mn})(?<=_)|(?(?<=" WORD "|" BASE "\\p{Mn}|" BASE "\\p{Mn}{2}|" BASE
               "\\p{Mn}{3}|\\p{Mn}{4})(?!" WORD ")|(?=" WORD ")))");
    }
    put(p, ")");
}

/* Groups */

static size_t group_named(const parser *p, const char *name) {
    for (size_t i = 0; *name && i < p->groups.count; i++)
        if (strcmp(p->groups.items[i].name, name) == 0) return i + 1;
    return 0;
}

/* PCRE2 cannot ignore the case of only ASCII letters. */
static void put_back_reference(parser *p, size_t number) {
    bool caseless = p->flags & WEIR_REGEX_CASELESS;
    bool ascii = number > 0 && number <= p->groups.count && p->groups.items[number - 1].ascii;
    if (number == 0) fail(p, "\\k names no earlier group");
    if (caseless && !ascii && !(p->flags & WEIR_REGEX_UNICODE_CASE))
        fail(p, "under (?i), a reference to a group that may not be ASCII needs (?iu)");
    weir_bytes_printf(p->out, "(?%s:\\g{%zu})", caseless ? "i" : "", number);
    p->traits |= CONSUMES | REFERS | (ascii ? 0 : BEYOND_ASCII);
}

static void put_numbered_reference(parser *p, size_t number) {
    while (is_digit(peek(p)) && number * 10 + (peek(p) - '0') <= p->groups.count)
        number = number * 10 + (take(p) - '0');
    put_back_reference(p, number);
}

static void put_named_reference(parser *p) {
    char name[NAME_BYTES_MAX] = "";
    if (accept(p, '<')) take_name(p, '>', name);
    put_back_reference(p, group_named(p, name));
}

static void take_flags(parser *p) {
    static const char letters[] = WEIR_REGEX_FLAG_LETTERS;
    for (bool on = true; is_one_of(peek(p), letters) || (on && peek(p) == '-');) {
        uint32_t letter = take(p);
        on &= letter != '-';
        unsigned flag = letter == '-' ? 0 : 1U << (strchr(letters, (int)letter) - letters);
        if (flag == WEIR_REGEX_UNICODE_CLASSES) flag |= WEIR_REGEX_UNICODE_CASE;
        p->flags = on ? p->flags | flag : p->flags & ~flag;
    }
    if (p->flags & WEIR_REGEX_CASELESS && p->flags & WEIR_REGEX_UNICODE_CASE &&
        p->cases.count == 0 && !weir_letter_cases_load(&p->cases))
        fail(p, "(?iu) needs the C.UTF-8 locale, which this system lacks");
}

/* Returns its number. */
static size_t open_capture(parser *p, bool named) {
    group g = {0};
    if (named) {
        take_name(p, '>', g.name);
        bool valid = is_letter((uint32_t)g.name[0]) && !group_named(p, g.name);
        for (const char *c = g.name; *c; c++) valid &= is_letter((uint32_t)*c) || weir_is_digit(*c);
        if (!valid)
            fail(p, "a group's name must be unique, and be a letter and then letters or digits");
    }
    WEIR_VEC_PUSH(p->groups, g);
    put(p, "(");
    return p->groups.count;
}

static bool sees_repeat(parser *p) { return is_one_of(peek(p), "*+?{"); }

static bool put_alternatives(parser *p);

/* Where lengths vary, PCRE2 tries them in another order, and hides the text that follows. */
static void check_lookbehind(parser *p, bool has_alternatives) {
    if (p->traits & REFERS) fail(p, "a lookbehind cannot refer to a group");
    if ((p->traits & VARIES || has_alternatives) && p->traits & CAPTURES)
        fail(p, "a lookbehind of varying length cannot capture; write its groups as (?:...)");
    if (p->traits & VARIES && p->traits & LOOKS_AHEAD)
        fail(
            p,
            "a lookbehind of varying length cannot have \\b, $, a lookaround or a possessive part");
}

/* After its opening bracket. False if it only sets flags, and so is no atom. */
static bool put_group(parser *p) {
    unsigned outer_flags = p->flags, outer_traits = p->traits;
    size_t number = 0;
    bool behind = false, asserts = false;
    if (!accept(p, '?')) {
        number = open_capture(p, false);
    } else if (is_one_of(peek(p), "=!>")) {
        asserts = peek(p) != '>';
        outer_traits |= LOOKS_AHEAD;
        weir_bytes_printf(p->out, "(?%c", (char)take(p));
    } else if (!accept(p, '<')) {
        take_flags(p);
        if (accept(p, ')')) return false;
        if (!accept(p, ':')) fail(p, "a flag or a kind of group is unknown or not supported");
        put(p, "(?:");
    } else if (is_one_of(peek(p), "=!")) {
        asserts = behind = true;
        weir_bytes_printf(p->out, "(?<%c", (char)take(p));
    } else {
        number = open_capture(p, true);
    }
    p->traits = 0;
    descend(p);
    bool has_alternatives = put_alternatives(p);
    p->depth--;
    if (!accept(p, ')')) fail(p, "a group is not closed");
    put(p, ")");
    p->flags = outer_flags;
    if (behind) check_lookbehind(p, has_alternatives);
    if (number > 0) {
        p->groups.items[number - 1].ascii = !(p->traits & BEYOND_ASCII);
        p->traits |= CAPTURES;
    }
    if (asserts) p->traits &= ~(unsigned)CONSUMES;
    if (p->traits & CAPTURES && !(p->traits & CONSUMES) && sees_repeat(p))
        fail(p, "repeating a group that captures no character is not supported");
    p->traits |= outer_traits | (has_alternatives && !asserts ? VARIES : 0);
    return true;
}

/* Sequences */

/* False, having taken nothing, for an escape that may also stand in a class. */
static bool put_escape(parser *p) {
    uint32_t letter = symbol_at(p, p->at + 1);
    if (!is_one_of(letter, "AbBkRXzZ123456789")) return false;
    p->at += 2;
    if (is_one_of(letter, "RX")) p->traits |= CONSUMES | BEYOND_ASCII | VARIES;
    if (is_one_of(letter, "bBzZ")) p->traits |= LOOKS_AHEAD;
    switch (letter) {
    case 'A': put(p, "(?:\\A)"); break;
    case 'b':
    case 'B': put_word_boundary(p, letter == 'B'); break;
    case 'k': put_named_reference(p); break;
    case 'R': put(p, sees_repeat(p) ? "(?>\\r\\n|\\v)" : "(?:\\r\\n|\\v)"); break;
    case 'X': put(p, "\\X"); break;
    case 'z': put(p, "(?:\\z)"); break;
    case 'Z': put(p, line_end(p, false)); break;
    default: put_numbered_reference(p, letter - '0');
    }
    return true;
}

static void put_bounds(parser *p) {
    uint32_t least = 0, most = 0;
    if (!is_digit(symbol_at(p, p->at)))
        fail(p, "a { starts no repeat; write \\{ for the character");
    while (take_digit(p, 10, &least)) continue;
    weir_bytes_printf(p->out, "{%u", least);
    if (accept(p, ',')) {
        put(p, ",");
        p->traits |= VARIES;
    }
    if (is_digit(peek(p))) {
        while (take_digit(p, 10, &most)) continue;
        weir_bytes_printf(p->out, "%u", most);
    }
    if (!accept(p, '}')) fail(p, "a repeat in braces is not closed");
    put(p, "}");
}

static void put_repeat(parser *p) {
    if (accept(p, '{')) {
        put_bounds(p);
    } else {
        weir_bytes_put_u8(p->out, (uint8_t)take(p));
        p->traits |= VARIES;
    }
    if (peek(p) == '+') p->traits |= LOOKS_AHEAD;
    if (is_one_of(peek(p), "?+")) weir_bytes_put_u8(p->out, (uint8_t)take(p));
}

/* False if there was only a change of flags. */
static bool put_atom(parser *p) {
    if (accept(p, '(')) return put_group(p);
    if (sees_repeat(p))
        fail(p, "a *, +, ? or { has nothing to repeat; put a backslash before the character");
    else if (accept(p, '.'))
        put_dot(p);
    else if (accept(p, '^'))
        put(p, line_start(p));
    else if (accept(p, '$'))
        put(p, line_end(p, p->flags & WEIR_REGEX_MULTILINE));
    else if (peek(p) != '\\' || !put_escape(p))
        put_set(p);
    return true;
}

/* Whether there are several. */
static bool put_alternatives(parser *p) {
    bool several = false;
    while (peek(p) != END && peek(p) != ')') {
        if (accept(p, '|')) {
            put(p, "|");
            several = true;
        } else if (put_atom(p) && sees_repeat(p)) {
            put_repeat(p);
        }
        if (p->out->size > TRANSLATION_BYTES_MAX) fail(p, "it is too long");
    }
    return several;
}

const char *weir_regex_translate(weir_text pattern, weir_bytes *out) {
    if (pattern.size > PATTERN_BYTES_MAX) return "it is too long";
    if (!weir_utf8_valid(pattern)) return "it is not UTF-8";
    parser p = {.out = out};
    read_symbols(&p, pattern);
    put_alternatives(&p);
    if (peek(&p) != END) fail(&p, "a ) closes no group");
    free(p.symbols.items);
    free(p.groups.items);
    free(p.cases.items);
    return p.fault;
}
