/* service.c: opens a sink's writers from a checkpoint, and saves its outbox in the next. */
#include "connectors/kit/outbox/service.h"

#include <ctype.h>
#include <inttypes.h>

#include "connectors/kit/outbox/committer.h"
#include "connectors/kit/outbox/spiller.h"
#include "runtime/base/hash.h"

#define PART_NAME "outbox"
#define PART_VERSION 1
/* Leaves room within the 249 characters of a topic's name. */
#define TOPIC_STEM_MAX 200
#define JOB_ID_DIGITS 16
#define ABANDON_MS_MAX 30000

/* An id and the output that it owes. */
typedef struct {
    weir_identity identity;
    bool has_past;
    weir_marker known;
    weir_outbox_chunks chunks;
} saved_writer;

typedef struct {
    weir_outbox *outbox;
    weir_outbox_committer *committer;
} running_writer;

struct weir_outbox_service {
    weir_env *env;
    const weir_outbox_sink *sink;
    weir_arena arena;
    weir_identity identity;
    running_writer own;
    WEIR_VEC(running_writer) former; /* Of writers that are gone, until the first checkpoint. */
    weir_spiller spiller;
};

static uint64_t lineage_of(const weir_run *run) { return weir_hash(weir_text_of(run->lineage)); }

/* Ids and the commit topic begin with the user's prefix, since that is how access is granted. */
static const char *stem_of(const weir_outbox_sink *sink, const char *job_id, weir_arena *arena) {
    return sink->id_prefix ? sink->id_prefix : weir_arena_format(arena, "weir-%s", job_id);
}

const char *weir_sink_commit_topic(const weir_node *node, const char *job_id, weir_arena *arena) {
    const weir_outbox_sink *sink = node->config;
    char *topic = weir_arena_format(arena, "%.*s%s-commits", TOPIC_STEM_MAX,
                                    stem_of(sink, job_id, arena), sink->id_prefix ? "-weir" : "");
    for (char *c = topic; *c; c++)
        if (!isascii(*c) || !(isalnum(*c) || *c == '.' || *c == '_')) *c = '-';
    return topic;
}

static weir_identity identity_of(const weir_env *env, weir_arena *arena) {
    const weir_outbox_sink *sink = env->node->config;
    weir_identity identity = {.who = env->node->label};
    if (sink->guarantee != WEIR_EXACTLY_ONCE) return identity;
    identity.id = weir_arena_format(
        arena, "%s-%08" PRIx32 "-%" PRIu32, stem_of(sink, env->run->job_id, arena),
        (uint32_t)weir_hash(weir_text_of(env->node->state_name)), env->subtask);
    identity.commit_topic = weir_sink_commit_topic(env->node, env->run->job_id, arena);
    return identity;
}

bool weir_is_commit_topic(const char *topic) {
    const char *suffix = strrchr(topic, '-');
    if (!suffix || strcmp(suffix, "-commits") != 0) return false;
    size_t stem_size = (size_t)(suffix - topic), mark_size = strlen("-weir");
    if (stem_size >= mark_size && weir_starts_with(suffix - mark_size, "-weir")) return true;
    return weir_starts_with(topic, "weir-") && stem_size == mark_size + JOB_ID_DIGITS &&
           strspn(topic + mark_size, "0123456789abcdef") == JOB_ID_DIGITS;
}

static bool same_id(const weir_identity *a, const weir_identity *b) {
    return a->id && b->id ? strcmp(a->id, b->id) == 0 : a->id == b->id;
}

static void put_part(weir_bytes *data, const saved_writer *saved) {
    weir_bytes_put_varint(data, PART_VERSION);
    weir_bytes_put_string(data, saved->identity.id ? saved->identity.id : "");
    weir_bytes_put_string(data, saved->identity.id ? saved->identity.commit_topic : "");
    weir_bytes_put_u64(data, saved->known.lineage);
    weir_bytes_put_varint(data, saved->known.seeding);
    weir_bytes_put_varint(data, saved->known.checkpoint_id);
    weir_bytes_put_varint(data, saved->known.record_count);
    for (size_t i = 0; i < saved->chunks.count; i++) {
        const weir_outbox_chunk *chunk = &saved->chunks.items[i];
        weir_bytes_put_varint(data, chunk->record_count);
        weir_bytes_put_varint(data, chunk->subtask);
        weir_bytes_put_u8(data, chunk->spilled);
        if (chunk->spilled) weir_bytes_put_u32(data, chunk->crc);
    }
}

bool weir_part_is_outbox(const weir_part *part) { return strcmp(part->name, PART_NAME) == 0; }

const char *weir_part_commit_topic(const weir_part *part, weir_arena *arena) {
    weir_reader r = weir_reader_of(part->data);
    if (!weir_part_is_outbox(part) || weir_reader_varint(&r) > PART_VERSION) return NULL;
    return weir_reader_text(&r).size > 0 ? weir_reader_string(&r, arena) : NULL;
}

