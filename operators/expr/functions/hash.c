/* hash.c: digests, and Java's hash codes. */
#include "operators/expr/functions/families.h"
#include "runtime/base/digest.h"
#include "runtime/types/encoding.h"

static void return_digest(weir_call *call, uint32_t row, weir_digest_kind kind) {
    char bytes[WEIR_DIGEST_BYTES_MAX], *out = weir_arena_alloc(call->arena, 2 * (size_t)kind);
    weir_text digest = weir_digest(kind, weir_arg_text(call, 0, row), bytes);
    weir_return_span(call, row, out, weir_hex_encode(out, digest, false));
}

static weir_status bind_digest(weir_binding *b, weir_error *err) {
    if (weir_type_shape(b->type) != WEIR_SHAPE_TEXT) return weir_bind_refuse(b, err);
    int size = b->function->variant;
    b->type = size ? weir_type_sized(b->arena, WEIR_CHAR, 2 * size, 0)
                   : weir_type_sized(b->arena, WEIR_VARCHAR, 2 * WEIR_DIGEST_BYTES_MAX, 0);
    return WEIR_OK;
}

static void digest(weir_call *call, uint32_t row) {
    return_digest(call, row, (weir_digest_kind)weir_call_variant(call));
}

static void sha2(weir_call *call, uint32_t row) {
    int64_t bits = weir_arg_int(call, 1, row);
    if (bits == 224 || bits == 256 || bits == 384 || bits == 512)
        return_digest(call, row, (weir_digest_kind)(bits / 8));
    else
        weir_call_fail(call, row, "SHA2 has 224, 256, 384 or 512 bits, not %d", (int)bits);
}

static void hash_string(weir_call *call, uint32_t row) {
    weir_text s = weir_arg_text(call, 0, row);
    uint32_t hash = 0;
    for (size_t at = 0; at < s.size;) {
        uint32_t c = weir_utf8_next(s, &at);
        if (c > 0xffff) hash = hash * 31 + 0xd800 + ((c - 0x10000) >> 10);
        hash = hash * 31 + (c > 0xffff ? 0xdc00 + (c & 0x3ff) : c);
    }
    call->result.i64[row] = (int32_t)((int32_t)hash < 0 ? -hash : hash);
}

static void hash_integer(weir_call *call, uint32_t row) {
    int64_t n = call->args[0].i64[row];
    call->result.i64[row] = (int32_t)(call->args[0].type->id == WEIR_BIGINT ? n ^ n >> 32 : n);
}

#define DIGEST(name, kind, help)                                                                   \
    {                                                                                              \
        (name), "ANY s", (help), .syntax = name "(STRING or BYTES s)", .bind = bind_digest,        \
                                 .row = digest, .variant = (kind)                                  \
    }

const weir_function weir_hash_functions[] = {
    DIGEST("MD5", WEIR_MD5, "The digest, as 32 hexadecimal digits."),
    DIGEST("SHA1", WEIR_SHA1, "40 digits."),
    DIGEST("SHA224", WEIR_SHA224, "56 digits."),
    DIGEST("SHA256", WEIR_SHA256, "64 digits."),
    DIGEST("SHA384", WEIR_SHA384, "96 digits."),
    DIGEST("SHA512", WEIR_SHA512, "128 digits."),
    {"SHA2", "ANY s, INT bits", "One of the last four.",
     .syntax = "SHA2(STRING or BYTES s, INT bits)", .bind = bind_digest, .row = sha2,
     .flags = WEIR_MAY_FAIL},
    {"HASH_CODE", "STRING s -> INT", "The magnitude of Java's hash code.", .row = hash_string},
    {"HASH_CODE", "INT n -> INT", "Java's hash code.", .row = hash_integer},
    {0},
};
