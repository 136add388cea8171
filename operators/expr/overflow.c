/* overflow.c: fails the rows whose numbers do not fit, and says what to cast. */
#include "operators/expr/overflow.h"

static const char *advice(const weir_type *type) {
    if (type->id == WEIR_BIGINT) return "CAST an operand to DECIMAL(38, 0)";
    if (weir_type_is_integer(type)) return "CAST an operand to BIGINT";
    if (type->id == WEIR_DECIMAL)
        return "CAST an operand to DOUBLE, or to a DECIMAL of smaller scale";
    return weir_type_is_numeric(type) ? "round to more places" : "use a shorter interval";
}

void weir_return_overflow(weir_call *call, uint32_t row) {
    weir_call_overflow(call, row, "the result of %s does not fit in %s; %s",
                       call->expr->function->name, weir_type_name(call->arena, call->result.type),
                       advice(call->result.type));
}

void weir_return_integer(weir_call *call, uint32_t row, weir_i128 value) {
    call->result.i64[row] = (int64_t)value;
    if (!weir_integer_fits(value, call->result.type->id)) weir_return_overflow(call, row);
}

void weir_return_decimal(weir_call *call, uint32_t row, weir_decimal value) {
    const weir_type *type = call->result.type;
    if (!weir_decimal_rescale(value, type->precision, type->scale, &call->result.i128[row]))
        weir_return_overflow(call, row);
}

bool weir_integers_fit(const int64_t *values, uint32_t count, weir_type_id id) {
    if (weir_integer_bits(id) == 64) return true;
    uint64_t bias = UINT64_C(1) << (weir_integer_bits(id) - 1), biased = 0;
    for (uint32_t i = 0; i < count; i++) biased |= (uint64_t)values[i] + bias;
    return biased < 2 * bias;
}
