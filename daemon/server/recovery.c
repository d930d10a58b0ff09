#include "daemon/server/recovery.h"

#include <sys/inotify.h>

#include "daemon/server/pipeline.h"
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
    PARTIAL_FILE_SECONDS = 3600,
};
static const double retry_seconds = 1;
static const double full_queue_seconds = 0.05;

static void on_pending_entry(void *context, const struct journal_entry *entry)
{
    struct server *server = context;
    server->statistics.recovered++;
    pipeline_adopt(server, entry);
}

static int on_damaged_entry(void *context, struct bytes bytes)
{
    return pipeline_set_aside(context, bytes, "a journal entry is cut short or damaged");
}

/* Returns 1 if the entry is now in the journal, and 0 if it needs nothing more. */
static int journal_spooled(struct server *server, struct journal_entry *entry)
{
    struct bytes message = entry->message;
    struct wire_header header;
    if (!wire_get_header(message, &header))
        return pipeline_set_aside(server, message, "a spool file has no symd header");
    if (header.version > WIRE_VERSION)
        return -EPROTONOSUPPORT;
    if (header.type != WIRE_SUBMIT || header.size != message.size - WIRE_HEADER_SIZE)
        return pipeline_set_aside(server, message, "a spool file is not one whole report");
    if (pipeline_knows(server, header.id)) {
        server->statistics.duplicates++;
        return 0;
    }
    int error = journal_append(server->journal, entry->received, message, &entry->ticket);
    if (error < 0)
        return error;
    server->statistics.received++;
    server->statistics.spooled++;
    return 1;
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

/* The file goes before its report is parsed: only the journal counts the servers that die of it. */
static int take_spool_file(struct server *server, int folder, const char *name)
{
    AUTO_BUFFER struct buffer content = {0};
    int error = file_load(folder, name, WIRE_MESSAGE_MAX, &content);
    struct journal_entry entry = {.received = time_of_spooling(folder, name),
                                  .message = buffer_bytes(&content)};
    report_mask_message(entry.message);
    int journaled = error < 0 ? error : journal_spooled(server, &entry);
    if (journaled < 0)
        return journaled;
    error = unlinkat(folder, name, 0) < 0 ? negative_errno() : 0;
    if (journaled)
        pipeline_adopt(server, &entry);
    return error;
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
static int scan_spool(struct server *server, const char *path)
{
    AUTO_DIRECTORY DIR *files = NULL;
    int error = file_list_directory(AT_FDCWD, path, &files);
    int folder = error < 0 ? error : dirfd(files);
    if (folder < 0 || !is_private(folder))
        return may_pass(error) ? error : 0;
    int taken = 0, too_large = 0, lack_of_room = 0;
    for (struct dirent *file; (file = readdir(files));) {
        if (file_has_suffix(file->d_name, ".partial"))
            remove_if_abandoned(folder, file->d_name);
        if (!file_has_suffix(file->d_name, SPOOL_SUFFIX))
            continue;
        if (server->pipeline->store_error)
            return server->pipeline->store_error;
        if (pipeline_is_full(server))
            return -EBUSY;
        if (taken == SPOOL_FILES_PER_TURN)
            return -EAGAIN;
        error = take_spool_file(server, folder, file->d_name);
        if (error < 0 && error != -ENOENT)
            log_error(error, "cannot take in %s/%s", path, file->d_name);
        /* A smaller file may still fit. */
        if ((error == -ENOSPC || error == -EDQUOT) && ++too_large < TOO_LARGE_PER_TURN)
            lack_of_room = error;
        else if (may_pass(error))
            return error;
        taken += error == 0;
    }
    return lack_of_room;
}

void recovery_scan(struct server *server)
{
    struct recovery *recovery = server->recovery;
    if (server->stopping)
        return;
    struct journal_recovery handlers = {on_pending_entry, on_damaged_entry, server};
    int error = journal_recover(server->journal, &handlers);
    if (error < 0)
        log_error(error, "cannot read a journal that an earlier server left");
    recovery->unfinished = 0;
    for (size_t i = 0; i < PATHS_SPOOLS_MAX && server->paths->spools[i] && !recovery->unfinished;
         i++)
        recovery->unfinished = scan_spool(server, server->paths->spools[i]);
    double delay = recovery->unfinished == -EAGAIN  ? 0
                   : recovery->unfinished == -EBUSY ? full_queue_seconds
                                                    : retry_seconds;
    ev_timer_stop(server->loop, &recovery->next_scan);
    ev_timer_set(&recovery->next_scan, delay, 0);
    if (recovery->unfinished || may_pass(error))
        ev_timer_start(server->loop, &recovery->next_scan);
    server_touch(server);
    server->on_progress(server, NULL);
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
    ev_timer_init(&server->recovery->next_scan, on_scan_due, 0, 0);
    recovery_scan(server);
}

void recovery_deinit(struct server *server)
{
    struct recovery *recovery = server->recovery;
    ev_timer_stop(server->loop, &recovery->next_scan);
    ev_io_stop(server->loop, &recovery->notified);
    cleanup_close(&recovery->notifications);
    recovery->unfinished = 0;
}
