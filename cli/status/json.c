/* json.c: walks a job status's tables, and builds its JSON. */
#include "cli/status/json.h"

#include <math.h>

#include "runtime/status/fields.h"

enum { JSON_VERSION = 1 };

json_t *cli_json_string(const char *string) {
    json_t *value = json_string(string);
    if (value) return value;
    size_t size = 4 * strlen(string) + 8;
    char *printable = weir_malloc(size);
    value = json_string(weir_text_printable(weir_text_of(string), printable, size));
    free(printable);
    return value;
}

static json_t *fill(json_t *object, const weir_figure *figures, const void *item);

static json_t *array_of(const weir_figure *figure, const void *field) {
    weir_figure_list list;
    memcpy(&list, field, sizeof list);
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(
            array, fill(json_object(), figure->item, list.items + i * figure->item_bytes));
    return array;
}

static json_t *value_of(const weir_figure *figure, const void *field) {
    switch (figure->kind) {
    case WEIR_FIGURE_NUMBER: {
        int64_t number = *(const int64_t *)field;
        return number == WEIR_UNKNOWN ? json_null() : json_integer(number);
    }
    case WEIR_FIGURE_REAL: {
        double real = round(*(const double *)field * 1000) / 1000;
        return isfinite(real) ? json_real(real) : json_null();
    }
    case WEIR_FIGURE_FLAG: return json_boolean(*(const bool *)field);
    case WEIR_FIGURE_STRING: return cli_json_string(*(const char *const *)field);
    case WEIR_FIGURE_CHOICE: return json_string(figure->choices[*(const unsigned *)field]);
    case WEIR_FIGURE_LIST: return array_of(figure, field);
    }
    return json_null();
}

static json_t *fill(json_t *object, const weir_figure *figures, const void *item) {
    for (const weir_figure *figure = figures; figure->name; figure++)
        json_object_set_new(object, figure->name,
                            value_of(figure, (const char *)item + figure->offset));
    return object;
}

json_t *cli_status_json(const weir_job_status *job_status) {
    return fill(json_pack("{si}", "version", JSON_VERSION), weir_job_status_figures, job_status);
}
