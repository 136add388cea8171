/* alignment.c: a group's members form a ring, which no longer changes once tasks run. */
#include "runtime/dataflow/time/alignment.h"

struct weir_alignment_member {
    char *group;
    weir_counter watermark_ms;
    weir_alignment_member *next;
};

typedef WEIR_VEC(weir_alignment_member *) alignment;

static void *alignment_new(weir_run *run) {
    (void)run;
    return weir_calloc(1, sizeof(alignment));
}

static void alignment_free(void *self) {
    alignment *members = self;
    for (size_t i = 0; i < members->count; i++) {
        free(members->items[i]->group);
        free(members->items[i]);
    }
    free(members->items);
    free(members);
}

static const weir_shared_class alignment_class = {alignment_new, alignment_free};

weir_alignment_member *weir_alignment_join(weir_run *run, const char *group, int64_t watermark_ms) {
    alignment *members = weir_run_shared(run, &alignment_class);
    weir_alignment_member *member = weir_malloc(sizeof *member);
    *member = (weir_alignment_member){weir_strdup(group), watermark_ms, member};
    for (size_t i = 0; i < members->count && member->next == member; i++) {
        if (strcmp(members->items[i]->group, group) != 0) continue;
        member->next = members->items[i]->next;
        members->items[i]->next = member;
    }
    WEIR_VEC_PUSH(*members, member);
    return member;
}

void weir_alignment_post(weir_alignment_member *member, int64_t watermark_ms) {
    weir_counter_set(&member->watermark_ms, watermark_ms);
}

int64_t weir_alignment_lowest_ms(const weir_alignment_member *member) {
    int64_t lowest_ms = weir_counter_get(&member->watermark_ms);
    for (const weir_alignment_member *other = member->next; other != member; other = other->next) {
        int64_t posted_ms = weir_counter_get(&other->watermark_ms);
        lowest_ms = WEIR_MIN(lowest_ms, posted_ms);
    }
    return lowest_ms;
}
