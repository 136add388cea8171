/* source.c: a bounded source of the rows of one view, in one checkpoint of another job.
 *
 *   "place" = u8 version, u8 done, then unless done: catalog, i64 time, varint slice, varint rows
 *   "copy"  = name, u32 subtask, u32 parallelism, data: one of the owner's parts, with its state
 * handles
 *
 *   (1) It has one subtask, so all of its rows are from the same checkpoint.
 *   (2) From its first row to its last, it saves what it has yet to read along with its place. So a
 *       restore goes on with that checkpoint, though its owner has long since removed it.
 *   (3) The scan belongs to the loader while `loading`, and otherwise to the task. */
#include "connectors/state/source.h"

#include <inttypes.h>

#include "connectors/state/scan.h"
#include "runtime/dataflow/time/splits.h"
#include "state/keyed/inspect.h"

#define PLACE_PART "place"
#define COPY_PART "copy"
#define STATE_VERSION 1
#define MEMORY_BYTES_MIN (8 << 20)

typedef struct {
    const char *path, *name;
    const weir_graph *graph;
    const weir_type *declared;
} source_config;

static const weir_option options[] = {
    {"path", WEIR_OPTION_STRING, offsetof(source_config, path), .required = true,
     .help = "A job's folder of checkpoints, or a savepoint's own folder."},
    {"weir.state", WEIR_OPTION_STRING, offsetof(source_config, name),
     .help = "Which state, as `weir state` lists them. A job that has only one needs none."},
    {0},
};

typedef struct {
    weir_env *env;
    const source_config *config;
    weir_split *split; /* NULL at the end. */
    weir_arena arena;
    const char *folder;

    weir_text catalog;
    weir_graph *owner;
    weir_extract extract;
    weir_scan_plan plan;
    uint32_t *columns; /* The view's, for each of the node's. */

    weir_state_scan *scan;
    weir_actor *loader;
    atomic_bool loading;
    weir_scan_place place;
    bool begun, done;
} source;

static bool fits(const weir_type *held, const weir_type *declared) {
    bool longer = declared->precision >= held->precision &&
                  (declared->id == WEIR_VARCHAR
                       ? weir_type_is_string(held)
                       : declared->id == WEIR_VARBINARY && weir_type_is_binary(held));
    bool wider =
        weir_type_is_integer(held) && weir_type_is_integer(declared) && declared->id >= held->id;
    return longer || wider || weir_type_equal(held, declared);
}

static weir_status match_columns(source *self, weir_error *err) {
    const weir_view *view = self->plan.shown.view;
    const weir_type *declared = self->config->declared, *wanted = self->env->node->row_type;
    self->columns = WEIR_NEW(&self->arena, uint32_t, wanted->field_count);
    for (uint32_t i = 0; i < declared->field_count; i++) {
        const weir_field *field = &declared->fields[i];
        uint32_t column = 0;
        WEIR_TRY(weir_view_find_column(view, field->name, &column, err));
        const weir_type *held = view->row_type->fields[column].type;
        if (!fits(held, field->type)) {
            weir_error_set(err, WEIR_ERR_USAGE, "column \"%s\" of state \"%s\" is %s, not %s",
                           field->name, view->name, weir_type_name(&self->arena, held),
                           weir_type_name(&self->arena, field->type));
            return weir_error_hint(err, "`weir state --create-table` prints a table that fits.");
        }
        int32_t at = weir_type_find_field(wanted, field->name);
        if (at >= 0) self->columns[at] = column;
    }
    return WEIR_OK;
}

static weir_status refuse_nulls(const weir_field *field, const weir_column *column,
                                uint32_t row_count, weir_error *err) {
    for (uint32_t row = 0; field->type->not_null && column->valid && row < row_count; row++) {
        if (!weir_column_is_null(column, row)) continue;
        weir_error_set(err, WEIR_ERR_USAGE, "column \"%s\" of the state holds a NULL", field->name);
        return weir_error_hint(err, "Declare it without NOT NULL, and outside the PRIMARY KEY.");
    }
    return WEIR_OK;
}

static weir_status emit(void *context, const weir_batch *rows, weir_error *err) {
    source *self = context;
    const weir_type *row_type = self->env->node->row_type;
    weir_batch batch = {rows->row_count, row_type->field_count,
                        .columns =
                            WEIR_RAW(self->env->scratch, weir_column, row_type->field_count)};
    for (uint32_t i = 0; i < batch.column_count; i++) {
        batch.columns[i] = rows->columns[self->columns[i]];
        batch.columns[i].type = row_type->fields[i].type;
        WEIR_TRY(refuse_nulls(&row_type->fields[i], &batch.columns[i], batch.row_count, err));
    }
    self->begun = true;
    return weir_split_emit(self->split, &batch, err);
}

/* Starting */

static weir_status find_view(source *self, const weir_graph *owner, weir_error *err) {
    WEIR_TRY(weir_catalog_find(owner, self->config->name, &self->plan.shown, err));
    return match_columns(self, err);
}

