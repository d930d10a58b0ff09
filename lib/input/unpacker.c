/* Compressed input. */

#include <archive.h>
#include <ctype.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/input/input.h"

enum {
    WINDOW_SIZE = 128 * 1024,
    PROMPT_MILLISECONDS = 50,
    STALL_MILLISECONDS = 2000,
};

struct unpacker {
    struct input input;
    struct archive *archive; /* NULL until the first read */
    bool is_plain, warned_of_stall;
    bool at_end;       /* of the packed input */
    int error;         /* logged */
    struct span ready; /* what has not been given yet */
    uint64_t taken;    /* from the packed input */
    size_t used;       /* of the window, which starts over when it is full */
    char window[WINDOW_SIZE];
};

/* libarchive wants 14 bytes to tell the format, and a first line or a prompt can be shorter. So
 * text that is followed by a pause counts as all that there is to see. */
static ssize_t read_start(struct unpacker *unpacker, char *room, size_t size)
{
    bool is_text = unpacker->used && isprint((unsigned char)room[-1]);
    is_text |= memchr(unpacker->window, '\n', unpacker->used) != NULL;
    int timeout = is_text ? PROMPT_MILLISECONDS : INPUT_NO_TIMEOUT;
    return unpacker->input.source->read(unpacker->input.source, room, size, timeout);
}

static ssize_t read_rest(struct unpacker *unpacker, char *room, size_t size)
{
    struct input *packed = unpacker->input.source;
    ssize_t count = packed->read(packed, room, size, STALL_MILLISECONDS);
    if (count != -ETIME)
        return count;
    if (!unpacker->warned_of_stall)
        log_message("%s is compressed, so its last lines wait until more has come; to follow a "
                    "log line by line, send it as text",
                    packed->name);
    unpacker->warned_of_stall = true;
    return packed->read(packed, room, size, INPUT_NO_TIMEOUT);
}

static la_ssize_t read_packed(struct archive *archive, void *context, const void **data)
{
    struct unpacker *unpacker = context;
    unpacker->used %= WINDOW_SIZE;
    char *room = unpacker->window + unpacker->used;
    size_t size = WINDOW_SIZE - unpacker->used;
    bool is_compressed = archive_filter_count(archive) > 1;
    ssize_t count = (is_compressed ? read_rest : read_start)(unpacker, room, size);
    if (count == -ETIME)
        return 0;
    if (count < 0) {
        unpacker->error = (int)count;
        return ARCHIVE_FATAL;
    }
    unpacker->at_end = !count;
    unpacker->used += (size_t)count;
    unpacker->taken += (uint64_t)count;
    *data = room;
    return count;
}

static void fail(struct unpacker *unpacker, const char *cause)
{
    if (unpacker->error)
        return;
    log_message("cannot unpack the rest of %s: %s; to save what is left of it, unpack it with "
                "zcat, zstdcat or the like",
                unpacker->input.name, cause ? cause : "it is damaged or cut short");
    unpacker->error = -EBADMSG;
}

static void open_archive(struct unpacker *unpacker)
{
    struct archive *archive = unpacker->archive = archive_read_new();
    if (!archive) {
        unpacker->error = log_error(-ENOMEM, "cannot read %s", unpacker->input.name);
        return;
    }
    /* They are named one by one, since libarchive starts other programs for some of the rest. */
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    struct archive_entry *entry;
    if (archive_read_open(archive, unpacker, NULL, read_packed, NULL) != ARCHIVE_OK ||
        archive_read_next_header(archive, &entry) < ARCHIVE_OK) {
        fail(unpacker, archive_error_string(archive));
        return;
    }
    /* libarchive cannot wait with a timeout, so what it need not unpack goes past it. */
    unpacker->is_plain = archive_filter_count(archive) == 1 && unpacker->taken == unpacker->used;
    if (unpacker->is_plain)
        unpacker->ready = span_between(unpacker->window, unpacker->window + unpacker->used);
}

static ssize_t read_unpacked(struct input *input, char *data, size_t size, int timeout)
{
    struct unpacker *unpacker = (struct unpacker *)input;
    if (!unpacker->archive)
        open_archive(unpacker);
    if (unpacker->error)
        return unpacker->error;
    if (!span_is_empty(unpacker->ready))
        return input_hand_over(&unpacker->ready, data, size);
    if (unpacker->is_plain)
        return unpacker->at_end ? 0 : input->source->read(input->source, data, size, timeout);

    struct archive *archive = unpacker->archive;
    const void *block;
    size_t block_size;
    la_int64_t offset;
    int status = archive_format(archive) == ARCHIVE_FORMAT_EMPTY
                     ? ARCHIVE_EOF
                     : archive_read_data_block(archive, &block, &block_size, &offset);
    if (status == ARCHIVE_OK) {
        unpacker->ready = span_over((struct bytes){block, block_size});
        return input_hand_over(&unpacker->ready, data, size);
    }
    if (status != ARCHIVE_EOF)
        fail(unpacker, archive_error_string(archive));
    else if ((uint64_t)archive_filter_bytes(archive, -1) < unpacker->taken)
        fail(unpacker, "data in another form follows the compressed part");
    return unpacker->error;
}

static void deinit(struct input *input)
{
    archive_read_free(((struct unpacker *)input)->archive);
}

int input_unpack(struct input **input)
{
    return input_add_reader(input, sizeof(struct unpacker),
                            (struct input){.read = read_unpacked, .deinit = deinit});
}
