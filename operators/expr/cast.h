/* cast.h: the conversions of CAST, for the functions that convert as it does. */
#ifndef WEIR_EXPR_CAST_H
#define WEIR_EXPR_CAST_H

#include "operators/expr/function.h"
#include "operators/expr/scan.h"

/* Converts call->args[0] to the type of call->result. */
void weir_cast_column(weir_call *call);
void weir_cast_from_text(weir_call *call, uint32_t row);

/* These are as forgiving as Flink, and more so than datetime.h. */
bool weir_cell_from_text(const weir_zone *zone, weir_text text, weir_column *to, uint32_t row);
bool weir_date_from_text(weir_text text, int64_t *days);
bool weir_time_from_text(weir_text text, int64_t *time_ms);
bool weir_timestamp_from_text(weir_text text, weir_timestamp *time);

/* A cell of any date or time type as the clock on the wall shows it. A TIME is on 1970-01-01. */
weir_timestamp weir_wall_clock(const weir_column *column, uint32_t row, const weir_zone *zone);
void weir_wall_clock_set(weir_column *column, uint32_t row, const weir_zone *zone,
                         weir_timestamp time);

#endif
