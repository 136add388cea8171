/* replay.c: works out how far a replay reads each file, and whether that much is still there.
 *   (1) A file that no longer fits its saved place is left out as a whole.
 *   (2) What the replay has read already need not be there any more. */
#include "connectors/file/replay.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    weir_file_replay *plan;
    weir_lines *lines;
    size_t gone_count;
} planner;

static void note_gone(planner *p, const weir_input_file *saved, const char *fate) {
    if (p->gone_count++ == 0)
        snprintf(p->plan->size.gone, sizeof p->plan->size.gone, "file \"%s\" was read, and %s",
                 saved->found.path, fate);
}

static void count_the_rest(const planner *p) {
    char *gone = p->plan->size.gone;
    size_t size = strlen(gone);
    if (p->gone_count > 1)
        snprintf(gone + size, sizeof p->plan->size.gone - size, " (one of %zu such files)",
                 p->gone_count);
}

static bool is_as_stamped(const weir_input_file *file) {
    return file->at_end && file->found.size_bytes == file->stamp.size_bytes &&
           file->found.modified_ms == file->stamp.modified_ms &&
           file->found.inode == file->stamp.inode;
}

/* Compares the bytes before the place. */
static bool reaches_place(const planner *p, const weir_input_file *saved) {
    weir_content content = {.path = saved->found.path, .is_text = p->plan->table->is_text};
    weir_place place = saved->place;
    weir_error ignored;
    weir_status status;
    p->lines->limit_bytes = place.offset_bytes;
    do status = weir_lines_read(p->lines, &content, &place, &ignored);
    while (status == WEIR_OK && !p->lines->ended);
    weir_content_close(&content);
    return status == WEIR_OK;
}

static bool still_fits(const planner *p, const weir_input_file *saved) {
    if (saved->is_unplaced || is_as_stamped(saved)) return true;
    return weir_file_has_head(saved->found.path, &saved->stamp) &&
           (uint64_t)saved->found.size_bytes >= saved->place.given_bytes &&
           (saved->place.offset_bytes == 0 || reaches_place(p, saved));
}

/* Format 1 said only that a file was read, and a packed file's size is no offset. */
static weir_file_limit limit_of(const weir_input_file *saved) {
    const weir_place *place = &saved->place;
    bool is_all = saved->at_end && saved->found.size_bytes == saved->stamp.size_bytes;
    if (saved->is_unplaced || (is_all && place->given_bytes > place->offset_bytes))
        return (weir_file_limit){.offset_bytes = UINT64_MAX, .is_all = true};
    if (place->given_bytes > place->offset_bytes)
        return (weir_file_limit){.offset_bytes = place->given_bytes};
    return (weir_file_limit){place->offset_bytes, place->line_count, place->crc, is_all};
}

static void count_lines(weir_replay_size *size, const weir_input_file *file) {
    if (file->limit.line_count == 0) size->records = WEIR_UNKNOWN_RECORDS;
    if (size->records != WEIR_UNKNOWN_RECORDS)
        size->records += (int64_t)(file->limit.line_count - file->place.line_count);
    size->bytes += (int64_t)WEIR_MIN(file->limit.offset_bytes, (uint64_t)file->found.size_bytes);
}

static void plan_file(planner *p, const weir_input_file *saved, weir_file_positions *positions) {
    weir_file_replay *plan = p->plan;
    weir_input_file *file = weir_file_positions_find(positions, weir_text_of(saved->found.path));
    file->limit = limit_of(saved);
    if (saved->was_replaced) note_gone(p, saved, "has since been replaced or deleted");
    bool is_done = file->limit.offset_bytes == UINT64_MAX
                       ? file->at_end
                       : file->place.offset_bytes >= file->limit.offset_bytes;
    if (is_done) { /* (2) */
        plan->has_more |= saved->listed_in > 0 && !file->limit.is_all;
    } else if (saved->listed_in == 0) {
        note_gone(p, saved, "has since been deleted or moved");
    } else if (!still_fits(p, saved)) { /* (1) */
        note_gone(p, saved, "has since been replaced or cut short");
    } else {
        weir_input_file_set_found(file, saved->found);
        file->at_end = false;
        count_lines(&plan->size, file);
        WEIR_ARENA_PUSH(&positions->arena, plan->due, file);
    }
}

/* A table whose path has gone has no files. */
static weir_status look_at_files(weir_file_replay *plan, weir_file_positions *until,
                                 weir_error *err) {
    weir_found_files listing = {0};
    weir_status status = weir_file_inputs_list(plan->inputs, &until->arena, &listing, err);
    for (size_t i = 0; i < listing.count; i++) {
        weir_input_file *saved =
            weir_file_positions_find(until, weir_text_of(listing.items[i].path));
        if (!saved) continue;
        weir_input_file_set_found(saved, listing.items[i]);
        saved->listed_in = 1;
    }
    return status == WEIR_ERR_NOT_FOUND ? WEIR_OK : status;
}

weir_status weir_file_replay_plan(weir_file_replay *plan, weir_file_positions *positions,
                                  weir_error *err) {
    weir_file_positions until = {.env = positions->env};
    weir_status status = WEIR_OK;
    for (size_t i = 0; status == WEIR_OK && i < plan->replay->until.count; i++)
        status = weir_file_positions_restore(&until, &plan->replay->until.items[i], err);
    if (status == WEIR_OK) status = look_at_files(plan, &until, err);

    planner p = {plan, .lines = weir_calloc(1, sizeof *p.lines)};
    p.lines->format = &plan->table->format;
    for (size_t i = 0; status == WEIR_OK && i < until.files.count; i++)
        if (weir_file_inputs_name(plan->inputs, until.files.items[i]->found.path))
            plan_file(&p, until.files.items[i], positions);
    count_the_rest(&p);
    weir_bytes_free(&p.lines->chunk);
    free(p.lines);
    weir_file_positions_free(&until);
    return status;
}
