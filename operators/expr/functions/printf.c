/* printf.c: PRINTF, with the conversions of Java's Formatter for text and numbers.
 *   (1) A user's format is read here, and never reaches the C library's printf. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "operators/expr/functions/families.h"
#include "operators/expr/scan.h"
#include "runtime/types/encoding.h"

/* %[index$][flags][width][.precision]conversion */
typedef struct {
    int64_t index, width, precision; /* The precision is -1 if there is none. */
    weir_text flags;
    char conversion;
} specifier;

static bool has_flag(const specifier *spec, char flag) {
    return memchr(spec->flags.data, flag, spec->flags.size) != NULL;
}

static specifier read_specifier(weir_scanner *s) {
    specifier spec = {.precision = -1};
    const char *start = s->next;
    if (!weir_scan_number(s, 1, 6, &spec.index) || !weir_scan_char(s, '$')) {
        spec.index = 0;
        s->next = start;
    }
    for (start = s->next; weir_scan_peek(s) && strchr("-+ 0,(#", *s->next);) s->next++;
    spec.flags = weir_text_between(start, s->next);
    weir_scan_number(s, 0, 6, &spec.width);
    if (weir_scan_char(s, '.')) weir_scan_number(s, 0, 6, &spec.precision);
    spec.conversion = weir_scan_peek(s);
    s->next += !weir_scan_done(s);
    return spec;
}

static void put_fill(weir_bytes *out, char c, int64_t count) {
    for (; count > 0; count--) weir_bytes_put_u8(out, (uint8_t)c);
}

/* Java rounds the digits that the number prints as, half up, and pads them with zeros. */
static void put_floating(weir_bytes *out, double magnitude, int64_t places, bool scientific) {
    char text[WEIR_NUMBER_TEXT_SIZE], digits[WEIR_NUMBER_TEXT_SIZE] = "0"; /* Room for a carry. */
    weir_numeral n;
    weir_numeral_scan(weir_text_between(text, weir_double_print(text, magnitude)), &n);
    int64_t count = 1, point = 1 + (int64_t)n.whole.size + n.exponent;
    for (size_t i = 0; i < n.whole.size + n.fraction.size; i++) {
        if (count == 1 && weir_numeral_digit(&n, i) == 0 && magnitude != 0)
            point--;
        else
            digits[count++] = (char)('0' + weir_numeral_digit(&n, i));
    }
    int64_t kept = (scientific ? 2 : point) + places;
    bool carry = kept >= 0 && kept < count && digits[kept] >= '5';
    for (int64_t i = kept - 1; carry; i--) {
        carry = digits[i] == '9';
        digits[i] = (char)(carry ? '0' : digits[i] + 1);
    }
    count = WEIR_MIN(count, kept);
    int64_t first = digits[0] == '0', exponent = point - first - 1;
    if (scientific) point = first + 1;
    for (int64_t i = WEIR_MIN(first, point - 1); i < point + places; i++) {
        if (i == point) weir_bytes_put_u8(out, '.');
        weir_bytes_put_u8(out, (uint8_t)(i >= 0 && i < count ? digits[i] : '0'));
    }
    if (scientific) weir_bytes_printf(out, "e%+03" PRId64, exponent);
}

/* Puts the sign, the zeros and the commas around a number's digits. */
static void put_signed(weir_bytes *out, const specifier *spec, bool negative, weir_text digits) {
    size_t whole = 0, start = out->size;
    while (has_flag(spec, ',') && whole < digits.size && weir_is_digit(digits.data[whole])) whole++;
    bool enclosed = negative && has_flag(spec, '(');
    if (negative || has_flag(spec, '+') || has_flag(spec, ' '))
        weir_bytes_put_u8(out, enclosed ? '(' : negative ? '-' : has_flag(spec, '+') ? '+' : ' ');
    size_t size = out->size - start + digits.size + (whole ? (whole - 1) / 3 : 0) + enclosed;
    if (has_flag(spec, '0')) put_fill(out, '0', spec->width - (int64_t)size);
    for (size_t i = 0; i < digits.size; i++) {
        if (i > 0 && i < whole && (whole - i) % 3 == 0) weir_bytes_put_u8(out, ',');
        weir_bytes_put_u8(out, (uint8_t)digits.data[i]);
    }
    if (enclosed) weir_bytes_put_u8(out, ')');
}

