/* nexmark.c: fills topics with the bids and auctions of the Nexmark model, as JSON.
 * The stream repeats a cycle of one person, three auctions and 46 bids.
 *   (1) An event depends only on the seed and its number, so a topic can be filled by itself.
 *   (2) Events are dealt to the partitions in turn, so each partition is in event-time order. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tool.h"

enum {
    CYCLE_AUCTIONS = 3,
    CYCLE_BIDS = 46,
    CYCLE_EVENTS = 1 + CYCLE_AUCTIONS + CYCLE_BIDS,
    EVENTS_PER_MS = 100,
    FIRST_ID = 1000,
    HOT_SPAN = 100,        /* The hot id moves on after this many. */
    RECENT_AUCTIONS = 100, /* Other picks are among the recent ids, */
    RECENT_PEOPLE = 1000,
    FUTURE_IDS = 10, /* or a few that are not made yet. */
    NUMBERED_CHANNELS = 10000,
    EVENT_BYTES_MAX = 1024,
};
#define START_S 1767225600 /* 2026-01-01 00:00:00 UTC */

typedef struct {
    uint64_t random;
    char *at; /* Where the text goes on. */
} event;

static uint64_t below(uint64_t *random, uint64_t bound) {
    *random += 0x9e3779b97f4a7c15u;
    return mix(*random) % bound;
}

static void put(event *e, const char *text) { e->at = mempcpy(e->at, text, strlen(text)); }

static void put_number(event *e, uint64_t value, int digit_count_min) {
    char digits[20];
    int count = 0;
    for (; value > 0 || count < digit_count_min; value /= 10)
        digits[count++] = (char)('0' + value % 10);
    while (count > 0) *e->at++ = digits[--count];
}

static void put_field(event *e, const char *prefix, uint64_t value) {
    put(e, prefix);
    put_number(e, value, 1);
}

static void put_letters(event *e, uint64_t *random, uint64_t count_min, uint64_t count_max) {
    for (uint64_t n = count_min + below(random, count_max - count_min + 1); n > 0; n--)
        *e->at++ = (char)('a' + below(random, 26));
}

static void put_time(event *e, uint64_t elapsed_ms) {
    time_t time_s = START_S + (time_t)(elapsed_ms / 1000);
    struct tm parts;
    e->at += strftime(e->at, 32, "%Y-%m-%d %H:%M:%S.", gmtime_r(&time_s, &parts));
    put_number(e, elapsed_ms % 1000, 3);
}

/* Log-uniform, from 100 to 100,000,000. */
static uint64_t price(event *e) {
    return (uint64_t)llround(100 * pow(10, 6e-9 * (double)below(&e->random, 1000000000)));
}

static uint64_t pick_id(event *e, uint64_t made_count, uint64_t recent_max, uint64_t hot_quarters) {
    if (below(&e->random, 4) < hot_quarters)
        return FIRST_ID + (made_count - 1) / HOT_SPAN * HOT_SPAN;
    uint64_t recent = made_count < recent_max ? made_count : recent_max;
    return FIRST_ID + made_count - recent + below(&e->random, recent + FUTURE_IDS);
}

/* Half of the bids come through four named channels. A channel always has the same URL. */
static void put_channel_and_url(event *e) {
    static const char *const named[] = {"Google", "Facebook", "Baidu", "Apple"};
    bool numbered = below(&e->random, 2);
    uint64_t channel = below(&e->random, numbered ? NUMBERED_CHANNELS : 4);
    uint64_t url_random = mix(2 * channel + numbered);
    put(e, ",\"channel\":\"");
    if (numbered)
        put_field(e, "channel-", channel);
    else
        put(e, named[channel]);
    put(e, "\",\"url\":\"https://www.example.com/");
    for (int i = 0; i < 3; i++) {
        put_letters(e, &url_random, 3, 5);
        put(e, "/");
    }
    put(e, "item.htm?query=1");
    if (numbered && below(&url_random, 10) > 0)
        put_field(e, "&channel_id=", below(&url_random, INT32_MAX));
    put(e, "\"");
}

