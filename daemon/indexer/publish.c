#include "daemon/indexer/publish.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "daemon/base/cleanup.h"
#include "daemon/base/clock.h"
#include "daemon/base/file.h"
#include "daemon/base/log.h"
#include "daemon/cache/build_ids.h"
#include "daemon/cache/evict.h"
#include "daemon/cache/failure.h"
#include "daemon/indexer/child.h"
#include "daemon/indexer/download.h"
#include "daemon/indexer/worker.h"

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

enum {
    /* One more for the debug file, for its dwz file, and for a side file that was being written. */
    BUILDS_MAX = 4,
    COARSEST_TICK_SECONDS = 2,
    TICK_POLL_MICROSECONDS = 500,
    LOCK_SPARE_SECONDS = 5,
    CONDITIONS_SIZE = 160,
};

struct publication {
    const struct indexer_request *request;
    struct folder_path final, temporary;
    bool in_folder; /* false if the index can only be kept in memory */
    bool is_disk_full;
    int fd;
    struct index *index;
    struct indexer_problem problem;
};

/* The clock from which the kernel stamps files. */
static uint64_t file_clock(void)
{
    return clock_microseconds(CLOCK_REALTIME_COARSE) * 1000;
}

/* Whether a write at `time` could have left the file with the stamp that it has. A stamp far in the
 * future comes from another machine's clock, and no wait would help. */
static bool is_in_tick(const struct file_stamp *stamp, uint64_t time)
{
    uint64_t coarsest = COARSEST_TICK_SECONDS * NANOSECONDS_PER_SECOND;
    uint64_t tick = stamp->changed_ns % NANOSECONDS_PER_SECOND ? 1 : coarsest;
    return time < stamp->changed_ns + tick && stamp->changed_ns < file_clock() + coarsest;
}

/* After this, any write to the file changes its stamp. */
static void wait_out_tick(const struct file_stamp *stamp)
{
    while (is_in_tick(stamp, file_clock()))
        usleep(TICK_POLL_MICROSECONDS);
}

static bool side_files_were_settled(struct index *index, uint64_t build_start)
{
    struct index_search search;
    bool settled = true;
    for (size_t i = 0; index_get_search(index, i, &search) > 0; i++) {
        settled &= !is_in_tick(&search.stamp, build_start);
        wait_out_tick(&search.stamp);
    }
    return settled;
}

static bool module_is_unchanged(const struct indexer_request *request)
{
    struct stat status;
    if (fstat(request->build.module_fd, &status) < 0)
        return false;
    struct file_stamp now = file_stamp_of(&status);
    if (!status.st_nlink)
        now.changed_ns = request->stamp.changed_ns; /* removing it changed that */
    return file_stamp_equal(&now, &request->stamp);
}

static void drop_index(struct publication *work)
{
    if (work->index)
        index_close(work->index);
    work->index = NULL;
    cleanup_close(&work->fd);
}

static bool reuse_published(struct publication *work)
{
    const struct indexer_request *request = work->request;
    work->fd = file_open_regular(AT_FDCWD, work->final.text, O_NOFOLLOW);
    if (work->fd < 0 || index_open(work->fd, &work->index) < 0 ||
        !folder_index_is_current(work->index, request->fetched_root) ||
        download_wanted(request, work->index))
        return false;
    /* For an index that lacks a download, this is the time at which it was last asked for. */
    size_t step = 0;
    struct index_search search;
    if (folder_index_wants(work->index, request->fetched_root, &step, &search))
        futimens(work->fd, NULL);
    return true;
}

static bool is_lack_of_room(int error)
{
    return error == -ENOSPC || error == -EDQUOT;
}

static void go_on_in_memory(struct publication *work, int error)
{
    log_error(error, "the index of %s is not kept, as %s cannot be written", work->request->label,
              work->request->cache);
    work->in_folder = false;
    work->is_disk_full = is_lack_of_room(error);
}

