/* content.c: tells from a file's first bytes how it was saved, and undoes that.
 *
 *   file ▸ stored ─inflate─▶ unpacked ─from UTF-16─▶ ready ▸ the reader */
#include "connectors/file/content.h"

#include <zlib.h>

#include "runtime/types/encoding.h"

#define SAMPLE_BYTES 1024
#define STEP_BYTES (32 << 10)
#define SKIPPED_BYTES_MAX (1 << 20) /* In one call. */
#define ANY_HEADER 32               /* For zlib: gzip's or its own. */
#define GZIP_MAGIC "\x1f\x8b\x08"
#define BYTE_ORDER_MARK 0xfeff

typedef enum { UNKNOWN, AS_IT_IS, UTF_16LE, UTF_16BE } charset;

struct weir_converter {
    bool packed, between_members, ended;
    charset charset;
    z_stream zlib;
    const weir_bytes *whole; /* The file, if it could be read only once. */
    uint64_t file_offset;    /* Of the first byte that has not been taken. */
    uint64_t offset;         /* Of the first that is ready. */
    weir_bytes unpacked, ready;
};

#define MAGIC(bytes)                                                                               \
    { bytes, sizeof(bytes) - 1 }

static const struct {
    size_t offset;
    weir_text magic;
    const char *what, *remedy;
} foreign_files[] = {
    {0, MAGIC(GZIP_MAGIC), "compressed with gzip twice", "Unpack it once with gunzip."},
    {0, MAGIC("\x28\xb5\x2f\xfd"), "compressed with Zstandard", "Unpack it with unzstd."},
    {0, MAGIC("\xfd\x37zXZ\0"), "compressed with xz", "Unpack it with unxz."},
    {4, MAGIC("1AY&SY"), "compressed with bzip2", "Unpack it with bunzip2."},
    {0, MAGIC("\x04\x22\x4d\x18"), "compressed with LZ4", "Unpack it with unlz4."},
    {0, MAGIC("\xff\x06\0\0sNaPpY"), "compressed with Snappy", "Unpack it, or use gzip."},
    {0, MAGIC("PK\x03\x04"), "a zip archive or a workbook", "Unpack it, or save it as CSV."},
    {0, MAGIC("\xd0\xcf\x11\xe0"), "an Excel workbook", "Save it as CSV."},
    {257, MAGIC("ustar\0"), "a tar archive", "Unpack it with tar."},
    {257, MAGIC("ustar  \0"), "a tar archive", "Unpack it with tar."},
    {0, MAGIC("PAR1\x15"), "in Parquet", "Convert it to JSON lines or CSV."},
    {0, MAGIC("Obj\x01"), "an Avro container", "Convert it to JSON lines or CSV."},
    {0, MAGIC("\xff\xfe\0\0"), "in UTF-32", "Convert it with iconv -f UTF-32 -t UTF-8."},
    {0, MAGIC("\0\0\xfe\xff"), "in UTF-32", "Convert it with iconv -f UTF-32 -t UTF-8."},
};

static bool has_magic(weir_text start, size_t offset, weir_text magic) {
    return start.size >= offset + magic.size &&
           memcmp(start.data + offset, magic.data, magic.size) == 0;
}

/* zlib's own header is too short to be told from text, so that takes Flink's name for it. */
static bool is_packed(const char *path, weir_text start) {
    const char *extension = strrchr(path, '.');
    return has_magic(start, 0, weir_text_of(GZIP_MAGIC)) ||
           (start.size > 0 && extension && strcmp(extension, ".deflate") == 0);
}

static uint32_t unit_at(const char *at, charset from) {
    return (uint32_t)(uint8_t)at[from == UTF_16LE] << 8 | (uint8_t)at[from != UTF_16LE];
}

/* Without a mark, it shows in the zeros that go with ASCII. Lines must end that way too, since
 * zeros may also be what parts the fields of a CSV. */
static bool is_utf16(weir_text start, charset from) {
    if (start.size >= 2 && unit_at(start.data, from) == BYTE_ORDER_MARK) return true;
    size_t ascii = 0, swapped = 0, line_feeds = 0;
    for (size_t i = 0; i + 1 < start.size; i += 2) {
        uint32_t unit = unit_at(start.data + i, from);
        ascii += unit > 0 && unit < 0x80;
        swapped += unit > 0 && (unit & 0xff) == 0;
        line_feeds += unit == '\n';
    }
    return 16 * ascii > start.size && ascii > 4 * swapped &&
           (line_feeds > 0 || !memchr(start.data, '\n', start.size));
}