static void put_bid(event *e, uint64_t index, uint64_t seed) {
    uint64_t cycle = index / CYCLE_BIDS;
    uint64_t number = cycle * CYCLE_EVENTS + 1 + CYCLE_AUCTIONS + index % CYCLE_BIDS;
    e->random = mix(mix(seed) + number);
    put_field(e, "{\"auction\":", pick_id(e, (cycle + 1) * CYCLE_AUCTIONS, RECENT_AUCTIONS, 2));
    put_field(e, ",\"bidder\":", pick_id(e, cycle + 1, RECENT_PEOPLE, 3));
    put_field(e, ",\"price\":", price(e));
    put_channel_and_url(e);
    put(e, ",\"dateTime\":\"");
    put_time(e, number / EVENTS_PER_MS);
    put(e, "\",\"extra\":\"");
    put_letters(e, &e->random, 54, 82);
    put(e, "\"}");
}

static void put_auction(event *e, uint64_t index, uint64_t seed) {
    const uint64_t turnover_ms = RECENT_AUCTIONS * CYCLE_EVENTS / CYCLE_AUCTIONS / EVENTS_PER_MS;
    uint64_t cycle = index / CYCLE_AUCTIONS;
    uint64_t number = cycle * CYCLE_EVENTS + 1 + index % CYCLE_AUCTIONS;
    e->random = mix(mix(seed) + number);
    uint64_t initial_bid = price(e);
    put_field(e, "{\"id\":", FIRST_ID + index);
    put(e, ",\"itemName\":\"");
    put_letters(e, &e->random, 3, 19);
    put(e, "\",\"description\":\"");
    put_letters(e, &e->random, 3, 99);
    put_field(e, "\",\"initialBid\":", initial_bid);
    put_field(e, ",\"reserve\":", initial_bid + price(e));
    put(e, ",\"dateTime\":\"");
    put_time(e, number / EVENTS_PER_MS);
    put(e, "\",\"expires\":\"");
    put_time(e, number / EVENTS_PER_MS + 1 + below(&e->random, 2 * turnover_ms));
    put_field(e, "\",\"seller\":", pick_id(e, cycle + 1, RECENT_PEOPLE, 3));
    put_field(e, ",\"category\":", 10 + below(&e->random, 5));
    put(e, ",\"extra\":\"");
    put_letters(e, &e->random, 312, 468);
    put(e, "\"}");
}

static void fill(const char *address, const char *topic, uint64_t count, uint64_t seed,
                 void (*put_event)(event *, uint64_t index, uint64_t seed)) {
    topic_writer writer = writer_open(address, topic, false);
    uint64_t stride = (uint64_t)writer.partition_count, total_bytes = 0;
    char *text = malloc(BATCH_RECORDS * EVENT_BYTES_MAX);
    if (!text) fail("out of memory");
    for (uint64_t first = 0; first < count; first += stride * BATCH_RECORDS) {
        for (uint64_t partition = 0; partition < stride; partition++) {
            rd_kafka_message_t records[BATCH_RECORDS];
            event e = {.at = text};
            size_t n = 0;
            for (uint64_t i = first + partition; i < count && n < BATCH_RECORDS; i += stride) {
                char *start = e.at;
                put_event(&e, i, seed);
                records[n++] =
                    (rd_kafka_message_t){.payload = start, .len = (size_t)(e.at - start)};
            }
            writer_send(&writer, (int32_t)partition, records, n);
            total_bytes += (uint64_t)(e.at - text);
        }
    }
    free(text);
    writer_close(&writer);
    printf("{\"rows\":%" PRIu64 ",\"bytes\":%" PRIu64 "}\n", count, total_bytes);
}

void generate_bids(const char *address, const char *topic, uint64_t bid_count, uint64_t seed) {
    fill(address, topic, bid_count, seed, put_bid);
}

/* The auctions that come before the last of that many bids. */
void generate_auctions(const char *address, const char *topic, uint64_t bid_count, uint64_t seed) {
    uint64_t cycle_count = (bid_count + CYCLE_BIDS - 1) / CYCLE_BIDS;
    fill(address, topic, cycle_count * CYCLE_AUCTIONS, seed, put_auction);
}
