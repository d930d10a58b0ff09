#include "daemon/server/recovery.h"

#include <sys/inotify.h>

#include "daemon/server/flusher.h"
#include "daemon/server/pipeline.h"
#include "daemon/server/set_aside.h"
#include "daemon/server/state.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/report/mask.h"
#include "proto/places.h"

enum {
    TOO_LARGE_PER_TURN = 4,
    SPOOL_FILES_PER_TURN = 256,
    SPOOL_BYTES_PER_TURN = 16 << 20,
    PARTIAL_FILE_SECONDS = 3600,
};
static const double retry_seconds = 1;
static const double full_queue_seconds = 0.05;

struct taken_file {
    STAILQ_ENTRY(taken_file) link;
    struct buffer content;
    struct journal_entry entry; /* with no ticket if the file has only to be removed */
    char name[];
};

static void on_pending_entry(void *context, const struct journal_entry *entry)
{
    struct server *server = context;
    server->statistics.recovered++;
    pipeline_adopt(server, entry);
}

static int on_damaged_entry(void *context, struct bytes bytes)
{
    return set_aside_bytes(context, bytes, "a journal entry is cut short or damaged");
}

static bool is_full(void *context)
{
    return pipeline_is_full(context);
}

/* The entry gets a ticket, unless it needs nothing more. */
static int journal_spooled(struct server *server, struct journal_entry *entry)
{
    struct bytes message = entry->message;
    struct wire_header header;
    if (!wire_get_header(message, &header))
        return set_aside_bytes(server, message, "a spool file has no symd header");
    if (header.version > WIRE_VERSION)
        return -EPROTONOSUPPORT;
    if (header.type != WIRE_SUBMIT || header.size != message.size - WIRE_HEADER_SIZE)
        return set_aside_bytes(server, message, "a spool file is not one whole report");
    if (pipeline_knows(server, header.id)) {
        server->statistics.duplicates++;
        return 0;
    }
    int error = journal_append(server->journal, entry->received, message, &entry->ticket);
    if (error < 0)
        return error;
    server->statistics.received++;
    server->statistics.spooled++;
    return 0;
}

/* A spool is read in no order and perhaps days later, so a report keeps the time of its file. */
static uint64_t time_of_spooling(int folder, const char *name)
{
    struct stat status;
    uint64_t now = clock_real();
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return now;
    uint64_t written = file_stamp_of(&status).modified_ns / 1000;
    return written < now ? written : now;
}

static void destroy_taken_file(struct taken_file *file)
{
    buffer_deinit(&file->content);
    free(file);
}

static int take_spool_file(struct server *server, int folder, const char *name)
{
    struct taken_file *file = calloc(1, sizeof *file + strlen(name) + 1);
    if (!file)
        return -ENOMEM;
    memcpy(file->name, name, strlen(name) + 1);
    int error = file_load(folder, name, WIRE_MESSAGE_MAX, &file->content);
    if (error == 0) {
        file->entry.received = time_of_spooling(folder, name);
        file->entry.message = buffer_bytes(&file->content);
        report_mask_message(file->entry.message);
        error = journal_spooled(server, &file->entry);
    }
    if (error < 0) {
        destroy_taken_file(file);
        return error;
    }
    struct recovery *recovery = server->recovery;
    STAILQ_INSERT_TAIL(&recovery->taken.files, file, link);
    recovery->taken.count++;
    recovery->taken.bytes += file->content.size;
    return 0;
}

static bool has_taken_enough(const struct server *server)
{
    const struct recovery *recovery = server->recovery;
    return recovery->taken.count == SPOOL_FILES_PER_TURN ||
           recovery->taken.bytes >= SPOOL_BYTES_PER_TURN ||
           recovery->taken.count + server->pipeline->count >= server->settings.pending_reports ||
           recovery->taken.bytes + server->pending_bytes >= server->settings.pending_bytes;
}

/* A client that was killed while it spooled leaves its partial file. */
static void remove_if_abandoned(int folder, const char *name)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        time(NULL) - status.st_mtime > PARTIAL_FILE_SECONDS)
        unlinkat(folder, name, 0);
}

static bool may_pass(int error)
{
    return error_is_shortage(error) || error == -ENOSPC || error == -EDQUOT;
}