static weir_status find_charset(const weir_content *content, weir_text start, charset *found,
                                weir_error *err) {
    start.size = WEIR_MIN(start.size, SAMPLE_BYTES);
    for (size_t i = 0; i < WEIR_COUNT(foreign_files); i++) {
        if (!has_magic(start, foreign_files[i].offset, foreign_files[i].magic)) continue;
        weir_error_set(err, WEIR_ERR_DATA, "file \"%s\" is %s", content->path,
                       foreign_files[i].what);
        return weir_error_hint(err, "%s", foreign_files[i].remedy);
    }
    *found = !content->is_text           ? AS_IT_IS
             : is_utf16(start, UTF_16LE) ? UTF_16LE
             : is_utf16(start, UTF_16BE) ? UTF_16BE
                                         : AS_IT_IS;
    return WEIR_OK;
}

static weir_status examine(weir_content *content, weir_text start, weir_error *err) {
    bool packed = is_packed(content->path, start);
    charset found = UNKNOWN;
    if (!packed) WEIR_TRY(find_charset(content, start, &found, err));
    content->examined = true;
    if (found == AS_IT_IS) return WEIR_OK;
    weir_converter *self = content->converter = weir_calloc(1, sizeof *self);
    self->packed = packed;
    self->charset = found;
    if (!packed || inflateInit2(&self->zlib, MAX_WBITS + ANY_HEADER) == Z_OK) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_IO, "cannot start to unpack file \"%s\"", content->path);
}

/* Appends the file's next bytes, without taking them. */
static weir_status peek(const weir_content *content, weir_bytes *into, weir_error *err) {
    const weir_converter *self = content->converter;
    if (!self->whole)
        return weir_file_read(content->path, self->file_offset, STEP_BYTES, into, err);
    weir_bytes_append(into, self->whole->data + self->file_offset,
                      WEIR_MIN(self->whole->size - self->file_offset, STEP_BYTES));
    return WEIR_OK;
}

/* A gzip file may be several, end to end. What follows the last is only noted. */
static weir_status inflate_some(weir_content *content, weir_text stored, weir_error *err) {
    weir_converter *self = content->converter;
    self->ended = self->between_members && !has_magic(stored, 0, weir_text_of("\x1f\x8b"));
    for (size_t i = 0; self->ended && i < stored.size; i++)
        content->has_leftovers |= stored.data[i] != '\0'; /* Zeros are only padding. */
    if (self->ended) return WEIR_OK;
    if (self->between_members) inflateReset(&self->zlib);
    z_stream *zlib = &self->zlib;
    zlib->next_in = (Bytef *)stored.data;
    zlib->avail_in = (uInt)stored.size;
    zlib->next_out = (Bytef *)weir_bytes_reserve(&self->unpacked, STEP_BYTES);
    zlib->avail_out = STEP_BYTES;
    int result = inflate(zlib, Z_NO_FLUSH);
    self->file_offset += stored.size - zlib->avail_in;
    self->unpacked.size += STEP_BYTES - zlib->avail_out;
    self->between_members = result == Z_STREAM_END;
    if (result == Z_OK || result == Z_STREAM_END) return WEIR_OK;
    weir_error_set(err, result == Z_MEM_ERROR ? WEIR_ERR_IO : WEIR_ERR_DATA,
                   "file \"%s\" cannot be unpacked: %s", content->path,
                   result == Z_BUF_ERROR ? "it ends too soon"
                   : zlib->msg           ? zlib->msg
                                         : zError(result));
    return weir_error_hint(err, "Copy it again, and move it into place when it is complete.");
}

static weir_status unpack_some(weir_content *content, weir_error *err) {
    weir_converter *self = content->converter;
    weir_bytes stored = {0};
    weir_status status = peek(content, &stored, err);
    if (status == WEIR_OK && self->packed) {
        status = inflate_some(content, weir_bytes_text(&stored), err);
    } else if (status == WEIR_OK) {
        weir_bytes_append(&self->unpacked, stored.data, stored.size);
        self->file_offset += stored.size;
        self->ended = stored.size == 0;
    }
    weir_bytes_free(&stored);
    return status;
}

static void drop_front(weir_bytes *bytes, size_t size) {
    if (size > 0) memmove(bytes->data, bytes->data + size, bytes->size -= size);
}

