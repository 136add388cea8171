/* rebuild.h: the operators that runtime/edit/operators.h asks a planner for. */
#ifndef WEIR_REBUILD_H
#define WEIR_REBUILD_H

#include "runtime/edit/operators.h"

extern const weir_rebuild_operators weir_rebuild_operator_set;

/* result_scan.c */
extern const weir_operator_class weir_result_scan_operator;

#endif
