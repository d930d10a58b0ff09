#include "lib/input/unpacker.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

enum {
    WINDOW_SIZE = 128 * 1024,
    GZIP_HEADER_ONLY = 16, /* zlib takes it as an addition to the window's bits */
};

/* It is told again after each gzip member and zstd frame, so files may be joined with cat. */
enum format {
    FORMAT_UNKNOWN,
    FORMAT_PLAIN,
    FORMAT_GZIP,
    FORMAT_ZSTD,
};

struct unpacker {
    struct input input, *packed;
    enum format format;
    z_stream gzip;
    ZSTD_DStream *zstd;
    const char *damage; /* the library's words, to be logged after the text before it is given */
    bool at_end;
    struct span unread; /* in the window */
    char window[WINDOW_SIZE];
};

/* FORMAT_UNKNOWN only while the bytes could still become a magic number, so a prompt is not held.
 */
static enum format tell_format(struct span start, bool at_end)
{
    static const struct {
        const char *magic;
        enum format format;
    } magics[] = {
        {"\x1f\x8b\x08", FORMAT_GZIP},
        {"\x28\xb5\x2f\xfd", FORMAT_ZSTD},
        {"\x50\x2a\x4d\x18", FORMAT_ZSTD}, /* a skippable frame, as pzstd writes */
        {"\x5e\x2a\x4d\x18", FORMAT_ZSTD}, /* another, with the seekable format's table */
    };
    for (size_t i = 0; i < COUNT_OF(magics); i++) {
        if (span_starts(start, magics[i].magic))
            return magics[i].format;
        if (!at_end && span_size(start) < strlen(magics[i].magic) &&
            memcmp(start.at, magics[i].magic, span_size(start)) == 0)
            return FORMAT_UNKNOWN;
    }
    return FORMAT_PLAIN;
}

/* These two return how many bytes they made. */
static size_t unpack_gzip(struct unpacker *unpacker, char *data, size_t size)
{
    z_stream *stream = &unpacker->gzip;
    stream->next_in = (const Bytef *)unpacker->unread.at;
    stream->avail_in = (uInt)span_size(unpacker->unread);
    stream->next_out = (Bytef *)data;
    stream->avail_out = size < UINT_MAX ? (uInt)size : UINT_MAX;
    int status = stream->state ? Z_OK : inflateInit2(stream, MAX_WBITS + GZIP_HEADER_ONLY);
    status = status == Z_OK ? inflate(stream, Z_NO_FLUSH) : status;
    unpacker->unread.at = (const char *)stream->next_in;
    if (status == Z_STREAM_END && inflateReset(stream) == Z_OK)
        unpacker->format = FORMAT_UNKNOWN;
    else if (status != Z_OK && status != Z_BUF_ERROR)
        unpacker->damage = stream->msg ?: zError(status);
    return (size_t)((char *)stream->next_out - data);
}

static size_t unpack_zstd(struct unpacker *unpacker, char *data, size_t size)
{
    if (!unpacker->zstd && !(unpacker->zstd = ZSTD_createDStream())) {
        unpacker->damage = strerror(ENOMEM);
        return 0;
    }
    ZSTD_inBuffer in = {unpacker->unread.at, span_size(unpacker->unread), 0};
    ZSTD_outBuffer out = {data, size, 0};
    size_t status = ZSTD_decompressStream(unpacker->zstd, &out, &in);
    unpacker->unread.at += in.pos;
    if (ZSTD_isError(status))
        unpacker->damage = ZSTD_getErrorName(status);
    else if (!status)
        unpacker->format = FORMAT_UNKNOWN;
    return out.pos;
}

static ssize_t refill(struct unpacker *unpacker, int timeout)
{
    size_t kept = span_size(unpacker->unread);
    char *end = (char *)memmove(unpacker->window, unpacker->unread.at, kept) + kept;
    ssize_t count = unpacker->packed->read(unpacker->packed, end, WINDOW_SIZE - kept, timeout);
    unpacker->unread = span_between(unpacker->window, end + (count > 0 ? count : 0));
    unpacker->at_end = !count;
    return count;
}

static ssize_t read_plain(struct unpacker *unpacker, char *data, size_t size, int timeout)
{
    return span_is_empty(unpacker->unread) && !unpacker->at_end
               ? unpacker->packed->read(unpacker->packed, data, size, timeout)
               : input_hand_over(&unpacker->unread, data, size);
}

static ssize_t read_unpacked(struct input *input, char *data, size_t size, int timeout)
{
    struct unpacker *unpacker = (struct unpacker *)input;
    while (!unpacker->damage) {
        if (unpacker->format == FORMAT_UNKNOWN)
            unpacker->format = tell_format(unpacker->unread, unpacker->at_end);
        enum format format = unpacker->format;
        if (format == FORMAT_PLAIN)
            return read_plain(unpacker, data, size, timeout);
        const char *before = unpacker->unread.at;
        size_t made = format == FORMAT_GZIP   ? unpack_gzip(unpacker, data, size)
                      : format == FORMAT_ZSTD ? unpack_zstd(unpacker, data, size)
                                              : 0;
        if (made)
            return (ssize_t)made;
        if (unpacker->damage || unpacker->format != format || unpacker->unread.at != before)
            continue;
        ssize_t count = 0;
        if (unpacker->at_end)
            unpacker->damage = "it is cut short";
        else if ((count = refill(unpacker, timeout)) < 0)
            return count;
    }
    log_message("cannot unpack the rest of %s, which is compressed with %s: %s", input->name,
                unpacker->format == FORMAT_GZIP ? "gzip" : "zstd", unpacker->damage);
    return -EBADMSG;
}

struct input *unpacker_create(struct input *packed)
{
    struct unpacker *unpacker = calloc(1, sizeof *unpacker);
    if (!unpacker)
        return NULL;
    unpacker->input = (struct input){packed->name, read_unpacked};
    unpacker->packed = packed;
    unpacker->unread = span_between(unpacker->window, unpacker->window);
    return &unpacker->input;
}

void unpacker_destroy(struct input **input)
{
    struct unpacker *unpacker = (struct unpacker *)*input;
    if (!unpacker)
        return;
    inflateEnd(&unpacker->gzip);
    ZSTD_freeDStream(unpacker->zstd);
    free(unpacker);
}
