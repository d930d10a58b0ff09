/* A segment is a run of entries:
 *
 *     "SYMJ", u8 version, u8 state, u8 attempts, u8 0, u64 received, u64 checksum, SUBMIT message
 *
 * Only `state` and `attempts` are ever rewritten. The checksum covers the message and the time. */
#include "lib/store/journal.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/queue.h>
#include <sys/uio.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/log.h"
#include "proto/wire.h"

#define MAGIC "SYMJ\x01"
#define FOLDER_NAME "journal"

enum {
    MAGIC_SIZE = 5,
    STATE_OFFSET = 5,
    ATTEMPTS_OFFSET = 6,
    ENTRY_HEADER_SIZE = 24,
    /* One flipped bit cannot turn either into the other. */
    STATE_PENDING = 'P',
    STATE_DONE = 'd',
    SEGMENT_SIZE = 4 * 1024 * 1024,
    SEGMENT_SIZE_MAX = SEGMENT_SIZE + 2 * WIRE_MESSAGE_MAX,
    SEGMENT_NAME_SIZE = 64,
    CREATE_ATTEMPTS = 3,
};

struct journal_segment {
    LIST_ENTRY(journal_segment) link;
    int fd;
    uint64_t size;
    size_t holders; /* its pending entries, and whoever appends to it or reads it */
    char name[SEGMENT_NAME_SIZE];
};

struct journal {
    const char *state_directory;
    int directory;
    struct journal_segment *current;
    LIST_HEAD(, journal_segment) segments;
};

static int make_folder(const char *state_directory)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/" FOLDER_NAME, state_directory);
    return path.failed ? -ENOMEM : file_make_directory(buffer_text(&path));
}

int journal_create(const char *state_directory, struct journal **journal)
{
    AUTO_CLOSE int directory = make_folder(state_directory);
    *journal = directory < 0 ? NULL : calloc(1, sizeof **journal);
    if (!*journal)
        return log_error(directory < 0 ? directory : -ENOMEM, "cannot open the journal in %s",
                         state_directory);
    (*journal)->state_directory = state_directory;
    (*journal)->directory = take_fd(&directory);
    return 0;
}

static void close_segment(struct journal_segment *segment)
{
    LIST_REMOVE(segment, link);
    close(segment->fd);
    free(segment);
}

static void release_segment(struct journal *journal, struct journal_segment *segment)
{
    if (--segment->holders == 0) {
        unlinkat(journal->directory, segment->name, 0);
        close_segment(segment);
    }
}

static void retire_current(struct journal *journal)
{
    if (journal->current)
        release_segment(journal, journal->current);
    journal->current = NULL;
}

void journal_trim(struct journal *journal)
{
    if (journal->current && journal->current->holders == 1)
        retire_current(journal);
}

void journal_destroy(struct journal *journal)
{
    if (!journal)
        return;
    retire_current(journal);
    for (struct journal_segment *segment = LIST_FIRST(&journal->segments), *next; segment;
         segment = next) {
        next = LIST_NEXT(segment, link);
        close_segment(segment);
    }
    close(journal->directory);
    free(journal);
}

/* -EAGAIN if another server has the segment, or has just removed it. Unlike flock's, this lock is
 * not passed to a child, so it ends with the server. It also ends when any of the server's
 * descriptors for the file is closed, so a segment must not be claimed twice. */
