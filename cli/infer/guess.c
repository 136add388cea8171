/* guess.c: rules out the types that the formats would not read a value as. */
#include "cli/infer/guess.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "connectors/formats/scalar.h"
#include "runtime/types/decimal.h"
#include "runtime/types/json/lexer.h"
#include "sql/sql.h"

#define DEPTH_MAX 8
/* Objects are maps if they have many keys between them, and each has only a few of those. */
#define MAP_KEYS_MIN 32
#define MAP_SPARSENESS 8
/* A double is printed with at most the first of these. It holds every integer of the second. */
#define DOUBLE_DIGITS 17
#define DOUBLE_WHOLE_DIGITS 15

/* The first that is not ruled out wins. */
typedef enum {
    BOOLEAN,
    BIGINT,
    HUGE_INTEGER,
    DOUBLE,
    DATE,
    TIME,
    TIMESTAMP,
    INSTANT,
    ISO_TIMESTAMP,
    ISO_INSTANT,
    ROW,
    ARRAY,
    CANDIDATES,
} candidate;

static const weir_type types[ROW] = {
    {.id = WEIR_BOOLEAN},
    {.id = WEIR_BIGINT},
    {.id = WEIR_DECIMAL, .precision = 38},
    {.id = WEIR_DOUBLE},
    {.id = WEIR_DATE},
    {.id = WEIR_TIME},
    {.id = WEIR_TIMESTAMP, .precision = 3},
    {.id = WEIR_TIMESTAMP_LTZ, .precision = 3},
    {.id = WEIR_TIMESTAMP, .precision = 3},
    {.id = WEIR_TIMESTAMP_LTZ, .precision = 3},
};

static bool reads_as(candidate c, weir_arena *arena, weir_text text) {
    weir_text bare = weir_text_trimmed(text);
    const char *end = bare.data + bare.size;
    if (c == BOOLEAN)
        return (bare.size == 4 && strncasecmp(bare.data, "true", 4) == 0) ||
               (bare.size == 5 && strncasecmp(bare.data, "false", 5) == 0);
    if (c <= DOUBLE) {
        /* By JSON's grammar, so that "007" and "12f" stay text. */
        weir_json_lexer lexer = {.start = bare.data, .end = end, .arena = arena};
        weir_json_token token;
        if (weir_json_next(&lexer, bare.data, &token) != end) return false;
        if (token.kind != WEIR_JSON_INTEGER && (token.kind != WEIR_JSON_REAL || c != DOUBLE))
            return false;
    }
    weir_i128 cell;
    weir_column column = {.type = &types[c], .cells = &cell};
    return weir_scalar_read(text, (weir_spelling){.iso = c >= ISO_TIMESTAMP}, arena,
                            (weir_target){&column, 1, 0}) == WEIR_SCALAR_OK;
}

/* Whether the nearest double has all of the number's digits, of which `digits` are the first. */
static bool double_holds(weir_text text, const char *digits, size_t count) {
    double value;
    char printed[DOUBLE_DIGITS + 16];
    if (count == 0 || !weir_double_parse(text, &value)) return true;
    if (count > DOUBLE_DIGITS) return false;
    snprintf(printed, sizeof printed, "%.*e", (int)count - 1, fabs(value));
    return printed[0] == digits[0] && memcmp(printed + 2, digits + 1, count - 1) == 0;
}

/* Of a number, or of the seconds of a time. */
static void count_digits(cli_guess *guess, weir_text text) {
    size_t whole = 0, fraction = 0, seen = 0, significant = 0;
    char digits[DOUBLE_DIGITS];
    bool past_point = false;
    for (const char *at = text.data; at < text.data + text.size; at++) {
        bool ends = *at == 'e' || *at == 'E';
        guess->has_exponent |= ends;
        if (isdigit((uint8_t)*at)) {
            ++*(past_point ? &fraction : &whole);
            if (seen < DOUBLE_DIGITS) digits[seen] = *at;
            seen += seen > 0 || *at != '0';
            if (*at != '0') significant = seen;
        } else if (past_point || ends) {
            break;
        }
        past_point |= *at == '.';
    }
    guess->whole_digits = WEIR_MAX(guess->whole_digits, whole);
    guess->fraction_digits = WEIR_MAX(guess->fraction_digits, fraction);
    guess->beyond_double |= !double_holds(weir_text_trimmed(text), digits, significant);
}

/* The value can be only those from `first` to `last`, and a simple one must read as them. */
static void show(cli_guess *guess, weir_arena *arena, weir_text text, candidate first,
                 candidate last) {
    guess->seen = true;
    if (first < ROW) count_digits(guess, text);
    for (candidate c = 0; c < CANDIDATES; c++)
        if (!(guess->ruled_out >> c & 1) &&
            (c < first || c > last || (c < ROW && !reads_as(c, arena, text))))
            guess->ruled_out |= 1u << c;
}

void cli_guess_text(cli_guess *guess, weir_arena *arena, weir_text text) {
    if (text.size > 0) show(guess, arena, text, BOOLEAN, INSTANT);
}

