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
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/store/folder.h"
#include "lib/store/sync.h"
#include "proto/wire.h"

#define MAGIC "SYMJ\x01"
#define FOLDER_NAME "journal"

enum {
    MAGIC_SIZE = 5,
    STATE_OFFSET = 5,
    ATTEMPTS_OFFSET = 6,
    ENTRY_HEADER_SIZE = 24,
    /* One flipped bit cannot turn another state into the last. */
    STATE_PENDING = 'P',
    STATE_STORED = 'S',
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
    size_t holders; /* its pending entries, and whoever appends to it, reads it or flushes it */
    size_t ending;  /* how many of those journal_complete is about to release */
    bool needs_flush;
    struct journal_segment *next_in_flush;
    char name[SEGMENT_NAME_SIZE];
};

struct journal {
    const char *state_directory;
    int directory;
    struct journal_segment *current;
    LIST_HEAD(, journal_segment) segments;
    bool has_new_names;    /* in the folder, since the last flush began */
    uint64_t known_folder; /* the inode of the folder whose own name is on the disk */
    struct {
        struct journal_segment *segments;
        bool has_new_names;
        uint64_t new_folder; /* the folder's inode, if that is not the known one */
    } flush;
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
    *segment = (struct journal_segment){.fd = take_fd(&fd), .holders = 1, .needs_flush = true};
    journal->has_new_names = true;
    memcpy(segment->name, name, strnlen(name, SEGMENT_NAME_SIZE - 1));
    LIST_INSERT_HEAD(&journal->segments, segment, link);
    *claimed = segment;
    return 0;
}

static int start_segment(struct journal *journal)
{
    retire_current(journal);
    /* The user may have removed the folder since the last segment. */
    AUTO_CLOSE int directory = make_folder(journal->state_directory);
    if (directory < 0)
        return directory;
    /* The descriptor keeps its number, since a flush may be using it. */
    if (dup3(directory, journal->directory, O_CLOEXEC) < 0)
        return negative_errno();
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
    segment->needs_flush = true;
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

void journal_mark_stored(const struct journal_ticket *ticket)
{
    rewrite_byte(ticket, STATE_OFFSET, STATE_STORED);
}

/* Most segments end with their entries, and need no marks. */
void journal_complete(struct journal *journal, const struct journal_ticket *tickets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tickets[i].segment->ending++;
    for (size_t i = 0; i < count; i++) {
        struct journal_segment *segment = tickets[i].segment;
        if (segment->holders > segment->ending--)
            rewrite_byte(&tickets[i], STATE_OFFSET, STATE_DONE);
        release_segment(journal, segment);
    }
}

void journal_begin_flush(struct journal *journal)
{
    struct journal_segment *segment;
    LIST_FOREACH (segment, &journal->segments, link) {
        if (!segment->needs_flush)
            continue;
        segment->needs_flush = false;
        segment->holders++;
        segment->next_in_flush = journal->flush.segments;
        journal->flush.segments = segment;
    }
    journal->flush.has_new_names = journal->has_new_names;
    journal->has_new_names = false;
    struct stat status;
    bool is_new = journal->flush.has_new_names && fstat(journal->directory, &status) == 0 &&
                  status.st_ino != journal->known_folder;
    journal->flush.new_folder = is_new ? status.st_ino : 0;
}

int journal_flush(const struct journal *journal)
{
    for (const struct journal_segment *segment = journal->flush.segments; segment;
         segment = segment->next_in_flush) {
        int error = sync_descriptor(segment->fd);
        if (error < 0)
            return error;
    }
    if (journal->flush.new_folder)
        return sync_folder_and_parents(journal->directory);
    return journal->flush.has_new_names ? sync_descriptor(journal->directory) : 0;
}

void journal_end_flush(struct journal *journal, int error)
{
    if (error == 0 && journal->flush.new_folder)
        journal->known_folder = journal->flush.new_folder;
    /* After a failure the file may have a hole for good, so later entries go into another. */
    if (error < 0)
        retire_current(journal);
    journal->has_new_names |= error < 0;
    for (struct journal_segment *segment; (segment = journal->flush.segments);) {
        journal->flush.segments = segment->next_in_flush;
        segment->needs_flush |= error < 0;
        release_segment(journal, segment);
    }
}

/* Reads the entry at the start of `bytes`. Returns its size, or 0 if it is not whole and right. */
static size_t read_entry(struct bytes bytes, struct journal_entry *entry, bool *pending)
{
    struct cursor cursor = cursor_over(bytes);
    struct bytes magic = cursor_bytes(&cursor, MAGIC_SIZE);
    uint8_t state = cursor_u8(&cursor);
    *pending = state != STATE_DONE;
    entry->was_stored = state == STATE_STORED;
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
    bool is_full = recovery->is_full && recovery->is_full(recovery->context);
    error = is_full ? -EBUSY : file_read_all(segment->fd, SEGMENT_SIZE_MAX, &content);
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

struct count {
    struct store store;
    bool has_server; /* of the segment in hand */
    size_t total;
};

static void count_entry(void *context, const struct journal_entry *entry)
{
    struct count *count = context;
    struct wire_header header;
    char id[REPORT_ID_TEXT_SIZE];
    wire_get_header(entry->message, &header);
    hex_encode(header.id, WIRE_ID_SIZE, id);
    count->total += !entry->was_stored || !(count->has_server || store_measure(&count->store, id));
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
    struct count count = {.store = STORE_CLOSED};
    for (struct dirent *file; files && (file = readdir(files));) {
        AUTO_BUFFER struct buffer content = {0};
        AUTO_CLOSE int fd = file_open_regular(dirfd(files), file->d_name, O_NOFOLLOW);
        if (fd < 0 || file_read_all(fd, SEGMENT_SIZE_MAX, &content) < 0)
            continue;
        if (!count.store.path)
            store_init(&count.store, state_directory, false);
        count.has_server = lseek(fd, 0, SEEK_SET) == 0 && lockf(fd, F_TEST, 0) < 0;
        replay(&(struct journal_segment){0}, buffer_bytes(&content),
               &(struct journal_recovery){count_entry, ignore_damage, &count, NULL});
    }
    store_deinit(&count.store);
    return count.total;
}