/* The strings and the chunks' vector are in `arena`; the handles are not retained. */
static weir_status read_part(const weir_env *env, const weir_part *part, weir_arena *arena,
                             saved_writer *saved, weir_error *err) {
    weir_reader r = weir_reader_of(part->data);
    uint64_t version = weir_reader_varint(&r);
    if (!r.failed && version > PART_VERSION) {
        weir_error_set(err, WEIR_ERR_REFUSED,
                       "the saved outbox has format version %" PRIu64 ", and this Weir reads %d",
                       version, PART_VERSION);
        return weir_error_hint(err, "Run the job with the newer Weir that saved it.");
    }
    *saved = (saved_writer){.identity.who = env->node->label};
    const char *id = weir_reader_string(&r, arena), *commit_topic = weir_reader_string(&r, arena);
    if (*id) saved->identity = (weir_identity){env->node->label, id, commit_topic};
    saved->known.lineage = weir_reader_u64(&r);
    saved->known.seeding = weir_reader_varint(&r);
    saved->known.checkpoint_id = weir_reader_varint(&r);
    saved->known.record_count = weir_reader_varint(&r);
    saved->has_past = saved->known.lineage == lineage_of(env->run); /* (3) */
    for (size_t i = 0; saved->has_past && i < part->handle_count; i++) {
        weir_outbox_chunk chunk = {.handle = part->handles[i],
                                   .size_bytes = weir_state_handle_size(part->handles[i])};
        chunk.record_count = (uint32_t)weir_reader_varint(&r);
        chunk.subtask = (uint32_t)weir_reader_varint(&r);
        chunk.spilled = weir_reader_u8(&r) != 0;
        if (chunk.spilled) chunk.crc = weir_reader_u32(&r);
        if (chunk.record_count == 0) r.failed = true;
        WEIR_ARENA_PUSH(arena, saved->chunks, chunk);
    }
    if (r.failed || (saved->has_past && !weir_reader_done(&r)))
        return weir_error_set(err, WEIR_ERR_CORRUPT, "the saved outbox of %s cannot be read",
                              env->node->label);
    return WEIR_OK;
}

static running_writer start_writer(const weir_outbox_service *service, const saved_writer *saved,
                                   bool claims_id) {
    weir_run *run = service->env->run;
    const weir_outbox_sink *sink = service->sink;
    weir_protocol_terms terms = {
        .transactional = saved->identity.id != NULL,
        .eager = run->settings->checkpoint_interval_ms <= sink->transaction_timeout_ms / 3,
        .timeout_ms = sink->transaction_timeout_ms,
        .transaction_bytes_max = sink->transaction_bytes_max,
        .lineage = lineage_of(run),
        .restored_checkpoint_id = run->checkpoint_id,
        .claims_id = claims_id,
        .accept_duplicates = run->settings->accept_duplicates,
    };
    weir_protocol start = weir_protocol_start(terms, saved->has_past ? &saved->known : NULL,
                                              weir_monotonic_ns(run->scheduler) / WEIR_NS_PER_MS);
    weir_outbox *outbox = weir_outbox_new(run, start.known, &saved->chunks);
    return (running_writer){
        outbox, weir_outbox_committer_new(service->env, saved->identity, start, outbox)};
}

static void stop_writer(running_writer *closing) {
    weir_outbox_committer_free(closing->committer);
    weir_outbox_free(closing->outbox);
}

static void close_former(weir_outbox_service *service) {
    for (size_t i = 0; i < service->former.count; i++) stop_writer(&service->former.items[i]);
    service->former.count = 0;
}

static weir_status open_service(weir_env *env, void **self, weir_error *err) {
    weir_outbox_service *service = *self = weir_calloc(1, sizeof *service);
    service->env = env;
    service->sink = env->node->config;
    service->identity = identity_of(env, &service->arena);
    weir_memory_join(&env->run->memory, WEIR_MEMORY_OUTBOX);

    saved_writer own = {.identity = service->identity};
    bool claims_id = false;
    for (size_t i = 0; i < env->restored_count; i++) {
        const weir_part *part = &env->restored[i];
        if (strcmp(part->name, PART_NAME) != 0) continue;
        saved_writer saved = {0};
        WEIR_TRY(read_part(env, part, &service->arena, &saved, err));
        /* This job has used these names before, so markers under them are its own to replace. */
        if (saved.identity.id && own.identity.id &&
            strcmp(saved.identity.commit_topic, own.identity.commit_topic) == 0)
            claims_id = true;
        if (!saved.has_past || part->subtask % env->parallelism != env->subtask) continue;
        if (part->subtask == env->subtask && same_id(&saved.identity, &own.identity))
            own = saved;
        else
            WEIR_VEC_PUSH(service->former, start_writer(service, &saved, false));
    }
    service->own = start_writer(service, &own, claims_id);
    weir_spiller_start(&service->spiller, env->run, service->own.outbox, env->node->id);
    return WEIR_OK;
}

static bool is_settled(void *self) {
    weir_outbox_service *service = self;
    for (size_t i = 0; i < service->former.count; i++)
        if (!weir_outbox_committer_is_settled(service->former.items[i].committer)) return false;
    return weir_outbox_committer_is_settled(service->own.committer);
}

