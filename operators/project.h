/* project.h: the operator that filters rows, then computes their new columns.
 *   (1) It has no state, keeps kinds and origins, and never returns WEIR_AGAIN. */
#ifndef WEIR_PROJECT_H
#define WEIR_PROJECT_H

#include "operators/expr/expr.h"
#include "runtime/dataflow/graph/operator.h"

typedef struct {
    const weir_expr *filter; /* Over the input's columns, as `exprs` are. May be NULL. */
    const weir_expr *const *exprs;
    uint32_t expr_count;
    bool copies; /* It copies some rows of a stream, so the rest do not count as filtered. */
} weir_project_config;

extern const weir_operator_class weir_project_operator;

#endif
