/* regex.c: compiles and matches regular expressions, and rewrites what only Java understands. */
#include "operators/expr/regex.h"

#include "operators/expr/scan.h"
#include "runtime/types/encoding.h"

#define BACKTRACKS_MAX 5000000
#define MEMORY_KIB_MAX 8192
#define CLASS_DEPTH_MAX 16
#define USES_BEFORE_JIT 4

static void put(weir_bytes *out, weir_text text) { weir_bytes_append(out, text.data, text.size); }

/* \p{Alpha} and its kind are ASCII classes in Java. Other names may have a prefix. */
static void put_property(weir_bytes *out, weir_scanner *s, char letter, bool in_class) {
    static const char *const posix[] = {"lower", "upper",  "ascii", "alpha", "digit",
                                        "alnum", "punct",  "graph", "print", "blank",
                                        "cntrl", "xdigit", "space"};
    bool prefixed =
        weir_scan_word(s, "Is") || weir_scan_word(s, "script=") || weir_scan_word(s, "sc=");
    weir_text name = weir_scan_until(s, "}");
    bool closed = weir_scan_char(s, '}');
    int known = weir_word_index("Lower|Upper|ASCII|Alpha|Digit|Alnum|Punct|Graph|Print|Blank|Cntrl|"
                                "XDigit|Space",
                                name);
    if (known >= 0 && closed && !prefixed)
        weir_bytes_printf(out, in_class ? "[:%s%s:]" : "[[:%s%s:]]", letter == 'P' ? "^" : "",
                          posix[known]);
    else if (weir_word_index("Alphabetic|Letter", name) >= 0)
        weir_bytes_printf(out, "\\%c{L}", letter);
    else
        weir_bytes_printf(out, "\\%c{%.*s%s", letter, WEIR_TEXT_ARGS(name), closed ? "}" : "");
}

/* Copies one byte, or one escape. */
static void put_item(weir_bytes *out, weir_scanner *s, bool in_class) {
    const char *start = s->next;
    if (weir_scan_word(s, "\\Q")) {
        while (!weir_scan_done(s) && !weir_scan_word(s, "\\E")) s->next++;
    } else if (weir_scan_word(s, "\\p{") || weir_scan_word(s, "\\P{")) {
        put_property(out, s, start[1], in_class);
        return;
    } else if (weir_scan_rest(s).size >= 6 && weir_scan_word(s, "\\u")) {
        weir_bytes_printf(out, "\\x{%.4s}", s->next);
        s->next += 4;
        return;
    } else if (in_class && (weir_scan_char(s, '^') || weir_scan_char(s, ':'))) {
        weir_bytes_put_u8(out, '\\'); /* Either could come to stand first in a class. */
    } else {
        s->next += *start == '\\' && weir_scan_rest(s).size > 1 ? 2 : 1;
    }
    put(out, weir_text_between(start, s->next));
}

static bool at_intersection(weir_scanner s) { return weir_scan_word(&s, "&&"); }

/* Copies up to the next nested class, intersection or end of class. */
static void put_members(weir_bytes *out, weir_scanner *s) {
    do {
        const char *item = s->next;
        put_item(out, s, true);
        /* Java takes the dash in [\w-.] literally, where PCRE2 sees a bad range. */
        bool is_set =
            *item == '\\' && s->next - item > 1 && item[1] && strchr("dDsSwWhHpP", item[1]);
        if (is_set && weir_scan_char(s, '-')) weir_bytes_printf(out, "\\-");
    } while (!weir_scan_done(s) && *s->next != '[' && *s->next != ']' && !at_intersection(*s));
}

/* Java's classes nest and intersect: [a-z&&[^b]] becomes "(?=[a-z])(?=[^b])" and any character. */
static bool put_class(weir_bytes *out, weir_scanner *s, int depth) {
    bool negated = weir_scan_char(s, '^');
    if (weir_scan_done(s) || depth > CLASS_DEPTH_MAX) return false;
    weir_scanner start = *s;
    size_t size = out->size;
    if (*s->next != '[') {
        weir_bytes_printf(out, negated ? "[^" : "[");
        put_members(out, s);
        weir_bytes_printf(out, "]");
        if (weir_scan_char(s, ']')) return true;
    }
    *s = start;
    out->size = size;
    weir_bytes_printf(out, negated ? "(?:(?!(?=(*F)" : "(?:(?=(?=(*F)");
    while (!weir_scan_char(s, ']')) {
        if (weir_scan_done(s)) return false;
        if (weir_scan_word(s, "&&")) {
            weir_bytes_printf(out, ")(?=(*F)");
        } else if (weir_scan_char(s, '[')) {
            weir_bytes_printf(out, "|");
            if (!put_class(out, s, depth + 1)) return false;
        } else {
            weir_bytes_printf(out, "|[");
            put_members(out, s);
            weir_bytes_printf(out, "]");
        }
    }
    weir_bytes_printf(out, "))(?s:.))");
    return true;
}