static weir_text keep(source *self, weir_text text) {
    return (weir_text){weir_arena_string(&self->arena, text), text.size};
}

static weir_status start_afresh(source *self, weir_error *err) {
    weir_monitor *monitor = self->env->run->monitor;
    weir_catalog catalog;
    weir_status status =
        weir_catalog_open(self->config->graph, self->config->path, monitor, &catalog, err);
    if (status == WEIR_OK) status = find_view(self, catalog.graph, err);
    if (status == WEIR_OK)
        status = weir_extract_take(&self->extract, &catalog, self->plan.shown.node,
                                   WEIR_EVERY_GROUP, self->folder, err);
    if (status == WEIR_OK) {
        weir_log(monitor, WEIR_LOG_INFO, "%s reads \"%s\" from checkpoint %" PRIu64 " in %s",
                 self->env->node->label, self->plan.shown.view->name,
                 catalog.manifest.snapshot.checkpoint_id, catalog.store->uri);
        self->catalog = keep(self, catalog.text);
        self->plan.time_ms = catalog.manifest.time_ms;
        self->owner = catalog.graph;
        catalog.graph = NULL;
    }
    weir_catalog_close(&catalog);
    return status;
}

static bool restore_place(source *self, weir_reader *reader) {
    if (weir_reader_u8(reader) != STATE_VERSION) return false;
    self->begun = true;
    self->done = weir_reader_u8(reader) != 0;
    if (self->done) return true;
    self->catalog = keep(self, weir_reader_text(reader));
    self->plan.time_ms = weir_reader_i64(reader);
    self->place.slice = (uint32_t)weir_reader_varint(reader);
    self->place.row_count = weir_reader_varint(reader);
    return true;
}

static bool restore_copy(source *self, weir_part part, weir_reader *reader) {
    part.name = weir_reader_string(reader, &self->arena);
    part.subtask = weir_reader_u32(reader);
    part.parallelism = weir_reader_u32(reader);
    part.data = weir_reader_text(reader);
    weir_snapshot_copy_part(&self->extract.snapshot, &part);
    return part.subtask < part.parallelism && part.parallelism <= WEIR_KEY_GROUPS;
}

static weir_status restore(source *self, weir_error *err) {
    const weir_env *env = self->env;
    for (size_t i = 0; i < env->restored_count; i++) {
        const weir_part *part = &env->restored[i];
        weir_reader reader = weir_reader_of(part->data);
        bool known = strcmp(part->name, PLACE_PART) == 0 ? restore_place(self, &reader)
                                                         : restore_copy(self, *part, &reader);
        if (!known || !weir_reader_done(&reader))
            return weir_error_set(err, WEIR_ERR_CORRUPT,
                                  "the position of %s is in an unknown format", env->node->label);
    }
    if (self->done) return WEIR_OK;
    const weir_graph *graph = self->config->graph;
    WEIR_TRY(graph->load_script(graph, self->catalog, WEIR_SCRIPT_TO_INSPECT, &self->owner, err));
    return find_view(self, self->owner, err);
}

static int64_t load(void *context) {
    source *self = context;
    weir_error err;
    if (!atomic_load(&self->loading)) return WEIR_DUE_NEVER;
    if (weir_state_scan_load(self->scan, &err) != WEIR_OK) {
        weir_error_context(&err, "running %s", self->env->node->label);
        weir_run_fail(self->env->run, &err);
        return WEIR_DUE_NEVER;
    }
    atomic_store(&self->loading, false);
    weir_actor_wake(self->env->task);
    return WEIR_DUE_NEVER;
}

static weir_status source_open(weir_env *env, void **opened, weir_error *err) {
    weir_run *run = env->run;
    source *self = *opened = weir_calloc(1, sizeof *self);
    self->env = env;
    self->config = env->node->config;
    self->split = weir_splits_add(env->splits, "the checkpoint that it reads");
    weir_splits_assigned(env->splits);
    weir_splits_close(env->splits);
    self->folder =
        weir_arena_format(&self->arena, "%s/read-%" PRIu32, run->local_dir, env->node->id);
    self->plan = (weir_scan_plan){.extract = &self->extract.snapshot,
                                  .settings = run->settings,
                                  .scheduler = run->scheduler,
                                  .monitor = run->monitor,
                                  .folder = self->folder,
                                  .take = emit,
                                  .context = self};
    WEIR_TRY(weir_folder_create(self->folder, err));
    WEIR_TRY(env->restored_count > 0 ? restore(self, err) : start_afresh(self, err));
    if (self->done) return WEIR_OK;
    weir_memory_join(&run->memory, WEIR_MEMORY_STATE_CACHE);
    self->loader = run->scheduler->create(run->scheduler, "state", WEIR_BLOCKING, load, self);
    return WEIR_OK;
}

/* Reading */

