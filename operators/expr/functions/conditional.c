/* conditional.c: three-valued logic, and the functions that choose among their arguments.
 *   (1) An argument that can fail is evaluated only on the rows that reach it. */
#include "operators/expr/functions/families.h"

/* The rows of a call that are not settled yet. */
typedef struct {
    uint32_t *rows;
    uint32_t count;
} row_set;

static row_set no_rows(weir_call *call) {
    return (row_set){WEIR_RAW(call->arena, uint32_t, call->row_count), 0};
}

static row_set all_rows(weir_call *call) {
    row_set set = no_rows(call);
    for (; set.count < call->row_count; set.count++) set.rows[set.count] = set.count;
    return set;
}

/* A truth value as one bit, so that a test is a set of them. */
enum { IS_FALSE = 1, IS_TRUE = 2, IS_NULL = 4 };

static int truth(const weir_column *column, uint32_t row) {
    return weir_column_is_null(column, row) ? IS_NULL : IS_FALSE + (column->i64[row] != 0);
}

/* Flattens nested calls of the same connective, and drops the literals that change nothing. */
static weir_status bind_connective(weir_binding *b, weir_error *err) {
    (void)err;
    WEIR_VEC(const weir_expr *) terms = {0};
    for (uint32_t i = 0; i < b->arg_count; i++) {
        const weir_expr *arg = b->args[i];
        if (arg->function == b->function) {
            for (uint32_t k = 0; k < arg->arg_count; k++)
                WEIR_ARENA_PUSH(b->arena, terms, arg->args[k]);
        } else if (arg->kind != WEIR_EXPR_LITERAL || weir_expr_is_null(arg)) {
            WEIR_ARENA_PUSH(b->arena, terms, arg);
        } else if (truth(&arg->value, 0) == b->function->variant) {
            b->instead = arg;
        }
    }
    if (!b->instead && terms.count < 2) b->instead = terms.count ? terms.items[0] : b->args[0];
    b->args = terms.items;
    b->arg_count = (uint32_t)terms.count;
    return WEIR_OK;
}

/* The variant is the value that decides: FALSE for AND, TRUE for OR. */
static void connective(weir_call *call) {
    int deciding = weir_call_variant(call);
    uint32_t n = call->row_count;
    uint8_t *seen = WEIR_NEW(call->arena, uint8_t, n); /* The truth values of each row's terms. */
    for (uint32_t arg = 0; arg < call->arg_count; arg++) {
        if (arg == 0 || weir_call_argument_is_cheap(call, arg)) {
            weir_column term = weir_call_argument(call, arg, NULL, n);
            if (term.valid)
                for (uint32_t i = 0; i < n; i++) seen[i] |= (uint8_t)truth(&term, i);
            else
                for (uint32_t i = 0; i < n; i++)
                    seen[i] |= (uint8_t)(IS_FALSE + (term.i64[i] != 0));
            continue;
        }
        row_set open = no_rows(call);
        for (uint32_t i = 0; i < n; i++) {
            open.rows[open.count] = i;
            open.count += !(seen[i] & deciding);
        }
        if (open.count == 0) break;
        weir_column term = weir_call_argument(call, arg, open.rows, open.count);
        for (uint32_t i = 0; i < open.count; i++) seen[open.rows[i]] |= (uint8_t)truth(&term, i);
    }
    int64_t *out = call->result.i64;
    for (uint32_t i = 0; i < n; i++) {
        out[i] = ((seen[i] & deciding) != 0) ^ (deciding == IS_FALSE);
        if ((seen[i] & (deciding | IS_NULL)) == IS_NULL) weir_return_null(call, i);
    }
}

static void test_truth(weir_call *call) {
    int wanted = weir_call_variant(call);
    for (uint32_t i = 0; i < call->row_count; i++)
        call->result.i64[i] = (truth(&call->args[0], i) & wanted) != 0;
}

static void test_null(weir_call *call) {
    bool wanted = weir_call_variant(call);
    for (uint32_t i = 0; i < call->row_count; i++)
        call->result.i64[i] = weir_arg_is_null(call, 0, i) == wanted;
}

static weir_status bind_case(weir_binding *b, weir_error *err) {
    /* With a second copy of ELSE in the place of its condition, all results are at odd places. */
    uint32_t count = b->arg_count / 2 * 2 + 2;
    const weir_expr **args = WEIR_NEW(b->arena, const weir_expr *, count);
    memcpy(args, b->args, b->arg_count * sizeof(weir_expr *));
    if (!args[count - 2]) args[count - 2] = weir_expr_null(b->arena, weir_type_of(WEIR_NULL));
    args[count - 1] = args[count - 2];
    b->args = args;
    b->arg_count = count;
    for (uint32_t i = 0; i + 2 < count; i += 2) {
        const weir_type *condition = args[i]->type;
        if (condition->id != WEIR_BOOLEAN && condition->id != WEIR_NULL)
            return weir_error_set(err, WEIR_ERR_USAGE, "a condition of CASE is %s, not BOOLEAN",
                                  weir_type_name(b->arena, condition));
    }
    WEIR_TRY(weir_bind_unify(b, 1, 2, &b->type, err));
    args[count - 2] = args[count - 1];
    b->arg_count--;
    b->not_null = b->type->not_null;
    return WEIR_OK;
}

