/* store_tool.c: makes one call to a checkpoint store, for the tests that drive it from Python.
 *
 *   store_tool URI list | remove NAME | read NAME OFFSET SIZE | get_file NAME PATH
 *   store_tool URI put NAME PATH | put_file NAME PATH | create NAME PATH
 *
 * The exit code is the call's weir_status. */
#include <stdio.h>

#include "runtime/base/files.h"
#include "state/store/stores.h"

static void log_line(void *context, weir_log_level level, const char *line) {
    (void)context, (void)level;
    fprintf(stderr, "%s\n", line);
}

static weir_status print_listing(weir_store *store, weir_error *err) {
    weir_arena arena = {0};
    weir_store_listing listing = {0};
    weir_status status = store->list(store, &arena, &listing, err);
    for (size_t i = 0; i < listing.count; i++)
        printf("%s%s\n", listing.items[i].name, listing.items[i].is_folder ? "/" : "");
    weir_arena_free(&arena);
    return status;
}

static weir_status call(weir_store *store, char **words, weir_bytes *bytes, weir_error *err) {
    const char *verb = words[0], *name = words[1];
    if (strcmp(verb, "list") == 0) return print_listing(store, err);
    if (strcmp(verb, "remove") == 0) return store->remove(store, name, err);
    if (strcmp(verb, "put_file") == 0) return store->put_file(store, name, words[2], err);
    if (strcmp(verb, "get_file") == 0) return store->get_file(store, name, words[2], err);
    if (strcmp(verb, "read") == 0) {
        WEIR_TRY(store->read(store, name, strtoull(words[2], NULL, 10),
                             strtoull(words[3], NULL, 10), bytes, err));
        fwrite(weir_bytes_text(bytes).data, 1, bytes->size, stdout);
        return WEIR_OK;
    }
    WEIR_TRY(weir_file_read(words[2], 0, SIZE_MAX, bytes, err));
    weir_text all = weir_bytes_text(bytes);
    size_t cut = all.size / 3;
    const weir_text parts[] = {{all.data, cut}, {"", 0}, {all.data + cut, all.size - cut}};
    if (strcmp(verb, "put") == 0) return store->put(store, name, parts, WEIR_COUNT(parts), err);
    return store->create(store, name, parts, WEIR_COUNT(parts), false, err);
}

int main(int argc, char **argv) {
    WEIR_ASSERT(argc >= 3);
    weir_scheduler *scheduler = weir_threads_new(1);
    weir_monitor *monitor = weir_monitor_new(scheduler, (weir_console){.log = log_line});
    weir_store *store = NULL;
    weir_bytes bytes = {0};
    weir_error err;
    weir_status status = weir_store_open(monitor, argv[1], &store, &err);
    if (status == WEIR_OK) status = call(store, argv + 2, &bytes, &err);
    char text[WEIR_ERROR_TEXT_SIZE];
    if (status != WEIR_OK) fprintf(stderr, "%s\n", weir_error_text(&err, text));
    if (store) store->close(store);
    weir_bytes_free(&bytes);
    weir_monitor_free(monitor);
    weir_threads_free(scheduler);
    return (int)status;
}