/* By now every member has joined the budget. */
static void start_scan(source *self) {
    uint64_t allowance = weir_memory_allowance(&self->env->run->memory, WEIR_MEMORY_STATE_CACHE);
    self->plan.memory_bytes = WEIR_MAX(allowance, MEMORY_BYTES_MIN);
    self->plan.start = self->place;
    self->scan = weir_state_scan_new(&self->plan);
}

static void let_go(source *self) {
    weir_state_scan_free(self->scan);
    self->scan = NULL;
    weir_extract_free(&self->extract);
}

static weir_status source_poll(void *context, weir_error *err) {
    source *self = context;
    if (!self->split || atomic_load(&self->loading)) return WEIR_BLOCKED;
    if (!self->done && !self->scan) start_scan(self);
    if (self->done || weir_state_scan_done(self->scan)) {
        self->begun = self->done = true;
        let_go(self);
        weir_split_end(self->split);
        self->split = NULL;
        return WEIR_OK;
    }
    if (weir_state_scan_needs_slice(self->scan)) {
        atomic_store(&self->loading, true);
        weir_actor_wake(self->loader);
        return WEIR_BLOCKED;
    }
    if (weir_split_too_far_ahead(self->split)) return WEIR_BLOCKED;
    WEIR_TRY(weir_state_scan_step(self->scan, err));
    self->place = weir_state_scan_place(self->scan);
    self->done = weir_state_scan_done(self->scan);
    self->begun |= self->done;
    return WEIR_OK;
}

static weir_status source_snapshot(void *context, weir_snapshot *into, weir_error *err) {
    (void)err;
    const source *self = context;
    if (!self->begun) return WEIR_OK;
    weir_bytes data = {0};
    weir_bytes_put_u8(&data, STATE_VERSION);
    weir_bytes_put_u8(&data, self->done);
    if (!self->done) {
        weir_bytes_put_text(&data, self->catalog);
        weir_bytes_put_i64(&data, self->plan.time_ms);
        weir_bytes_put_varint(&data, self->place.slice);
        weir_bytes_put_varint(&data, self->place.row_count);
    }
    weir_snapshot_add(into, PLACE_PART, weir_bytes_text(&data), NULL, 0);
    for (size_t i = 0; !self->done && i < self->extract.snapshot.parts.count; i++) {
        const weir_part *part = &self->extract.snapshot.parts.items[i];
        if (weir_part_is_keyed(part) && part->subtask < self->place.slice) continue;
        data.size = 0;
        weir_bytes_put_string(&data, part->name);
        weir_bytes_put_u32(&data, part->subtask);
        weir_bytes_put_u32(&data, part->parallelism);
        weir_bytes_put_text(&data, part->data);
        weir_snapshot_add(into, COPY_PART, weir_bytes_text(&data), part->handles,
                          part->handle_count);
    }
    weir_bytes_free(&data);
    return WEIR_OK;
}

static void source_close(void *context) {
    source *self = context;
    weir_actor_free(self->loader);
    let_go(self);
    weir_graph_free(self->owner);
    weir_arena_free(&self->arena);
    free(self);
}

static const weir_operator_class source_operator = {
    .name = "state",
    .open = source_open,
    .poll = source_poll,
    .snapshot = source_snapshot,
    .close = source_close,
};

/* Planning */

static weir_status describe(weir_graph *graph, const weir_table *table, weir_table_traits *traits,
                            weir_error *err) {
    (void)graph;
    *traits = (weir_table_traits){.bounded = true};
    return weir_options_read(table->options, "", options, &(source_config){0}, err);
}

static weir_status plan(weir_graph *graph, const weir_table_use *use, weir_node **node,
                        weir_error *err) {
    weir_arena *arena = &graph->arena;
    source_config *config = WEIR_NEW(arena, source_config, 1);
    WEIR_TRY(weir_options_read(use->table->options, "", options, config, err));
    config->graph = graph;
    config->declared = use->table->row_type;
    *node = weir_table_add_node(graph, use->table, &source_operator, config,
                                weir_table_use_type(arena, use, &(weir_table_traits){0}), 1);
    /* Another path is another table. What comes before an @ in a URI may be a password. */
    const char *after = strstr(config->path, "://") ? strrchr(config->path, '@') : NULL;
    weir_text place = weir_text_of(after ? after + 1 : config->path);
    if (weir_path_of_uri(config->path)) place = weir_text_of(weir_path_of_uri(config->path));
    while (place.size > 1 && place.data[place.size - 1] == '/') place.size--;
    WEIR_ARENA_PUSH(arena, (*node)->traits.source.places,
                    weir_digest_string(weir_hash(place), config->name ? config->name : ""));
    weir_graph_name_table_state(graph, *node,
                                weir_arena_format(arena, "a place in the state \"%s\" at %s",
                                                  config->name ? config->name : "",
                                                  after ? after + 1 : config->path));
    return WEIR_OK;
}

const weir_connector weir_state_connector = {
    .name = "state",
    .help = "Reads a job's state, from its newest checkpoint or from a savepoint.",
    .source = {describe, plan},
    .option_tables = (const weir_option *const[]){options, NULL},
};