static int build_once(struct publication *work)
{
    drop_index(work);
    if (work->in_folder) {
        unlink(work->temporary.text);
        work->fd = open(work->temporary.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        int error =
            work->fd < 0 ? negative_errno() : worker_run(work->request, work->fd, &work->problem);
        if (work->fd >= 0 && !is_lack_of_room(error))
            return error;
        drop_index(work);
        unlink(work->temporary.text);
        go_on_in_memory(work, error);
    }
    work->fd = memfd_create("symd-index", MFD_CLOEXEC);
    if (work->fd < 0)
        return indexer_fail(&work->problem, -ENOMEM, "there is no room for its index");
    return worker_run(work->request, work->fd, &work->problem);
}

static int build(struct publication *work)
{
    wait_out_tick(&work->request->stamp);
    for (int builds = 1;; builds++) {
        uint64_t start = file_clock();
        int error = build_once(work);
        if (error < 0)
            return error;
        if ((error = index_open(work->fd, &work->index)) < 0)
            return indexer_fail(&work->problem, error, "the indexer wrote an unusable index: %s",
                                strerror(-error));
        bool again = !side_files_were_settled(work->index, start);
        if (builds == BUILDS_MAX || !(again || download_wanted(work->request, work->index)))
            return 0;
    }
}

static void store(struct publication *work)
{
    const struct indexer_request *request = work->request;
    struct build_id_link link = {request->key, request->build.with_locals, request->stamp};
    deadline_set(BRIEF_LOCK_SECONDS);
    /* First, so that whoever finds the index also finds that its build-id was reused. */
    build_id_links_add(request->cache, index_info(work->index), &link);
    if (rename(work->temporary.text, work->final.text) < 0)
        go_on_in_memory(work, negative_errno());
    else
        evict_after_adding(request->cache, request->size_limit, work->final.text,
                           file_stamp_at(work->final.text).size);
    deadline_set(0);
}

/* Otherwise old indexes would keep every new one out, on a disk that is smaller than the limit. */
static void make_room_for_next_time(const struct publication *work)
{
    struct stat status;
    if (fstat(work->fd, &status) == 0)
        evict_to_free(work->request->cache, (uint64_t)status.st_size);
}

static uintmax_t inherited_limit(__rlimit_resource_t resource)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

/* A failure under one caller's ulimit must not cost the other callers their names. */
static void describe_limits(const struct indexer_request *request, char text[CONDITIONS_SIZE])
{
    snprintf(text, CONDITIONS_SIZE, "%" PRIu64 " %u %ju %ju %ju %ju", request->memory_limit,
             request->seconds_limit, inherited_limit(RLIMIT_AS), inherited_limit(RLIMIT_DATA),
             inherited_limit(RLIMIT_FSIZE), inherited_limit(RLIMIT_CPU));
}

static enum indexer_outcome publish_locked(struct publication *work)
{
    const struct indexer_request *request = work->request;
    /* In a folder that cannot be written, a published index is one that the caller has refused. */
    if (work->in_folder && reuse_published(work))
        return INDEXER_REUSED;
    char limits[CONDITIONS_SIZE];
    describe_limits(request, limits);
    if (failure_is_on_record(request->cache, &request->key, limits, &work->problem))
        return INDEXER_FAILED;

    int error = build(work);
    if (!module_is_unchanged(request))
        return INDEXER_CHANGED;
    /* A process that cannot fork, or set a filter, says nothing of the module to the others. */
    if (error < 0 && error != -EAGAIN && error != -EPERM)
        failure_record(request->cache, &request->key, limits, work->problem.text);
    if (error < 0)
        return INDEXER_FAILED;
    if (work->in_folder)
        store(work);
    else if (work->is_disk_full)
        make_room_for_next_time(work);
    return INDEXER_BUILT;
}

/* A holder that has been stopped is waited for no longer than it could have taken to build. */
static int lock_key(const struct indexer_request *request)
{
    AUTO_CLOSE int directory = file_make_directory(request->cache);
    deadline_set(request->seconds_limit + LOCK_SPARE_SECONDS);
    int lock = directory < 0 ? directory : folder_lock(request->cache, request->key.text, true);
    deadline_set(0);
    return lock;
}

int publish_index(const struct indexer_request *request, struct indexer_reply *reply)
{
    struct publication work = {
        .request = request,
        .final = folder_path(request->cache, request->key.text, SUFFIX_INDEX),
        .temporary = folder_path(request->cache, request->key.text, SUFFIX_TEMPORARY),
        .in_folder = true,
        .fd = -1,
    };
    int lock = lock_key(request);
    if (lock < 0)
        go_on_in_memory(&work, lock);
    reply->outcome = publish_locked(&work);
    if (lock >= 0)
        unlink(work.temporary.text);
    folder_unlock(request->cache, request->key.text, lock);

    reply->stored = work.in_folder;
    memcpy(reply->problem, work.problem.text, sizeof reply->problem);
    bool has_index = reply->outcome == INDEXER_BUILT || reply->outcome == INDEXER_REUSED;
    int fd = has_index ? take_fd(&work.fd) : -1;
    drop_index(&work);
    return fd;
}