static int claim_segment(struct journal *journal, const char *name, int flags,
                         struct journal_segment **claimed)
{
    AUTO_CLOSE int fd = openat(journal->directory, name,
                               flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    struct stat status;
    if (fd < 0 || lockf(fd, F_TLOCK, 0) < 0 || fstat(fd, &status) < 0)
        return negative_errno();
    if (status.st_nlink == 0 || !S_ISREG(status.st_mode))
        return -EAGAIN;
    struct journal_segment *segment = malloc(sizeof *segment);
    if (!segment)
        return -ENOMEM;
    *segment = (struct journal_segment){.fd = take_fd(&fd), .holders = 1};
    memcpy(segment->name, name, strnlen(name, SEGMENT_NAME_SIZE - 1));
    LIST_INSERT_HEAD(&journal->segments, segment, link);
    *claimed = segment;
    return 0;
}

static int start_segment(struct journal *journal)
{
    retire_current(journal);
    /* The user may have removed the folder since the last segment. */
    int directory = make_folder(journal->state_directory);
    if (directory < 0)
        return directory;
    close(journal->directory);
    journal->directory = directory;
    int error = -EAGAIN;
    for (int i = 0; i < CREATE_ATTEMPTS && (error == -EAGAIN || error == -EEXIST); i++) {
        char name[SEGMENT_NAME_SIZE];
        snprintf(name, sizeof name, "%016" PRIx64 "-%d-%d", clock_real(), getpid(), i);
        error = claim_segment(journal, name, O_CREAT | O_EXCL, &journal->current);
    }
    return error;
}

static bool can_append(const struct journal_segment *segment)
{
    struct stat status;
    return segment && segment->size < SEGMENT_SIZE && fstat(segment->fd, &status) == 0 &&
           status.st_nlink > 0;
}

static uint64_t checksum(uint64_t received, struct bytes message)
{
    return hash_bytes(message.data, message.size) ^ received;
}

int journal_append(struct journal *journal, uint64_t received, struct bytes message,
                   struct journal_ticket *ticket)
{
    int error = can_append(journal->current) ? 0 : start_segment(journal);
    if (error < 0)
        return error;
    struct journal_segment *segment = journal->current;

