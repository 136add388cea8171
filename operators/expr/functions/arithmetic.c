/* arithmetic.c: + - * / and % on numbers.
 *   (1) An exact result that does not fit its type fails the row. Whether any does is found for a
 *       whole column without a branch, and only then are the rows looked at.
 *   (2) Both operands have the result's shape. Decimals keep their own scales. */
#include "operators/expr/functions/families.h"
#include "operators/expr/overflow.h"

enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER };

static const weir_type *decimal_result(weir_arena *arena, int operation, const weir_type *a,
                                       const weir_type *b) {
    int32_t a_whole = a->precision - a->scale, b_whole = b->precision - b->scale;
    int32_t scale = WEIR_MAX(a->scale, b->scale), whole = WEIR_MAX(a_whole, b_whole) + 1;
    if (operation == MULTIPLY) {
        scale = a->scale + b->scale;
        whole = a_whole + b_whole + 1;
    } else if (operation == DIVIDE) {
        scale = WEIR_MAX(6, a->scale + b->precision + 1);
        whole = a_whole + b->scale;
    } else if (operation == REMAINDER) {
        whole = WEIR_MIN(a_whole, b_whole);
    }
    /* Past 38 digits the fraction gives way to the whole part, but keeps up to six. */
    if (whole + scale > WEIR_DECIMAL_DIGITS)
        scale = WEIR_MAX(WEIR_DECIMAL_DIGITS - whole, WEIR_MIN(scale, 6));
    return weir_type_sized(arena, WEIR_DECIMAL, WEIR_MIN(whole + scale, WEIR_DECIMAL_DIGITS),
                           scale);
}

static weir_status bind_arithmetic(weir_binding *b, weir_error *err) {
    int operation = b->function->variant;
    b->type = weir_type_common(b->arena, weir_bind_type(b, 0), weir_bind_type(b, 1));
    if (weir_type_is_integer(b->type)) {
        if (operation == REMAINDER) b->type = weir_bind_type(b, 1);
        return WEIR_OK;
    }
    if (b->type->id != WEIR_DECIMAL) return weir_bind_unify(b, 0, 1, &b->type, err);
    for (uint32_t i = 0; i < 2; i++)
        WEIR_TRY(weir_bind_cast(b, i, weir_type_as_decimal(b->arena, weir_bind_type(b, i)), err));
    b->type = decimal_result(b->arena, operation, weir_bind_type(b, 0), weir_bind_type(b, 1));
    return WEIR_OK;
}

static void fail_by_zero(weir_call *call, uint32_t row) {
    weir_call_fail(call, row, "division by zero; NULLIF(divisor, 0) would give NULL");
}

/* For a constant divisor below 2^32: two multiplications replace most divisions. */
static void remainders_by(weir_call *call, int64_t divisor) {
    const int64_t *a = call->args[0].i64;
    int64_t *out = call->result.i64;
    uint64_t inverse = UINT64_MAX / (uint64_t)divisor + 1;
    for (uint32_t i = 0, n = call->row_count; i < n; i++) {
        uint64_t fraction = inverse * (uint64_t)a[i];
        out[i] = a[i] >> 32 ? a[i] % divisor
                            : (int64_t)((__uint128_t)fraction * (uint64_t)divisor >> 64);
    }
}

static void divide_integers(weir_call *call, bool remainder) {
    const int64_t *a = call->args[0].i64, *b = call->args[1].i64;
    int64_t *out = call->result.i64;
    bool constant = call->expr->args[1]->kind == WEIR_EXPR_LITERAL;
    if (remainder && constant && b[0] > 0 && b[0] <= UINT32_MAX) {
        remainders_by(call, b[0]);
        return;
    }
    for (uint32_t i = 0, n = call->row_count; i < n; i++) {
        if (b[i] == 0) {
            out[i] = 0;
            fail_by_zero(call, i);
        } else if (b[i] == -1) { /* The processor would trap on the lowest value. */
            weir_return_integer(call, i, remainder ? 0 : -(weir_i128)a[i]);
        } else {
            out[i] = remainder ? a[i] % b[i] : a[i] / b[i];
        }
    }
}