static bool put_number(weir_bytes *out, const specifier *spec, const weir_column *arg,
                       uint32_t row) {
    char conversion = (char)tolower((unsigned char)spec->conversion);
    bool floating = conversion == 'f' || conversion == 'e', negative = false;
    if (floating ? weir_type_shape(arg->type) != WEIR_SHAPE_F64
                 : !weir_type_is_integer(arg->type) || spec->precision >= 0)
        return false;
    if (floating && !isfinite(arg->f64[row])) {
        weir_cell_print(out, arg, row, NULL);
        return true;
    }
    weir_bytes digits = {0};
    if (floating) {
        negative = signbit(arg->f64[row]);
        put_floating(&digits, fabs(arg->f64[row]), spec->precision < 0 ? 6 : spec->precision,
                     conversion == 'e');
    } else if (conversion == 'd') {
        negative = arg->i64[row] < 0;
        weir_bytes_printf(&digits, "%" PRIu64,
                          negative ? -(uint64_t)arg->i64[row] : (uint64_t)arg->i64[row]);
    } else {
        uint64_t bits =
            (uint64_t)arg->i64[row] & UINT64_MAX >> (64 - (8 << (arg->type->id - WEIR_TINYINT)));
        if (has_flag(spec, '#')) weir_bytes_printf(&digits, conversion == 'x' ? "0x" : "0");
        weir_bytes_printf(&digits, conversion == 'x' ? "%" PRIx64 : "%" PRIo64, bits);
    }
    put_signed(out, spec, negative, weir_bytes_text(&digits));
    weir_bytes_free(&digits);
    return true;
}

static bool put_argument(weir_call *call, const specifier *spec, const weir_column *arg,
                         uint32_t row) {
    weir_bytes *out = call->buffer;
    size_t start = out->size;
    char conversion = (char)tolower((unsigned char)spec->conversion);
    bool null = weir_column_is_null(arg, row), boolean = arg->type->id == WEIR_BOOLEAN;
    if (conversion == 'b' || (conversion == 's' && boolean && !null))
        weir_bytes_printf(out, !null && (!boolean || arg->i64[row]) ? "true" : "false");
    else if (null)
        weir_bytes_printf(out, "null");
    else if (conversion == 's')
        weir_cell_print(out, arg, row, call->expr->zone);
    else
        return put_number(out, spec, arg, row);
    if (spec->precision >= 0 && out->size > start)
        out->size = start + weir_utf8_skip((weir_text){out->data + start, out->size - start},
                                           (size_t)spec->precision);
    return true;
}

/* Applies the case and the width to what was written from `start`. */
static void justify(weir_bytes *out, const specifier *spec, size_t start) {
    size_t size = out->size - start;
    char *text = weir_bytes_reserve(out, (size_t)spec->width) - size;
    for (size_t i = 0; isupper((unsigned char)spec->conversion) && i < size; i++)
        if (text[i] >= 'a' && text[i] <= 'z') text[i] ^= 0x20;
    int64_t missing = spec->width - (int64_t)weir_utf8_length((weir_text){text, size});
    if (missing <= 0) return;
    bool left = has_flag(spec, '-');
    if (!left) memmove(text + missing, text, size);
    memset(left ? text + size : text, ' ', (size_t)missing);
    out->size += (size_t)missing;
}

static bool put_format(weir_call *call, uint32_t row) {
    weir_scanner s = weir_scanner_of(weir_arg_text(call, 0, row));
    for (int64_t next_index = 1; call->buffer->size <= WEIR_VALUE_BYTES_MAX;) {
        weir_call_put(call, weir_scan_until(&s, "%"));
        if (!weir_scan_char(&s, '%')) break;
        specifier spec = read_specifier(&s);
        size_t start = call->buffer->size;
        if (spec.conversion == '%' || spec.conversion == 'n') {
            weir_bytes_put_u8(call->buffer, spec.conversion == 'n' ? '\n' : '%');
        } else {
            int64_t index = spec.index ? spec.index : next_index++;
            if (!spec.conversion || !strchr("sSbBdxXofeE", spec.conversion) ||
                index >= call->arg_count || !put_argument(call, &spec, &call->args[index], row))
                return false;
        }
        justify(call->buffer, &spec, start);
    }
    return true;
}

static void format(weir_call *call, uint32_t row) {
    if (!weir_arg_is_null(call, 0, row) && put_format(call, row))
        weir_return_buffer(call, row);
    else
        weir_return_null(call, row);
}

static weir_status bind_format(weir_binding *b, weir_error *err) {
    if (b->args[0]->kind != WEIR_EXPR_LITERAL) return WEIR_OK;
    weir_scanner s = weir_scanner_of(b->args[0]->value.text[0]);
    while (weir_scan_until(&s, "%"), weir_scan_char(&s, '%')) {
        char conversion = read_specifier(&s).conversion;
        if (!conversion || !strchr("aAcCgGhHtT<", conversion)) continue;
        weir_error_set(err, WEIR_ERR_USAGE, "PRINTF does not support %%%c", conversion);
        return weir_error_hint(err, "Use %%s, %%b, %%d, %%x, %%o, %%f or %%e.");
    }
    return WEIR_OK;
}

const weir_function weir_printf_functions[] = {
    {"PRINTF", "STRING format, [ANY value...] -> STRING",
     "Formats as Java does, with `%s`, `%b`, `%d`, `%x`, `%o`, `%f` and `%e`. NULL if the format "
     "does not suit the values; `%f` takes no DECIMAL.",
     .bind = bind_format, .row = format, .flags = WEIR_SEES_NULLS | WEIR_NULLABLE},
    {0},
};