/* Anyone can put a folder in the service's spool, under any name. */
static bool is_private(int folder)
{
    struct stat status;
    return fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Returns a value for `unfinished`. A file that cannot be taken at all, such as one of a later
 * version, stays where it is. */
static int take_spool_files(struct server *server, const char *path, int folder)
{
    AUTO_DIRECTORY DIR *files = NULL;
    int error = file_list_directory(folder, ".", &files);
    if (error < 0)
        return may_pass(error) ? error : 0;
    int too_large = 0, lack_of_room = 0;
    for (struct dirent *file; (file = readdir(files));) {
        if (file_has_suffix(file->d_name, ".partial"))
            remove_if_abandoned(folder, file->d_name);
        if (!file_has_suffix(file->d_name, SPOOL_SUFFIX))
            continue;
        if (server->pipeline->store_error)
            return server->pipeline->store_error;
        if (pipeline_is_full(server))
            return -EBUSY;
        if (has_taken_enough(server))
            return -EAGAIN;
        error = take_spool_file(server, folder, file->d_name);
        if (error < 0 && error != -ENOENT)
            log_error(error, "cannot take in %s/%s", path, file->d_name);
        /* A smaller file may still fit. */
        if ((error == -ENOSPC || error == -EDQUOT) && ++too_large < TOO_LARGE_PER_TURN)
            lack_of_room = error;
        else if (may_pass(error))
            return error;
    }
    return lack_of_room;
}

static int scan_spool(struct server *server, const char *path)
{
    struct recovery *recovery = server->recovery;
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (folder < 0)
        return may_pass(-errno) ? -errno : 0;
    int unfinished = is_private(folder) ? take_spool_files(server, path, folder) : 0;
    if (!recovery->taken.count)
        return unfinished;
    recovery->taken.folder = take_fd(&folder);
    recovery->taken.flush = flusher_request(server);
    return -EAGAIN;
}

/* Returns a value for `unfinished`, and sets `needs_retry` after a shortage. */
static int adopt_journals(struct server *server, bool *needs_retry)
{
    struct journal_recovery handlers = {on_pending_entry, on_damaged_entry, server, is_full};
    uint64_t before = server->statistics.recovered;
    server->is_recovering = true;
    int error = journal_recover(server->journal, &handlers);
    *needs_retry = may_pass(error);
    server->is_recovering = error == -EBUSY || *needs_retry;
    /* A server may have died before it could flush them. */
    if (server->statistics.recovered > before)
        flusher_request(server);
    if (error == -EBUSY)
        return server->pipeline->stalled_count ? -EBUSY : -EAGAIN;
    if (error < 0)
        log_error(error, "cannot read a journal that an earlier server left");
    return 0;
}

static void end_scan(struct server *server, bool needs_retry)
{
    struct recovery *recovery = server->recovery;
    bool is_full = recovery->unfinished == -EBUSY || recovery->unfinished == -EAGAIN;
    ev_timer_stop(server->loop, &recovery->next_scan);
    ev_timer_set(&recovery->next_scan, is_full ? full_queue_seconds : retry_seconds, 0);
    if (!recovery->taken.count && (recovery->unfinished || needs_retry))
        ev_timer_start(server->loop, &recovery->next_scan);
    server_touch(server);
    server->on_progress(server, NULL);
}

void recovery_scan(struct server *server)
{
    struct recovery *recovery = server->recovery;
    /* A scan follows the flush in any case. */
    if (server->stopping || recovery->taken.count)
        return;
    bool needs_retry;
    recovery->unfinished = adopt_journals(server, &needs_retry);
    for (size_t i = 0; i < PATHS_SPOOLS_MAX && server->paths->spools[i] && !recovery->unfinished;
         i++)
        recovery->unfinished = scan_spool(server, server->paths->spools[i]);
    end_scan(server, needs_retry);
}

/* Returns whether all have gone. */
static bool remove_taken_files(const struct recovery *recovery)
{
    bool have_gone = true;
    for (const struct taken_file *file = STAILQ_FIRST(&recovery->taken.files); file;
         file = STAILQ_NEXT(file, link)) {
        if (unlinkat(recovery->taken.folder, file->name, 0) == 0 || errno == ENOENT)
            continue;
        log_error(negative_errno(), "cannot remove %s from the spool", file->name);
        have_gone = false;
    }
    return have_gone;
}

/* The files go before their reports are parsed: only the journal counts the servers that die of
 * one. */
void recovery_flushed(struct server *server, uint64_t flush, int error)
{
    struct recovery *recovery = server->recovery;
    if (!recovery->taken.count || flush < recovery->taken.flush)
        return;
    bool have_gone = error == 0 && remove_taken_files(recovery);
    for (struct taken_file *file; (file = STAILQ_FIRST(&recovery->taken.files));) {
        STAILQ_REMOVE_HEAD(&recovery->taken.files, link);
        if (file->entry.ticket.segment)
            pipeline_adopt(server, &file->entry);
        destroy_taken_file(file);
    }
    close(recovery->taken.folder);
    recovery->taken.count = recovery->taken.bytes = 0;
    if (have_gone && !server->stopping) {
        recovery_scan(server);
    } else {
        recovery->unfinished = server->stopping ? 0 : error;
        end_scan(server, false);
    }
}

static void on_scan_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    recovery_scan(ev_userdata(loop));
}

static void on_notified(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    char discarded[4096];
    while (read(watcher->fd, discarded, sizeof discarded) > 0)
        continue;
    recovery_scan(ev_userdata(loop));
}

void recovery_watch_spools(struct server *server)
{
    struct recovery *recovery = server->recovery;
    recovery->notifications = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (recovery->notifications < 0) {
        log_error(negative_errno(), "cannot watch the spool");
        return;
    }
    for (size_t i = 0; i < PATHS_SPOOLS_MAX && server->paths->spools[i]; i++) {
        const char *path = server->paths->spools[i];
        AUTO_CLOSE int folder = file_make_directory(path);
        if (folder < 0 ||
            inotify_add_watch(recovery->notifications, path, IN_MOVED_TO | IN_DONT_FOLLOW) < 0)
            log_error(folder < 0 ? folder : negative_errno(), "cannot watch the spool %s", path);
    }
    ev_io_init(&recovery->notified, on_notified, recovery->notifications, EV_READ);
    ev_io_start(server->loop, &recovery->notified);
    recovery_scan(server);
}

void recovery_init(struct server *server)
{
    STAILQ_INIT(&server->recovery->taken.files);
    ev_timer_init(&server->recovery->next_scan, on_scan_due, 0, 0);
    recovery_scan(server);
}

void recovery_deinit(struct server *server)
{
    struct recovery *recovery = server->recovery;
    ev_timer_stop(server->loop, &recovery->next_scan);
    ev_io_stop(server->loop, &recovery->notified);
    cleanup_close(&recovery->notifications);
    recovery->unfinished = recovery->taken.count ? -EAGAIN : 0;
}