/* Works in 64 bits. False if they were too few for some row. */
static bool combine_integers(weir_call *call, int operation) {
    const uint64_t *a = call->args[0].cells, *b = call->args[1].cells;
    uint64_t *out = call->result.cells, signs = 0;
    uint32_t n = call->row_count;
    if (operation == ADD) {
        for (uint32_t i = 0; i < n; i++) {
            uint64_t sum = a[i] + b[i];
            signs |= (a[i] ^ sum) & (b[i] ^ sum);
            out[i] = sum;
        }
    } else if (operation == SUBTRACT) {
        for (uint32_t i = 0; i < n; i++) {
            uint64_t difference = a[i] - b[i];
            signs |= (a[i] ^ b[i]) & (a[i] ^ difference);
            out[i] = difference;
        }
    } else {
        bool overflow = false;
        for (uint32_t i = 0; i < n; i++)
            overflow |= __builtin_mul_overflow((int64_t)a[i], (int64_t)b[i], (int64_t *)&out[i]);
        return !overflow;
    }
    return signs >> 63 == 0;
}

static void integers(weir_call *call, int operation) {
    if (operation >= DIVIDE) {
        divide_integers(call, operation == REMAINDER);
        return;
    }
    if (combine_integers(call, operation) &&
        weir_integers_fit(call->result.i64, call->row_count, call->result.type->id))
        return;
    for (uint32_t i = 0; i < call->row_count; i++) {
        weir_i128 a = call->args[0].i64[i], b = call->args[1].i64[i];
        weir_return_integer(call, i,
                            operation == MULTIPLY ? a * b
                            : operation == ADD    ? a + b
                                                  : a - b);
    }
}

void weir_add_integers(weir_call *call, int sign) { integers(call, sign < 0 ? SUBTRACT : ADD); }

static void doubles(weir_call *call, int operation) {
    const double *a = call->args[0].f64, *b = call->args[1].f64;
    double *out = call->result.f64;
    uint32_t n = call->row_count;
    if (operation == ADD)
        for (uint32_t i = 0; i < n; i++) out[i] = a[i] + b[i];
    else if (operation == SUBTRACT)
        for (uint32_t i = 0; i < n; i++) out[i] = a[i] - b[i];
    else if (operation == MULTIPLY)
        for (uint32_t i = 0; i < n; i++) out[i] = a[i] * b[i];
    else
        for (uint32_t i = 0; i < n; i++) out[i] = a[i] / b[i];
    /* A double has digits enough that rounding twice gives what a float operation would. */
    if (call->result.type->id == WEIR_FLOAT)
        for (uint32_t i = 0; i < n; i++) out[i] = (float)out[i];
}

/* Where the result's type has room for any result, there is nothing to round or to check. */
static void roomy_decimals(weir_call *call, int operation) {
    const __uint128_t *a = call->args[0].cells, *b = call->args[1].cells;
    __uint128_t *out = call->result.cells;
    uint32_t n = call->row_count;
    if (operation == MULTIPLY) {
        for (uint32_t i = 0; i < n; i++) out[i] = a[i] * b[i];
        return;
    }
    int32_t scale = call->result.type->scale;
    __uint128_t a_unit = (__uint128_t)weir_powers_of_ten[scale - call->args[0].type->scale];
    __uint128_t b_unit = (__uint128_t)weir_powers_of_ten[scale - call->args[1].type->scale];
    if (operation == SUBTRACT) b_unit = -b_unit;
    for (uint32_t i = 0; i < n; i++) out[i] = a[i] * a_unit + b[i] * b_unit;
}

