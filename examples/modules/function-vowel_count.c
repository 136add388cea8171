/* A module with one function: SELECT VOWEL_COUNT('banana') gives 3. */
#include "engine/module.h"

/* It is not called for a row whose argument is NULL. */
static void count_vowels(weir_call *call, uint32_t row) {
    weir_text text = weir_arg_text(call, 0, row);
    int64_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += memchr("aeiouAEIOU", text.data[i], 10) != NULL;
    call->result.i64[row] = count;
}

static const weir_function vowel_count = {
    .name = "VOWEL_COUNT",
    .signature = "STRING s -> INT",
    .help = "Counts the vowels of the English alphabet.",
    .row = count_vowels,
};

WEIR_MODULE(.functions = WEIR_LIST(weir_sql_function,
                                   &(const weir_sql_function){.scalar = &vowel_count}));