static pcre2_code *compile(weir_text pattern) {
    /* Java knows no verbs such as (*ACCEPT), so a user cannot change these settings. */
    weir_bytes source = {0};
    weir_bytes_printf(&source, "(*ANYCRLF)");
    bool valid = true;
    for (weir_scanner s = weir_scanner_of(pattern); valid && !weir_scan_done(&s);) {
        if (weir_scan_word(&s, "(*"))
            valid = false;
        else if (weir_scan_word(&s, "(?iu)"))
            weir_bytes_printf(&source, "(?i)");
        else if (weir_scan_char(&s, '['))
            valid = put_class(&source, &s, 0);
        else
            put_item(&source, &s, false);
    }
    int error;
    size_t error_offset;
    pcre2_code *code =
        !valid ? NULL
               : pcre2_compile((PCRE2_SPTR)source.data, source.size,
                               PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C, &error, &error_offset, NULL);
    weir_bytes_free(&source);
    return code;
}

static void set_limits(weir_regex *regex) {
    regex->limits = pcre2_match_context_create(NULL);
    WEIR_ASSERT(regex->limits);
    pcre2_set_match_limit(regex->limits, BACKTRACKS_MAX);
    pcre2_set_heap_limit(regex->limits, MEMORY_KIB_MAX);
}

/* Where the system forbids generated code, the interpreter simply stays in use. */
static void speed_up(weir_regex *regex) {
    if (!regex->stack)
        regex->stack = pcre2_jit_stack_create(32768, (size_t)MEMORY_KIB_MAX * 1024, NULL);
    pcre2_jit_stack_assign(regex->limits, NULL, regex->stack);
    pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE);
}

bool weir_regex_use(weir_regex *regex, weir_text pattern) {
    if (!regex->limits) set_limits(regex);
    if (regex->uses == 0 || !weir_text_equal(pattern, weir_bytes_text(&regex->pattern))) {
        pcre2_code_free(regex->code);
        pcre2_match_data_free(regex->groups);
        regex->pattern.size = regex->uses = 0;
        put(&regex->pattern, pattern);
        regex->code = compile(pattern);
        regex->groups =
            regex->code ? pcre2_match_data_create_from_pattern(regex->code, NULL) : NULL;
    }
    if (regex->uses < USES_BEFORE_JIT && ++regex->uses == USES_BEFORE_JIT && regex->code)
        speed_up(regex);
    return regex->code != NULL;
}

void weir_regex_release(void *regex) {
    weir_regex *r = regex;
    weir_bytes_free(&r->pattern);
    pcre2_code_free(r->code);
    pcre2_match_data_free(r->groups);
    pcre2_match_context_free(r->limits);
    pcre2_jit_stack_free(r->stack);
}

static int match(const weir_matcher *m) {
    return pcre2_match(m->regex->code, (PCRE2_SPTR)m->subject.data, m->subject.size, m->offset,
                       PCRE2_NO_UTF_CHECK, m->regex->groups, m->regex->limits);
}

bool weir_matcher_next(weir_matcher *m) {
    if (m->offset > m->subject.size) return false;
    int outcome = match(m);
    if (outcome < 0 && outcome != PCRE2_ERROR_NOMATCH)
        weir_call_fail(m->call, m->row,
                       "the regular expression '%s' needs too much work on '%s'; a repeat inside a "
                       "repeat is the usual cause",
                       weir_call_quote(m->call, weir_bytes_text(&m->regex->pattern)),
                       weir_call_quote(m->call, m->subject));
    if (outcome < 0) return false;
    const size_t *ends = pcre2_get_ovector_pointer(m->regex->groups);
    m->offset = ends[1];
    if (ends[0] < ends[1]) return true;
    /* After an empty match, Java looks on from the next character. */
    if (m->offset < m->subject.size)
        weir_utf8_next(m->subject, &m->offset);
    else
        m->offset++;
    return true;
}

bool weir_regex_has_group(const weir_regex *regex, int64_t group) {
    return group >= 0 && group < pcre2_get_ovector_count(regex->groups);
}

weir_text weir_matcher_group(const weir_matcher *m, int64_t group) {
    if (!weir_regex_has_group(m->regex, group)) return (weir_text){0};
    const size_t *ends = pcre2_get_ovector_pointer(m->regex->groups) + 2 * group;
    if (ends[0] == PCRE2_UNSET) return (weir_text){0};
    return (weir_text){m->subject.data + ends[0], ends[1] - ends[0]};
}