static void decimal_row(weir_call *call, uint32_t row) {
    static bool (*const operations[])(weir_decimal, weir_decimal, int32_t, int32_t, weir_i128 *) = {
        weir_decimal_add, weir_decimal_add, weir_decimal_multiply, weir_decimal_divide,
        weir_decimal_remainder};
    int operation = weir_call_variant(call);
    weir_decimal a = weir_arg_decimal(call, 0, row), b = weir_arg_decimal(call, 1, row);
    const weir_type *type = call->result.type;
    if (operation == SUBTRACT) b.unscaled = -b.unscaled;
    if (operation >= DIVIDE && b.unscaled == 0)
        fail_by_zero(call, row);
    else if (!operations[operation](a, b, type->precision, type->scale, &call->result.i128[row]))
        weir_return_overflow(call, row);
}

static void arithmetic(weir_call *call) {
    int operation = weir_call_variant(call);
    const weir_type *type = call->result.type;
    if (weir_type_is_integer(type))
        integers(call, operation);
    else if (type->id != WEIR_DECIMAL)
        doubles(call, operation);
    else if (operation < DIVIDE && type->precision < WEIR_DECIMAL_DIGITS)
        roomy_decimals(call, operation);
    else
        weir_call_run(call, &(weir_function){.row = decimal_row}, type);
}

void weir_negate(weir_call *call, uint32_t row) {
    const weir_column *from = &call->args[0];
    weir_column *to = &call->result;
    switch (weir_type_shape(to->type)) {
    case WEIR_SHAPE_F64: to->f64[row] = -from->f64[row]; break;
    case WEIR_SHAPE_I128: to->i128[row] = -from->i128[row]; break;
    default: weir_return_integer(call, row, -(weir_i128)from->i64[row]);
    }
}

weir_status weir_bind_identity(weir_binding *b, weir_error *err) {
    (void)err;
    b->instead = b->args[0];
    return WEIR_OK;
}

bool weir_negates_safely(const weir_expr *call) {
    return weir_type_shape(call->type) != WEIR_SHAPE_I64;
}

static bool is_safe(const weir_expr *call) {
    int operation = call->function->variant;
    const weir_expr *divisor = call->args[1];
    if (weir_type_shape(call->type) == WEIR_SHAPE_F64) return true;
    bool decimal = call->type->id == WEIR_DECIMAL;
    bool roomy = decimal && call->type->precision < WEIR_DECIMAL_DIGITS;
    if (operation < DIVIDE) return roomy;
    if (divisor->kind != WEIR_EXPR_LITERAL) return false;
    if (decimal) return divisor->value.i128[0] != 0 && (roomy || operation == REMAINDER);
    return divisor->value.i64[0] != 0 && divisor->value.i64[0] != -1;
}

#define OPERATOR(operation)                                                                        \
    .bind = bind_arithmetic, .column = arithmetic, .is_safe = is_safe, .variant = (operation),     \
    .flags = WEIR_INFIX | WEIR_MAY_FAIL

const weir_function weir_arithmetic_functions[] = {
    {"+", "NUMERIC a, NUMERIC b",
     "The sum. Here and below, an integer or a DECIMAL that does not fit its type fails.",
     OPERATOR(ADD)},
    {"-", "NUMERIC a, NUMERIC b", "The difference.", OPERATOR(SUBTRACT)},
    {"*", "NUMERIC a, NUMERIC b", "The product.", OPERATOR(MULTIPLY)},
    {"/", "NUMERIC a, NUMERIC b",
     "The quotient; of integers, without its fraction. An exact number divided by zero fails.",
     OPERATOR(DIVIDE)},
    {"%", "EXACT a, EXACT b", "The remainder, which has the sign of `a`.", .alias = "MOD",
     OPERATOR(REMAINDER)},
    {"-", "NUMERIC a", "The opposite.", .syntax = "-a", .row = weir_negate, WEIR_NEGATES},
    {"+", "NUMERIC a", "The number itself.", .syntax = "+a", .bind = weir_bind_identity},
    {0},
};
