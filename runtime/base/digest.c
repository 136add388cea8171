/* digest.c: MD5 (RFC 1321), SHA-1 and SHA-2 (FIPS 180-4).
 *   (1) All of them pad a message alike, and differ in how a block is mixed into the state. */
#include "runtime/base/digest.h"

/* The fractions of the square roots of the first 16 primes, and of the cube roots of 80. */
static const uint64_t square_roots[16] = {
    0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179,
    0xcbbb9d5dc1059ed8, 0x629a292a367cd507, 0x9159015a3070dd17, 0x152fecd8f70e5939,
    0x67332667ffc00b31, 0x8eb44a8768581511, 0xdb0c2e0d64f98fa7, 0x47b5481dbefa4fa4};
static const uint64_t cube_roots[80] = {
    0x428a2f98d728ae22, 0x7137449123ef65cd, 0xb5c0fbcfec4d3b2f, 0xe9b5dba58189dbbc,
    0x3956c25bf348b538, 0x59f111f1b605d019, 0x923f82a4af194f9b, 0xab1c5ed5da6d8118,
    0xd807aa98a3030242, 0x12835b0145706fbe, 0x243185be4ee4b28c, 0x550c7dc3d5ffb4e2,
    0x72be5d74f27b896f, 0x80deb1fe3b1696b1, 0x9bdc06a725c71235, 0xc19bf174cf692694,
    0xe49b69c19ef14ad2, 0xefbe4786384f25e3, 0x0fc19dc68b8cd5b5, 0x240ca1cc77ac9c65,
    0x2de92c6f592b0275, 0x4a7484aa6ea6e483, 0x5cb0a9dcbd41fbd4, 0x76f988da831153b5,
    0x983e5152ee66dfab, 0xa831c66d2db43210, 0xb00327c898fb213f, 0xbf597fc7beef0ee4,
    0xc6e00bf33da88fc2, 0xd5a79147930aa725, 0x06ca6351e003826f, 0x142929670a0e6e70,
    0x27b70a8546d22ffc, 0x2e1b21385c26c926, 0x4d2c6dfc5ac42aed, 0x53380d139d95b3df,
    0x650a73548baf63de, 0x766a0abb3c77b2a8, 0x81c2c92e47edaee6, 0x92722c851482353b,
    0xa2bfe8a14cf10364, 0xa81a664bbc423001, 0xc24b8b70d0f89791, 0xc76c51a30654be30,
    0xd192e819d6ef5218, 0xd69906245565a910, 0xf40e35855771202a, 0x106aa07032bbd1b8,
    0x19a4c116b8d2d0c8, 0x1e376c085141ab53, 0x2748774cdf8eeb99, 0x34b0bcb5e19b48a8,
    0x391c0cb3c5c95a63, 0x4ed8aa4ae3418acb, 0x5b9cca4f7763e373, 0x682e6ff3d6b2b8a3,
    0x748f82ee5defb2fc, 0x78a5636f43172f60, 0x84c87814a1f0ab72, 0x8cc702081a6439ec,
    0x90befffa23631e28, 0xa4506cebde82bde9, 0xbef9a3f7b2c67915, 0xc67178f2e372532b,
    0xca273eceea26619c, 0xd186b8c721c0c207, 0xeada7dd6cde0eb1e, 0xf57d4f7fee6ed178,
    0x06f067aa72176fba, 0x0a637dc5a2c898a6, 0x113f9804bef90dae, 0x1b710b35131c471b,
    0x28db77f523047d84, 0x32caab7b40c72493, 0x3c9ebe0a15c9bebc, 0x431d67c49c100d4c,
    0x4cc5d4becb3e42b6, 0x597f299cfc657e2a, 0x5fcb6fab3ad6faec, 0x6c44198c4a475817};

/* 2^32 * |sin(i + 1)| */
static const uint32_t sines[64] = {
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};

typedef union {
    uint32_t narrow[8];
    uint64_t wide[8];
} digest_state;

static uint32_t rotate_left(uint32_t x, int n) { return x << n | x >> (32 - n); }

static uint64_t load_big_endian(const uint8_t *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return __builtin_bswap64(word) >> (64 - 8 * size);
}