static weir_status prepare(void *self, weir_snapshot *into, weir_error *err) {
    (void)err;
    weir_outbox_service *service = self;
    close_former(service);
    saved_writer saved = {.identity = service->identity};
    saved.known = weir_outbox_prepare(service->own.outbox, into->checkpoint_id, &saved.chunks);
    saved.known.lineage = lineage_of(service->env->run); /* One without transactions seeds none. */
    weir_outbox_set_transit(service->own.outbox, into->barrier_ms);
    weir_outbox_committer_wake(service->own.committer);
    if (service->sink->guarantee == WEIR_NO_GUARANTEE) weir_outbox_chunks_free(&saved.chunks);

    weir_bytes data = {0};
    put_part(&data, &saved);
    weir_state_handle **handles = WEIR_RAW(&into->arena, weir_state_handle *, saved.chunks.count);
    uint64_t pending_count = 0;
    for (size_t i = 0; i < saved.chunks.count; i++) {
        handles[i] = saved.chunks.items[i].handle;
        pending_count += saved.chunks.items[i].record_count;
    }
    weir_part *part =
        weir_snapshot_add(into, PART_NAME, weir_bytes_text(&data), handles, saved.chunks.count);
    part->summary =
        weir_arena_format(&into->arena, "%" PRIu64 " records committed, %" PRIu64 " pending",
                          saved.known.record_count, pending_count);
    weir_bytes_free(&data);
    weir_outbox_chunks_free(&saved.chunks);
    return WEIR_OK;
}

static void complete(void *self, uint64_t checkpoint_id) {
    weir_outbox_service *service = self;
    weir_outbox_complete(service->own.outbox, checkpoint_id);
    weir_outbox_committer_wake(service->own.committer);
}

static void close_service(void *self) {
    weir_outbox_service *service = self;
    weir_actor_free(service->spiller.actor);
    close_former(service);
    stop_writer(&service->own);
    free(service->former.items);
    weir_arena_free(&service->arena);
    free(service);
}

/* Taking a new epoch is all that it takes to end a transaction. */
static weir_status abandon_id(const weir_env *env, const weir_identity *identity, weir_error *err) {
    const weir_outbox_sink *sink = env->node->config;
    weir_run *run = env->run;
    int64_t deadline_ns = weir_monotonic_ns(run->scheduler) + ABANDON_MS_MAX * WEIR_NS_PER_MS;
    void *session = NULL;
    WEIR_TRY(sink->broker->connect(sink->config, run, identity, &session, err));
    weir_record_limits limits = WEIR_NO_RECORD_LIMITS;
    weir_status status = WEIR_AGAIN;
    while (status == WEIR_AGAIN && weir_monotonic_ns(run->scheduler) < deadline_ns)
        status = sink->broker->init(session, &limits, err);
    sink->broker->close(session);
    if (status == WEIR_AGAIN)
        weir_error_set(err, WEIR_ERR_IO, "the broker has not answered for %d s",
                       ABANDON_MS_MAX / 1000);
    if (status != WEIR_OK)
        return weir_error_context(err, "ending the transaction of \"%s\"", identity->id);
    weir_log(run->monitor, WEIR_LOG_INFO, "%s has no open transaction under \"%s\"", identity->who,
             identity->id);
    return WEIR_OK;
}

static weir_status abandon(weir_env *env, weir_error *err) {
    weir_arena arena = {0};
    weir_identity own = identity_of(env, &arena);
    weir_status status = own.id ? abandon_id(env, &own, err) : WEIR_OK;
    for (size_t i = 0; status == WEIR_OK && i < env->restored_count; i++) {
        if (strcmp(env->restored[i].name, PART_NAME) != 0) continue;
        saved_writer saved = {0};
        status = read_part(env, &env->restored[i], &arena, &saved, err);
        if (status == WEIR_OK && saved.has_past && saved.identity.id &&
            !same_id(&saved.identity, &own))
            status = abandon_id(env, &saved.identity, err);
    }
    weir_arena_free(&arena);
    return status;
}

const weir_service_class weir_outbox_service_class = {
    .open = open_service,
    .ready = is_settled, /* (2) */
    .prepare = prepare,
    .complete = complete,
    .settled = is_settled,
    .close = close_service,
    .abandon = abandon,
};

weir_outbox *weir_outbox_service_outbox(const weir_outbox_service *service) {
    return service->own.outbox;
}

void weir_outbox_service_add(weir_outbox_service *service, weir_outbox_chunk chunk,
                             uint64_t after_id) {
    weir_outbox_add(service->own.outbox, chunk, after_id);
    weir_outbox_committer_wake(service->own.committer);
    if (weir_outbox_needs_spill(service->own.outbox)) weir_actor_wake(service->spiller.actor);
}

weir_record_limits weir_outbox_service_limits(const weir_outbox_service *service) {
    return weir_outbox_committer_limits(service->own.committer);
}