static cli_guess *member_for(cli_guess *guess, weir_arena *arena, const weir_text *key) {
    if (!key) return guess->item ? guess->item : (guess->item = WEIR_NEW(arena, cli_guess, 1));
    guess->member_count++;
    uint32_t number = weir_index_find(&guess->keys, *key);
    if (number != WEIR_INDEX_ABSENT) return guess->fields.items[number];
    if (guess->fields.count > WEIR_SQL_COLUMNS_MAX) return NULL;
    cli_guess *field = WEIR_NEW(arena, cli_guess, 1);
    char shown[1024];
    field->name = weir_arena_string(arena, *key);
    /* A key that cannot be shown as it is cannot name a column. */
    if (key->size == 0 || strcmp(weir_text_printable(*key, shown, sizeof shown), field->name) != 0)
        return NULL;
    weir_index_add(&guess->keys, arena, (weir_text){field->name, key->size});
    WEIR_ARENA_PUSH(arena, guess->fields, field);
    return field;
}

/* The JSON is known to be sound. */
static const char *show_json(cli_guess *guess, weir_json_lexer *lexer, const char *start,
                             uint32_t depth) {
    weir_json_token token;
    const char *at = weir_json_next(lexer, start, &token);
    if (!at) return weir_json_skip(lexer, start, 0); /* Half a surrogate pair, which no type has. */
    weir_json_kind kind = token.kind;
    if (guess && kind == WEIR_JSON_STRING) show(guess, lexer->arena, token.text, DATE, ISO_INSTANT);
    if (guess && kind > WEIR_JSON_STRING && kind < WEIR_JSON_NULL)
        show(guess, lexer->arena, token.text, BOOLEAN, DOUBLE);
    if (kind < WEIR_JSON_OBJECT) return at;
    if (!guess) return weir_json_skip(lexer, start, 0);

    candidate shape = depth > DEPTH_MAX ? CANDIDATES : kind == WEIR_JSON_OBJECT ? ROW : ARRAY;
    show(guess, lexer->arena, token.text, shape, shape);
    weir_text *key = kind == WEIR_JSON_OBJECT ? &token.text : NULL;
    guess->object_count += key != NULL;
    for (bool first = true, closed = false; !closed; first = false) {
        at = weir_json_item(lexer, at, first, key, &closed);
        if (closed) break;
        cli_guess *member = shape == CANDIDATES ? NULL : member_for(guess, lexer->arena, key);
        at = show_json(member, lexer, at, depth + 1);
    }
    return at;
}

bool cli_guess_json(cli_guess *row, weir_arena *arena, weir_text message) {
    weir_json_lexer lexer = {
        .start = message.data, .end = message.data + message.size, .arena = arena};
    const char *at = weir_json_skip_space(lexer.start, lexer.end);
    if (at == lexer.end) return false;
    for (const char *next = at; next < lexer.end; next = weir_json_skip_space(next, lexer.end))
        if ((*next != '{' && *next != '[') || !(next = weir_json_skip(&lexer, next, 0)))
            return false;
    cli_guess list = {.item = row};
    row->is_table = true;
    for (; at < lexer.end; at = weir_json_skip_space(at, lexer.end))
        at = show_json(*at == '[' ? &list : row, &lexer, at, 0);
    return true;
}

static bool is_map(const cli_guess *guess) {
    size_t count = guess->fields.count;
    if (count == 0 || count > WEIR_SQL_COLUMNS_MAX) return true;
    return !guess->is_table && count >= MAP_KEYS_MIN &&
           MAP_SPARSENESS * guess->member_count < count * guess->object_count;
}

static const weir_type *object_type(const cli_guess *guess, weir_arena *arena, int *iso) {
    const weir_type *string = weir_type_of(WEIR_VARCHAR);
    uint32_t count = (uint32_t)guess->fields.count;
    weir_field *fields = WEIR_NEW(arena, weir_field, count);
    bool alike = count > 0;
    for (uint32_t i = 0; i < count; i++) {
        const cli_guess *field = guess->fields.items[i];
        fields[i] = (weir_field){field->name, cli_guess_type(field, arena, iso)};
        /* Rows with other names may be equal as types. */
        alike = alike && fields[i].type->id != WEIR_ROW && !fields[i].type->element &&
                weir_type_equal(fields[i].type, fields[0].type);
    }
    return is_map(guess) ? weir_type_map(arena, string, alike ? fields[0].type : string)
                         : weir_type_row(arena, fields, count);
}

const weir_type *cli_guess_type(const cli_guess *guess, weir_arena *arena, int *iso) {
    candidate c = guess && guess->seen ? (candidate)__builtin_ctz(~guess->ruled_out) : CANDIDATES;
    if (c == ROW) return object_type(guess, arena, iso);
    if (c == ARRAY) return weir_type_array(arena, cli_guess_type(guess->item, arena, iso));
    if (c == DOUBLE && (guess->beyond_double || guess->whole_digits > DOUBLE_WHOLE_DIGITS) &&
        !guess->has_exponent && guess->whole_digits + guess->fraction_digits <= WEIR_DECIMAL_DIGITS)
        return weir_type_sized(arena, WEIR_DECIMAL, WEIR_DECIMAL_DIGITS,
                               (int32_t)guess->fraction_digits);
    if (c == DOUBLE && guess->beyond_double) c = CANDIDATES;
    if (c == TIME && guess->fraction_digits > 0) c = CANDIDATES; /* A TIME is shown without one. */
    if (c >= TIMESTAMP && c <= ISO_INSTANT) {
        if (*iso < 0) *iso = c >= ISO_TIMESTAMP;
        if (*iso != (c >= ISO_TIMESTAMP))
            c = CANDIDATES;
        else if (guess->fraction_digits > 3)
            return weir_type_sized(arena, types[c].id, guess->fraction_digits > 6 ? 9 : 6, 0);
    }
    return c < ROW ? &types[c] : weir_type_of(WEIR_VARCHAR);
}
