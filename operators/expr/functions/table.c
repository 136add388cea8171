/* table.c: the table of built-in functions, and the reference page that is made from it. */
#include "operators/expr/functions/families.h"
#include "operators/expr/node.h"

const weir_function_family weir_function_families[] = {
    {"Comparison", weir_comparison_functions},
    {"Logic and choice", weir_conditional_functions},
    {"Conversion", weir_conversion_functions},
    {"Arithmetic", weir_arithmetic_functions},
    {"Dates and times", weir_time_functions},
    {"Intervals", weir_interval_functions},
    {"Rows, arrays and maps", weir_construct_functions},
    {0},
};
