/* regex_test.c: regular expressions, against what Java 17 found for them. */
#include "operators/expr/regex.h"
#include "runtime/base/files.h"
#include "runtime/types/encoding.h"
#include "tests/support/check.h"

/* In place: %0a is a newline. */
static weir_text unescaped(char *field) {
    char *out = field;
    for (const char *in = field; *in; in++) {
        char c = *in;
        if (c == '%') {
            c = (char)(weir_hex_digit(in[1]) * 16 + weir_hex_digit(in[2]));
            in += 2;
        }
        *out++ = c;
    }
    return (weir_text){field, (size_t)(out - field)};
}

static void put_matches(weir_bytes *out, weir_regex *regex, weir_text subject) {
    for (weir_matcher m = {.regex = regex, .subject = subject}; weir_matcher_next(&m);) {
        for (int64_t group = 0; weir_regex_has_group(regex, group); group++) {
            weir_text found = weir_matcher_group(&m, group);
            size_t start = found.data ? (size_t)(found.data - subject.data) : 0;
            weir_bytes_printf(out, found.data ? " %zu %zu" : " - -", start, start + found.size);
        }
        weir_bytes_printf(out, ";");
    }
}

static void matches_are_javas_or_the_pattern_is_refused(void **state) {
    (void)state;
    const char *path = getenv("WEIR_REGEX_CASES");
    weir_bytes file = {0}, given = {0};
    weir_arena arena = {0};
    weir_error err;
    assert_ok(weir_file_read(path ? path : WEIR_TESTS_DIR "/expressions/regex/java.txt", 0,
                             SIZE_MAX, &file, &err));
    char *rest = weir_arena_string(&arena, weir_bytes_text(&file));
    size_t valid = 0, refused = 0, lenient = 0, wrong = 0;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        char *java = weir_arena_string(&arena, weir_text_of(line));
        weir_text pattern = unescaped(weir_arena_string(&arena, weir_text_of(strsep(&java, "\t"))));
        weir_text subject = unescaped(weir_arena_string(&arena, weir_text_of(strsep(&java, "\t"))));
        weir_regex regex = {0};
        bool usable = weir_regex_use(&regex, pattern), is_valid = strcmp(java, "ERROR") != 0;
        valid += is_valid;
        lenient += usable && !is_valid;
        refused += is_valid && !usable;
        /* A pattern is interpreted at first, and compiled to machine code as it is used more. */
        for (int use = 0; is_valid && usable && use < 5; use++, weir_regex_use(&regex, pattern)) {
            given.size = 0;
            put_matches(&given, &regex, subject);
            if (weir_text_equal(weir_bytes_text(&given), weir_text_of(java))) continue;
            print_error("%s\n    given: %.*s\n", line, WEIR_TEXT_ARGS(weir_bytes_text(&given)));
            wrong++;
            break;
        }
        weir_regex_release(&regex);
    }
    print_message("Java takes %zu, of which %zu are refused\n", valid, refused);
    assert_int_equal(wrong, 0);
    assert_true(lenient < valid / 500); /* Such as lookbehinds that Java cannot measure. */
    assert_true(refused < valid / 10);
    weir_bytes_free(&file);
    weir_bytes_free(&given);
    weir_arena_free(&arena);
}

static void what_cannot_be_translated_is_refused_by_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\\Ga", "\\G is not supported"},
        {"\\N{DIGIT ONE}", "\\N{...}"},
        {"\\p{InOgham}", "block"},
        {"\\p{IsKlingon}", "unknown property"},
        {"[\\ud800-\\udfff]", "surrogate"},
        {"(?<=a+)b", "lookbehind"},
        {"(?i)(.)\\1", "(?iu)"},
        {"(?c)a", "flag"},
        {"(*ACCEPT)", "nothing to repeat"},
        {"a\\K", "backslash"},
        {"(?<=a?\\b)", "varying length"},
        {"(?<=(a|bc))", "cannot capture"},
        {"[a&&]", "&&"},
        {"a{,3}", "starts no repeat"},
    };
    weir_error err;
    for (size_t i = 0; i < WEIR_COUNT(cases); i++)
        assert_fails(weir_regex_check(weir_text_of(cases[i][0]), &err), WEIR_ERR_USAGE,
                     cases[i][1]);
}

static void machine_code_finds_a_short_alternative(void **state) {
    (void)state;
    weir_regex regex = {0};
    for (int use = 0; use < 5; use++) {
        assert_true(weir_regex_use(&regex, weir_text_of("é[0-9]{0,2}|a")));
        weir_matcher m = {.regex = &regex, .subject = weir_text_of("a.--i")};
        assert_true(weir_matcher_next(&m));
    }
    weir_regex_release(&regex);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_are_javas_or_the_pattern_is_refused),
        cmocka_unit_test(what_cannot_be_translated_is_refused_by_name),
        cmocka_unit_test(machine_code_finds_a_short_alternative),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
