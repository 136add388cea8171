/* text.c: shows a user's text safely, and guesses what a misspelt name meant. */
#include "runtime/base/text.h"

#include <ctype.h>
#include <stdio.h>

/* The size of the printable UTF-8 character at `at`, or 0 if none starts there. */
static size_t printable_size(weir_text text, size_t at) {
    const unsigned char *c = (const unsigned char *)text.data + at;
    if (c[0] < 0x80) return c[0] >= 0x20 && c[0] != 0x7f;
    size_t size = c[0] >= 0xf0 ? 4 : c[0] >= 0xe0 ? 3 : 2;
    if (c[0] < 0xc2 || c[0] > 0xf4 || size > text.size - at) return 0;
    uint32_t code = c[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((c[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (c[i] & 0x3fU);
    }
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    return code >= least[size] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? size : 0;
}

char *weir_text_printable(weir_text text, char *out, size_t out_size) {
    WEIR_ASSERT(out_size >= 8);
    size_t used = 0;
    for (size_t i = 0; i < text.size;) {
        if (used + 8 > out_size) {
            memcpy(out + used, "...", 3);
            used += 3;
            break;
        }
        size_t size = printable_size(text, i);
        if (size == 0) {
            used += (size_t)snprintf(out + used, 5, "\\x%02x", (unsigned char)text.data[i++]);
            continue;
        }
        memcpy(out + used, text.data + i, size);
        used += size;
        i += size;
    }
    out[used] = '\0';
    return out;
}

enum { NAME_MAX_BYTES = 96 };

/* Counts insertions, deletions, changes and swaps of neighbours, ignoring letter case. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size) {
    uint8_t cost[NAME_MAX_BYTES + 1][NAME_MAX_BYTES + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            int best = WEIR_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = WEIR_MIN(best, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && strncasecmp(a + i - 1, b + j - 2, 1) == 0 &&
                strncasecmp(a + i - 2, b + j - 1, 1) == 0)
                best = WEIR_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_size][b_size];
}

void weir_suggestion_offer(weir_suggestion *suggestion, const char *candidate) {
    size_t given_size = strlen(suggestion->given), size = strlen(candidate);
    if (given_size > NAME_MAX_BYTES || size > NAME_MAX_BYTES) return;
    size_t distance = edit_distance(suggestion->given, given_size, candidate, size);
    if (distance > (WEIR_MAX(given_size, size) + 1) / 3) return;
    if (suggestion->nearest && distance >= suggestion->distance) return;
    suggestion->nearest = candidate;
    suggestion->distance = distance;
}

weir_status weir_suggestion_hint(const weir_suggestion *suggestion, weir_error *err) {
    if (!suggestion->nearest) return err->status;
    return weir_error_hint(err, "Did you mean \"%s\"?", suggestion->nearest);
}