static void mix_md5(digest_state *state, const uint8_t *block) {
    static const int shifts[4][4] = {
        {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    static const int strides[4] = {1, 5, 3, 7}, starts[4] = {0, 1, 5, 0};
    uint32_t *h = state->narrow, a = h[0], b = h[1], c = h[2], d = h[3], words[16];
    memcpy(words, block, sizeof words);
#pragma GCC unroll 64
    for (int i = 0; i < 64; i++) {
        int round = i / 16;
        uint32_t blends[4] = {d ^ (b & (c ^ d)), c ^ (d & (b ^ c)), b ^ c ^ d, c ^ (b | ~d)};
        uint32_t sum =
            a + blends[round] + sines[i] + words[(starts[round] + strides[round] * i) % 16];
        a = d, d = c, c = b;
        b += rotate_left(sum, shifts[round][i % 4]);
    }
    h[0] += a, h[1] += b, h[2] += c, h[3] += d;
}

static void mix_sha1(digest_state *state, const uint8_t *block) {
    static const uint32_t constants[4] = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};
    uint32_t *h = state->narrow, a = h[0], b = h[1], c = h[2], d = h[3], e = h[4], w[80];
    for (size_t i = 0; i < 80; i++) {
        w[i] = i < 16 ? (uint32_t)load_big_endian(block + 4 * i, 4)
                      : rotate_left(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);
        uint32_t blend = i < 20        ? d ^ (b & (c ^ d))
                         : i / 20 == 2 ? (b & c) | (d & (b | c))
                                       : b ^ c ^ d;
        uint32_t sum = rotate_left(a, 5) + blend + e + constants[i / 20] + w[i];
        e = d, d = c, c = rotate_left(b, 30), b = a, a = sum;
    }
    h[0] += a, h[1] += b, h[2] += c, h[3] += d, h[4] += e;
}

/* The two widths of SHA-2 differ only in their words, their rounds and the twelve distances `r`. */
#define ROTATE(x, n) ((x) >> (n) | (x) << (8 * sizeof(x) - (n)))
#define SPREAD(x, r) (ROTATE(x, (r)[0]) ^ ROTATE(x, (r)[1]) ^ (x) >> (r)[2])
#define STIR(x, r) (ROTATE(x, (r)[0]) ^ ROTATE(x, (r)[1]) ^ ROTATE(x, (r)[2]))
#define MIX_SHA2(word, state, rounds)                                                              \
    do {                                                                                           \
        word w[rounds], a = (state)[0], b = (state)[1], c = (state)[2], d = (state)[3];            \
        word e = (state)[4], f = (state)[5], g = (state)[6], h = (state)[7];                       \
        for (size_t i = 0; i < (rounds); i++) {                                                    \
            w[i] = i < 16 ? (word)load_big_endian(block + sizeof a * i, sizeof a)                  \
                          : w[i - 16] + SPREAD(w[i - 15], r) + w[i - 7] + SPREAD(w[i - 2], r + 3); \
            word constant = (word)(cube_roots[i] >> (64 - 8 * sizeof a));                          \
            word first = h + STIR(e, r + 9) + (g ^ (e & (f ^ g))) + constant + w[i];               \
            word second = STIR(a, r + 6) + ((a & b) | (c & (a | b)));                              \
            h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;           \
        }                                                                                          \
        const word mixed[8] = {a, b, c, d, e, f, g, h};                                            \
        for (size_t i = 0; i < 8; i++) (state)[i] += mixed[i];                                     \
    } while (0)

static void mix_sha256(digest_state *state, const uint8_t *block) {
    static const unsigned r[12] = {7, 18, 3, 17, 19, 10, 2, 13, 22, 6, 11, 25};
    MIX_SHA2(uint32_t, state->narrow, 64);
}

static void mix_sha512(digest_state *state, const uint8_t *block) {
    static const unsigned r[12] = {1, 8, 7, 19, 61, 6, 28, 34, 39, 14, 18, 41};
    MIX_SHA2(uint64_t, state->wide, 80);
}

static digest_state first_state(weir_digest_kind kind) {
    digest_state state = {.narrow = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0}};
    for (size_t i = 0; i < 8; i++) {
        if (kind == WEIR_SHA224) state.narrow[i] = (uint32_t)square_roots[8 + i];
        if (kind == WEIR_SHA256) state.narrow[i] = (uint32_t)(square_roots[i] >> 32);
        if (kind >= WEIR_SHA384) state.wide[i] = square_roots[kind == WEIR_SHA384 ? 8 + i : i];
    }
    return state;
}

weir_text weir_digest(weir_digest_kind kind, weir_text message, char out[WEIR_DIGEST_BYTES_MAX]) {
    void (*mix)(digest_state *, const uint8_t *) = kind >= WEIR_SHA384 ? mix_sha512 : mix_sha256;
    if (kind <= WEIR_SHA1) mix = kind == WEIR_MD5 ? mix_md5 : mix_sha1;
    size_t word_bytes = kind >= WEIR_SHA384 ? 8 : 4, block_bytes = 16 * word_bytes;
    size_t rest = message.size % block_bytes, whole = message.size - rest;
    digest_state state = first_state(kind);
    for (size_t at = 0; at < whole; at += block_bytes)
        mix(&state, (const uint8_t *)message.data + at);

    uint8_t tail[256] = {0};
    size_t tail_bytes = rest + 1 + 2 * word_bytes > block_bytes ? 2 * block_bytes : block_bytes;
    uint64_t bits = kind == WEIR_MD5 ? message.size * 8 : __builtin_bswap64(message.size * 8);
    if (rest > 0) memcpy(tail, message.data + whole, rest);
    tail[rest] = 0x80;
    memcpy(tail + tail_bytes - sizeof bits, &bits, sizeof bits);
    for (size_t at = 0; at < tail_bytes; at += block_bytes) mix(&state, tail + at);

    size_t flip = kind == WEIR_MD5 ? 0 : word_bytes - 1; /* Only MD5's words are little-endian. */
    for (size_t i = 0; i < (size_t)kind; i++) out[i] = ((const char *)&state)[i ^ flip];
    return (weir_text){out, kind};
}