/* Returns how many bytes it took: a character whose end is yet to come is left. */
static size_t from_utf16(weir_converter *self, weir_text text) {
    char *out = weir_bytes_reserve(&self->ready, 2 * text.size + 4);
    size_t at = 0;
    bool at_start = self->offset == 0 && self->ready.size == 0;
    if (at_start && text.size >= 2 && unit_at(text.data, self->charset) == BYTE_ORDER_MARK) at = 2;
    for (; text.size - at >= (self->ended ? 2 : 4); at += 2) {
        uint32_t code = unit_at(text.data + at, self->charset);
        uint32_t low = text.size - at >= 4 ? unit_at(text.data + at + 2, self->charset) : 0;
        if (code >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
            at += 2;
        }
        if (code >= 0xd800 && code <= 0xdfff)
            *out++ = '\xff'; /* (3) */
        else
            out = weir_utf8_put(out, code);
    }
    if (self->ended && at < text.size) *out++ = '\xff';
    self->ready.size = (size_t)(out - self->ready.data);
    return self->ended ? text.size : at;
}

static weir_status convert_some(weir_content *content, weir_error *err) {
    weir_converter *self = content->converter;
    WEIR_TRY(unpack_some(content, err));
    weir_text text = weir_bytes_text(&self->unpacked);
    if (self->charset == UNKNOWN && text.size < SAMPLE_BYTES && !self->ended) return WEIR_OK;
    if (self->charset == UNKNOWN) WEIR_TRY(find_charset(content, text, &self->charset, err));
    if (self->charset == AS_IT_IS) weir_bytes_append(&self->ready, text.data, text.size);
    drop_front(&self->unpacked, self->charset == AS_IT_IS ? text.size : from_utf16(self, text));
    return WEIR_OK;
}

static void pass(weir_converter *self, size_t size) {
    drop_front(&self->ready, size);
    self->offset += size;
}

static weir_status read_converted(weir_content *content, uint64_t offset, size_t size,
                                  weir_bytes *into, weir_error *err) {
    weir_converter *self = content->converter;
    WEIR_ASSERT(offset >= self->offset);
    for (uint64_t first = self->offset;;) {
        pass(self, (size_t)WEIR_MIN(offset - self->offset, self->ready.size));
        if (self->ended || self->ready.size >= size) break;
        if (self->offset < offset && self->offset - first > SKIPPED_BYTES_MAX) return WEIR_AGAIN;
        WEIR_TRY(convert_some(content, err));
    }
    size = WEIR_MIN(size, self->ready.size);
    weir_bytes_append(into, self->ready.data, size);
    pass(self, size);
    return WEIR_OK;
}

weir_status weir_content_read(weir_content *content, uint64_t offset, size_t size, weir_bytes *into,
                              weir_error *err) {
    if (!content->examined) {
        weir_bytes start = {0};
        weir_status status = weir_file_read(content->path, 0, SAMPLE_BYTES, &start, err);
        if (status == WEIR_OK) status = examine(content, weir_bytes_text(&start), err);
        weir_bytes_free(&start);
        WEIR_TRY(status);
    }
    return content->converter ? read_converted(content, offset, size, into, err)
                              : weir_file_read(content->path, offset, size, into, err);
}

static void shrink(weir_bytes *bytes, weir_text front) {
    weir_bytes smaller = {0};
    weir_bytes_append(&smaller, front.data, front.size);
    weir_bytes_append(&smaller, bytes->data, bytes->size);
    weir_bytes_free(bytes);
    *bytes = smaller;
}

void weir_content_put_back(weir_content *content, weir_text tail) {
    weir_converter *self = content->converter;
    if (!self) return;
    self->offset -= tail.size;
    shrink(&self->ready, tail); /* (2) */
    shrink(&self->unpacked, (weir_text){0});
}

uint64_t weir_content_stored_bytes(const weir_content *content, uint64_t offset) {
    return content->converter ? content->converter->file_offset : offset;
}

void weir_content_close(weir_content *content) {
    weir_converter *self = content->converter;
    content->examined = false;
    content->converter = NULL;
    if (!self) return;
    if (self->packed) inflateEnd(&self->zlib);
    weir_bytes_free(&self->unpacked);
    weir_bytes_free(&self->ready);
    free(self);
}

weir_status weir_content_load(const char *path, size_t size, weir_bytes *into, weir_error *err) {
    weir_content content = {.path = path, .is_text = true};
    weir_bytes whole = {0};
    /* UTF-16 takes up to twice the room, and has a mark. */
    weir_status status = weir_file_read(path, 0, 2 * size + 2, &whole, err);
    if (status == WEIR_OK) status = examine(&content, weir_bytes_text(&whole), err);
    if (status == WEIR_OK && content.converter) {
        content.converter->whole = &whole;
        status = read_converted(&content, 0, size, into, err);
    } else if (status == WEIR_OK) {
        weir_bytes_append(into, whole.data, WEIR_MIN(whole.size, size));
    }
    weir_content_close(&content);
    weir_bytes_free(&whole);
    return status;
}