    uint8_t header[ENTRY_HEADER_SIZE];
    struct wire_writer writer = {header, sizeof header, 0};
    wire_put_bytes(&writer, MAGIC, MAGIC_SIZE);
    wire_put_integer(&writer, STATE_PENDING, 3);
    wire_put_integer(&writer, received, 8);
    wire_put_integer(&writer, checksum(received, message), 8);
    struct iovec pieces[] = {{header, sizeof header}, {(void *)message.data, message.size}};
    ssize_t written = pwritev(segment->fd, pieces, COUNT_OF(pieces), (off_t)segment->size);
    if (written != (ssize_t)(sizeof header + message.size)) {
        error = written < 0 ? negative_errno() : -ENOSPC;
        /* The next entry starts a new segment, so that this one's space is freed when it can be. */
        if (ftruncate(segment->fd, (off_t)segment->size) < 0)
            log_error(negative_errno(), "cannot take back a partial journal entry");
        retire_current(journal);
        return error;
    }
    *ticket = (struct journal_ticket){segment, segment->size, (uint32_t)message.size, 0};
    segment->size += (uint64_t)written;
    segment->holders++;
    return 0;
}

int journal_read(const struct journal_ticket *ticket, void *message)
{
    ssize_t got = pread(ticket->segment->fd, message, ticket->size,
                        (off_t)(ticket->offset + ENTRY_HEADER_SIZE));
    return got < 0 ? negative_errno() : (size_t)got == ticket->size ? 0 : -EIO;
}

/* If this fails the entry is only taken up again, and then found to be stored already. */
static void rewrite_byte(const struct journal_ticket *ticket, unsigned offset, uint8_t value)
{
    if (pwrite(ticket->segment->fd, &value, 1, (off_t)(ticket->offset + offset)) < 0)
        log_error(negative_errno(), "cannot update the journal");
}

void journal_set_attempts(const struct journal_ticket *ticket, uint8_t attempts)
{
    rewrite_byte(ticket, ATTEMPTS_OFFSET, attempts);
}

void journal_complete(struct journal *journal, struct journal_ticket *ticket)
{
    if (ticket->segment->holders > 1)
        rewrite_byte(ticket, STATE_OFFSET, STATE_DONE);
    release_segment(journal, ticket->segment);
    ticket->segment = NULL;
}

/* Reads the entry at the start of `bytes`. Returns its size, or 0 if it is not whole and right. */
static size_t read_entry(struct bytes bytes, struct journal_entry *entry, bool *pending)
{
    struct cursor cursor = cursor_over(bytes);
    struct bytes magic = cursor_bytes(&cursor, MAGIC_SIZE);
    *pending = cursor_u8(&cursor) != STATE_DONE;
    entry->ticket.attempts = (uint8_t)cursor_u16(&cursor);
    entry->received = cursor_u64(&cursor);
    uint64_t expected = cursor_u64(&cursor);
    struct wire_header header;
    if (cursor.failed || memcmp(magic.data, MAGIC, MAGIC_SIZE) != 0 ||
        !wire_get_header((struct bytes){cursor.at, cursor_left(&cursor)}, &header))
        return 0;
    entry->message = cursor_bytes(&cursor, (uint64_t)WIRE_HEADER_SIZE + header.size);
    entry->ticket.size = (uint32_t)entry->message.size;
    bool right = !cursor.failed && checksum(entry->received, entry->message) == expected;
    return right ? ENTRY_HEADER_SIZE + entry->message.size : 0;
}

static void replay(struct journal_segment *segment, struct bytes content,
                   const struct journal_recovery *recovery)
{
    for (size_t offset = 0, size; offset < content.size; offset += size) {
        struct bytes rest = {content.data + offset, content.size - offset};
        struct journal_entry entry = {.ticket = {.segment = segment, .offset = offset}};
        bool pending;
        size = read_entry(rest, &entry, &pending);
        if (size && pending) {
            segment->holders++;
            recovery->pending(recovery->context, &entry);
        } else if (!size) {
            const uint8_t *next = memmem(rest.data + 1, rest.size - 1, MAGIC, MAGIC_SIZE);
            size = next ? (size_t)(next - rest.data) : rest.size;
            if (recovery->damaged(recovery->context, (struct bytes){rest.data, size}) < 0)
                segment->holders++;
        }
    }
}

static bool is_claimed(const struct journal *journal, const char *name)
{
    const struct journal_segment *segment = LIST_FIRST(&journal->segments);
    while (segment && strcmp(segment->name, name) != 0)
        segment = LIST_NEXT(segment, link);
    return segment;
}

static int adopt(struct journal *journal, const char *name, const struct journal_recovery *recovery)
{
    if (is_claimed(journal, name))
        return 0;
    struct journal_segment *segment;
    int error = claim_segment(journal, name, 0, &segment);
    if (error < 0)
        return error_is_shortage(error) ? error : 0;
    AUTO_BUFFER struct buffer content = {0};
    error = file_read_all(segment->fd, SEGMENT_SIZE_MAX, &content);
    if (error < 0) {
        close_segment(segment);
        return error;
    }
    replay(segment, buffer_bytes(&content), recovery);
    release_segment(journal, segment);
    return 0;
}

int journal_recover(struct journal *journal, const struct journal_recovery *recovery)
{
    AUTO_DIRECTORY DIR *files = NULL;
    int error = file_list_directory(journal->directory, ".", &files);
    for (struct dirent *file; files && (file = readdir(files));) {
        bool is_segment = file->d_name[0] != '.' && strlen(file->d_name) < SEGMENT_NAME_SIZE;
        int result = is_segment ? adopt(journal, file->d_name, recovery) : 0;
        error = error < 0 ? error : result;
    }
    return error;
}

static void count_entry(void *count, const struct journal_entry *entry)
{
    (void)entry;
    ++*(size_t *)count;
}

static int ignore_damage(void *context, struct bytes bytes)
{
    (void)context, (void)bytes;
    return 0;
}

/* It takes no lock, which would hide the segment from a server that is just starting. */
size_t journal_count_pending(const char *state_directory)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/" FOLDER_NAME, state_directory);
    AUTO_DIRECTORY DIR *files = NULL;
    file_list_directory(AT_FDCWD, buffer_text(&path), &files);
    size_t count = 0;
    for (struct dirent *file; files && (file = readdir(files));) {
        AUTO_BUFFER struct buffer content = {0};
        if (file_load(dirfd(files), file->d_name, SEGMENT_SIZE_MAX, &content) == 0)
            replay(&(struct journal_segment){0}, buffer_bytes(&content),
                   &(struct journal_recovery){count_entry, ignore_damage, &count});
    }
    return count;
}