/* Gives some rows the value of an argument. */
static void settle(weir_call *call, uint32_t arg, row_set set) {
    if (set.count == 0) return;
    weir_column values = weir_call_argument(call, arg, set.rows, set.count);
    weir_shape shape = weir_type_shape(call->result.type);
    if (!values.valid && shape == WEIR_SHAPE_I64)
        for (uint32_t i = 0; i < set.count; i++) call->result.i64[set.rows[i]] = values.i64[i];
    else if (!values.valid && shape == WEIR_SHAPE_TEXT)
        for (uint32_t i = 0; i < set.count; i++) call->result.text[set.rows[i]] = values.text[i];
    else
        for (uint32_t i = 0; i < set.count; i++) weir_return_cell(call, set.rows[i], &values, i);
}

static void choose_case(weir_call *call) {
    row_set open = all_rows(call);
    for (uint32_t arg = 0; arg + 1 < call->arg_count && open.count > 0; arg += 2) {
        weir_column condition = weir_call_argument(call, arg, open.rows, open.count);
        row_set chosen = no_rows(call);
        uint32_t left = 0;
        for (uint32_t i = 0; i < open.count; i++) {
            bool met = truth(&condition, i) == IS_TRUE;
            chosen.rows[chosen.count] = open.rows[left] = open.rows[i];
            chosen.count += met;
            left += !met;
        }
        open.count = left;
        settle(call, arg + 1, chosen);
    }
    settle(call, call->arg_count - 1, open);
}

static weir_status bind_coalesce(weir_binding *b, weir_error *err) {
    (void)err;
    for (uint32_t i = 0; i < b->arg_count; i++) b->not_null |= weir_bind_type(b, i)->not_null;
    return WEIR_OK;
}

static void coalesce(weir_call *call) {
    row_set open = all_rows(call);
    for (uint32_t arg = 0; arg + 1 < call->arg_count && open.count > 0; arg++) {
        weir_column values = weir_call_argument(call, arg, open.rows, open.count);
        if (!values.valid && open.count == call->row_count) {
            call->result.cells = values.cells;
            return;
        }
        uint32_t left = 0;
        for (uint32_t i = 0; i < open.count; i++) {
            if (weir_column_is_null(&values, i))
                open.rows[left++] = open.rows[i];
            else
                weir_return_cell(call, open.rows[i], &values, i);
        }
        open.count = left;
    }
    settle(call, call->arg_count - 1, open);
}

static weir_status bind_if(weir_binding *b, weir_error *err) {
    return weir_bind_call(b, "CASE", b->args, 3, &b->instead, err);
}

static weir_status bind_nullif(weir_binding *b, weir_error *err) {
    const weir_expr *equal, *null = weir_expr_null(b->arena, b->type);
    WEIR_TRY(weir_bind_call(b, "=", b->args, 2, &equal, err));
    return WEIR_BIND_CALL(b, &b->instead, err, "CASE", equal, null, b->args[0]);
}

#define CONNECTIVE(deciding)                                                                       \
    .bind = bind_connective, .column = connective, .variant = (deciding),                          \
    .flags = WEIR_LAZY | WEIR_INFIX
#define TEST(kernel, wanted)                                                                       \
    .column = (kernel), .variant = (wanted),                                                       \
    .flags = WEIR_POSTFIX | WEIR_SEES_NULLS | WEIR_NEVER_NULL
#define TRUTH "BOOLEAN a -> BOOLEAN"

const weir_function weir_conditional_functions[] = {
    {"AND", "BOOLEAN a, BOOLEAN b... -> BOOLEAN", "FALSE if either is, else NULL if either is.",
     .syntax = "a AND b", CONNECTIVE(IS_FALSE)},
    {"OR", "BOOLEAN a, BOOLEAN b... -> BOOLEAN", "TRUE if either is, else NULL if either is.",
     .syntax = "a OR b", CONNECTIVE(IS_TRUE)},
    {"NOT", TRUTH, "The opposite.", .syntax = "NOT a", .column = test_truth, .variant = IS_FALSE},
    {"IS NULL", "ANY a -> BOOLEAN", "Whether it is NULL.", TEST(test_null, true)},
    {"IS NOT NULL", "ANY a -> BOOLEAN", "Whether it has a value.", TEST(test_null, false)},
    {"IS TRUE", TRUTH, "FALSE for NULL.", TEST(test_truth, IS_TRUE)},
    {"IS NOT TRUE", TRUTH, "TRUE for NULL.", TEST(test_truth, IS_FALSE | IS_NULL)},
    {"IS FALSE", TRUTH, "FALSE for NULL.", TEST(test_truth, IS_FALSE)},
    {"IS NOT FALSE", TRUTH, "TRUE for NULL.", TEST(test_truth, IS_TRUE | IS_NULL)},
    {"IS UNKNOWN", TRUTH, "Whether it is NULL.", TEST(test_null, true)},
    {"IS NOT UNKNOWN", TRUTH, "Whether it has a value.", TEST(test_null, false)},
    {"CASE", "ANY when, ANY then...", "The first result whose condition holds, or else NULL.",
     .syntax = "CASE [x] WHEN c THEN a ... [ELSE b] END", .bind = bind_case, .column = choose_case,
     .flags = WEIR_LAZY},
    {"IF", "BOOLEAN c, ANY a, ANY b", "`a` if `c` is TRUE, otherwise `b`.", .bind = bind_if},
    {"COALESCE", "T a... -> T", "The first that is not NULL.", .alias = "IFNULL",
     .bind = bind_coalesce, .column = coalesce, .flags = WEIR_LAZY},
    {"NULLIF", "ANY a, ANY b", "NULL if they are equal, otherwise `a`.", .bind = bind_nullif},
    {0},
};
