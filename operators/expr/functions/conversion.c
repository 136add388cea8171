/* conversion.c: the rows of CAST and its relatives. The conversions themselves are in cast.c. */
#include "operators/expr/cast.h"
#include "operators/expr/functions/families.h"

weir_status weir_bind_syntax_only(weir_binding *b, weir_error *err) {
    return weir_error_set(err, WEIR_ERR_USAGE, "%s is written %s", b->function->name,
                          b->function->syntax);
}

static bool is_between_numbers_or_times(const weir_expr *call) {
    return weir_type_shape(call->type) < WEIR_SHAPE_TEXT &&
           weir_type_shape(call->args[0]->type) < WEIR_SHAPE_TEXT;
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
     "Converts a value. Text that cannot be read fails; a number too large for a DECIMAL is NULL.",
     .syntax = "CAST(a AS type)", .bind = weir_bind_syntax_only, .column = weir_cast_column,
     .flags = WEIR_MAY_FAIL, .is_safe = is_between_numbers_or_times},
    {"TRY_CAST", "ANY a", "The same, with NULL in place of a failure.",
     .syntax = "TRY_CAST(a AS type)", .bind = weir_bind_syntax_only, .column = try_cast,
     .flags = WEIR_NULLABLE},
    {"TYPEOF", "ANY a, [BOOLEAN serializable] -> STRING", "The name of its type.",
     .bind = bind_typeof},
    {0},
};
