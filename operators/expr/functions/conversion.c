/* conversion.c: the rows of CAST and its relatives. The conversions themselves are in cast.c. */
#include "operators/expr/cast.h"
#include "operators/expr/functions/families.h"

weir_status weir_bind_syntax_only(weir_binding *b, weir_error *err) {
    return weir_error_set(err, WEIR_ERR_USAGE, "%s is written %s", b->function->name,
                          b->function->syntax);
}

static int32_t whole_digits(const weir_type *type) {
    weir_arena arena = {0};
    const weir_type *decimal = weir_type_as_decimal(&arena, type);
    int32_t digits = decimal->precision - decimal->scale;
    weir_arena_free(&arena);
    return digits;
}

static bool always_converts(const weir_expr *call) {
    const weir_type *from = call->args[0]->type, *to = call->type;
    if (weir_type_shape(from) >= WEIR_SHAPE_TEXT || weir_type_shape(to) >= WEIR_SHAPE_TEXT)
        return false;
    if (weir_type_is_integer(to))
        return (weir_type_is_integer(from) && call->index == 0) || from->id == WEIR_BOOLEAN;
    if (to->id == WEIR_FLOAT) return from->id != WEIR_DOUBLE;
    if (to->id != WEIR_DECIMAL) return to->id != WEIR_INTERVAL_MONTHS;
    return (weir_type_is_integer(from) || from->id == WEIR_DECIMAL) &&
           whole_digits(to) >= whole_digits(from) + (to->scale < from->scale);
}

static void try_cast(weir_call *call) {
    call->faults = NULL;
    weir_cast_column(call);
}

static weir_status bind_typeof(weir_binding *b, weir_error *err) {
    const char *name =
        weir_arena_format(b->arena, "%s%s", weir_type_name(b->arena, weir_bind_type(b, 0)),
                          weir_bind_type(b, 0)->not_null ? " NOT NULL" : "");
    return weir_expr_cast(b->scope, weir_expr_string(b->arena, weir_text_of(name)), b->type,
                          &b->instead, err);
}

const weir_function weir_conversion_functions[] = {
    {"CAST", "ANY a",
     "Converts a value. Text that cannot be read fails, as does a number that does not fit. From "
     "one integer type to another, it keeps the low bits instead.",
     .syntax = "CAST(a AS type)", .bind = weir_bind_syntax_only, .column = weir_cast_column,
     .flags = WEIR_MAY_FAIL, .is_safe = always_converts},
    {"TRY_CAST", "ANY a",
     "The same, with NULL in place of a failure, or of an integer that does not fit.",
     .syntax = "TRY_CAST(a AS type)", .bind = weir_bind_syntax_only, .column = try_cast,
     .flags = WEIR_NULLABLE},
    {"TYPEOF", "ANY a, [BOOLEAN serializable] -> STRING", "The name of its type.",
     .bind = bind_typeof},
    {0},
};
