/* table_printer.c: shows the result of a bare SELECT as a table, while it is being computed.
 *   (1) The first batch fixes the widths. A wider value pushes its line out, and is never cut.
 *   (2) Control characters are spelt out, so a row is one line and cannot steer the terminal. */
#include "connectors/console/console.h"

#include <inttypes.h>

#include "operators/expr/expr.h"
#include "runtime/types/encoding.h"
#include "runtime/types/zone.h"

#define WIDTH_MAX 60

typedef struct {
    const weir_type *row_type;
    bool shows_kinds;
    const char *time_zone;
} table_config;

typedef struct {
    weir_env *env;
    const table_config *config;
    const weir_zone *zone;
    size_t *widths; /* NULL until the heading is out. */
    uint64_t row_count;
    weir_bytes lines, cell;
    weir_arena arena;
} table_printer;

static weir_status printer_open(weir_env *env, void **result, weir_error *err) {
    table_printer *self = *result = weir_calloc(1, sizeof *self);
    self->env = env;
    self->config = env->node->config;
    const char *zone = self->config->time_zone;
    return zone ? weir_zone_load(&self->arena, zone, &self->zone, err) : WEIR_OK;
}

static weir_text printable(weir_arena *arena, weir_text text) {
    text = weir_utf8_repair(arena, text);
    size_t size = text.size * 4 + 16;
    return weir_text_of(weir_text_printable(text, weir_arena_alloc(arena, size), size));
}

static weir_text heading(const table_printer *self, uint32_t column) {
    return printable(self->env->scratch, weir_text_of(self->config->row_type->fields[column].name));
}

static weir_text cell_text(table_printer *self, const weir_column *column, uint32_t row) {
    self->cell.size = 0;
    weir_cell_print(&self->cell, column, row, self->zone);
    return printable(self->env->scratch, weir_bytes_text(&self->cell));
}

/* Leaves room for the values that are likely to follow. */
static size_t usual_width(const weir_type *type) {
    if (weir_type_is_timestamp(type)) return type->precision ? 20 + (size_t)type->precision : 19;
    return type->id == WEIR_BOOLEAN ? 5 : type->id == WEIR_DOUBLE ? 20 : 10;
}

static void put_cell(table_printer *self, uint32_t column, weir_text text) {
    size_t length = weir_utf8_length(text), width = self->widths[column];
    int padding = (int)(width - WEIR_MIN(length, width));
    bool to_right = weir_type_is_numeric(self->config->row_type->fields[column].type);
    weir_bytes_printf(&self->lines, "| %*s%.*s%*s ", to_right ? padding : 0, "",
                      WEIR_TEXT_ARGS(text), to_right ? 0 : padding, "");
}

static void put_rule(table_printer *self) {
    if (self->config->shows_kinds) weir_bytes_printf(&self->lines, "+----");
    for (uint32_t i = 0; i < self->config->row_type->field_count; i++) {
        weir_bytes_put_u8(&self->lines, '+');
        for (size_t n = 0; n < self->widths[i] + 2; n++) weir_bytes_put_u8(&self->lines, '-');
    }
    weir_bytes_printf(&self->lines, "+\n");
}

static void put_heading(table_printer *self, const weir_batch *first) {
    const weir_type *row_type = self->config->row_type;
    self->widths = WEIR_NEW(&self->arena, size_t, row_type->field_count + 1);
    for (uint32_t i = 0; i < row_type->field_count; i++) {
        size_t width = usual_width(row_type->fields[i].type);
        for (uint32_t row = 0; row < first->row_count; row++) {
            size_t length = weir_utf8_length(cell_text(self, &first->columns[i], row));
            width = WEIR_MAX(width, WEIR_MIN(length, WIDTH_MAX));
        }
        size_t name_length = weir_utf8_length(heading(self, i));
        self->widths[i] = WEIR_MAX(width, name_length);
    }
    put_rule(self);
    if (self->config->shows_kinds) weir_bytes_printf(&self->lines, "| op ");
    for (uint32_t i = 0; i < row_type->field_count; i++) put_cell(self, i, heading(self, i));
    weir_bytes_printf(&self->lines, "|\n");
    put_rule(self);
}

static weir_status show_lines(table_printer *self) {
    weir_monitor_print(self->env->run->monitor, weir_bytes_text(&self->lines));
    self->lines.size = 0;
    return WEIR_OK;
}

static weir_status printer_process(void *context, weir_input *in, weir_output *out,
                                   weir_error *err) {
    (void)out, (void)err;
    table_printer *self = context;
    const weir_batch *batch = in->batch;
    if (!self->widths) put_heading(self, batch);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        if (self->config->shows_kinds)
            weir_bytes_printf(&self->lines, "| %s ",
                              weir_row_kind_sign(weir_batch_kind(batch, row)));
        for (uint32_t i = 0; i < self->config->row_type->field_count; i++)
            put_cell(self, i, cell_text(self, &batch->columns[i], row));
        weir_bytes_printf(&self->lines, "|\n");
    }
    self->row_count += batch->row_count;
    return show_lines(self);
}

static weir_status printer_finish(void *context, weir_output *out, weir_error *err) {
    (void)out, (void)err;
    table_printer *self = context;
    if (self->widths)
        put_rule(self);
    else
        put_heading(self, &(weir_batch){0});
    weir_bytes_printf(&self->lines, "%" PRIu64 " row%s\n", self->row_count,
                      self->row_count == 1 ? "" : "s");
    return show_lines(self);
}

static void printer_close(void *context) {
    table_printer *self = context;
    weir_bytes_free(&self->lines);
    weir_bytes_free(&self->cell);
    weir_arena_free(&self->arena);
    free(self);
}

static const weir_operator_class table_printer_operator = {
    .name = "table printer",
    .open = printer_open,
    .process = printer_process,
    .finish = printer_finish,
    .close = printer_close,
};

weir_node *weir_plan_table_printer(weir_graph *graph, const weir_type *row_type,
                                   weir_changelog changelog, const char *time_zone) {
    table_config *config = WEIR_NEW(&graph->arena, table_config, 1);
    *config = (table_config){row_type, changelog != WEIR_APPENDS, time_zone};
    weir_node *node = weir_graph_add(graph, &table_printer_operator, config, NULL, "print table");
    node->parallelism = 1;
    return node;
}
