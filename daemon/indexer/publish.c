#include "daemon/indexer/publish.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "daemon/indexer/build_lock.h"
#include "daemon/indexer/child.h"
#include "daemon/indexer/download.h"
#include "daemon/indexer/settle.h"
#include "daemon/indexer/worker.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/cache/build_ids.h"
#include "lib/cache/evict.h"
#include "lib/cache/failure.h"
#include "lib/index/parts.h"

enum {
    /* One more for the debug file, for its dwz file, and for a side file that was being written. */
    BUILDS_MAX = 4,
    CONDITIONS_SIZE = 160,
};

/* A file of indexes, open and mapped. */
struct index_file {
    int fd;
    struct parts parts;
};

struct publication {
    const struct indexer_settings *settings;
    const struct indexer_request *request;
    int module_fd;
    struct folder_path path;
    int folder_error; /* why the folder cannot be written, or 0 */
    struct index_file published, built;
    struct indexer_problem problem;
};

static void close_file(struct index_file *file)
{
    parts_deinit(&file->parts);
    cleanup_close(&file->fd);
}

static int load_file(struct index_file *file)
{
    struct stat status;
    return fstat(file->fd, &status) < 0
               ? negative_errno()
               : parts_load(&file->parts, file->fd, (uint64_t)status.st_size, false);
}

/* Leaves `published` without parts unless they are sound and current. */
static void open_published(struct publication *work)
{
    struct index_file *file = &work->published;
    close_file(file);
    file->fd = file_open_regular(AT_FDCWD, work->path.text, O_NOFOLLOW);
    if (file->fd < 0 || load_file(file) < 0 ||
        folder_count_current(&file->parts, work->settings->fetched_root) < 0)
        parts_deinit(&file->parts);
}

static bool can_answer(const struct parts *parts, const struct indexer_request *request)
{
    for (size_t i = 0; i < request->address_count; i++)
        if (!parts_find(parts, request->addresses[i]))
            return false;
    return parts->count && (request->task == INDEXER_PART || !parts->share);
}

static bool lacks_download(const struct publication *work, const struct index_file *file)
{
    size_t step = 0;
    struct index_search search;
    return folder_index_wants(file->parts.items[0], work->settings->fetched_root, &step, &search);
}

static int build_once(struct publication *work)
{
    close_file(&work->built);
    work->built.fd = memfd_create("symd-index", MFD_CLOEXEC);
    if (work->built.fd < 0)
        return indexer_fail(&work->problem, -EAGAIN, "there is no room for its index");
    int error = worker_build(work->settings, work->request, work->module_fd, work->built.fd,
                             &work->problem);
    if (error == 0 && (error = load_file(&work->built)) < 0)
        return indexer_fail(&work->problem, error, "the indexer wrote an unusable index: %s",
                            strerror(-error));
    return error;
}

/* Returns -ERANGE as worker_build does, also if a part would have to wait for a download. */
static int build(struct publication *work)
{
    for (int builds = 1;; builds++) {
        uint64_t start = settle_clock();
        int error = build_once(work);
        if (error < 0)
            return error;
        if (work->request->task == INDEXER_PART && lacks_download(work, &work->built))
            return -ERANGE;
        struct index *index = work->built.parts.items[0];
        bool again = !settle_side_files(index, start);
        if (builds == BUILDS_MAX ||
            !(again || download_wanted(work->settings, work->request->label, index)))
            return 0;
    }
}

/* Whether the module still has `expected`. Removing it has changed its ctime and nothing else. */
static bool has_stamp(int fd, const struct file_stamp *expected, bool may_be_renamed,
                      struct file_stamp *now)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    *now = file_stamp_of(&status);
    return (may_be_renamed || !status.st_nlink ? file_stamp_same_contents
                                               : file_stamp_equal)(now, expected);
}

/* One write adds a part, so that processes need no lock to add theirs. */
static int append(struct publication *work)
{
    open_published(work);
    if (can_answer(&work->published.parts, work->request))
        return 0;
    size_t count = work->published.parts.count;
    if (work->published.fd != -ENOENT && (!count || count == PARTS_MAX))
        unlink(work->path.text);
    close_file(&work->published);
    int fd = work->published.fd = open(
        work->path.text, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    struct bytes part = parts_file(&work->built.parts);
    int error = fd < 0 ? negative_errno() : file_write_all(fd, part.data, part.size);
    if (error == 0)
        error = parts_load(&work->published.parts, fd, (uint64_t)lseek(fd, 0, SEEK_CUR), false);
    if (error < 0 && fd >= 0)
        unlink(work->path.text);
    return error;
}

static int replace(struct publication *work)
{
    struct folder_path temporary =
        folder_path(work->settings->cache, work->request->key.text, SUFFIX_TEMPORARY);
    unlink(temporary.text);
    close_file(&work->published);
    int fd = work->published.fd = open(temporary.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct bytes whole = parts_file(&work->built.parts);
    int error = fd < 0 ? negative_errno() : file_write_all(fd, whole.data, whole.size);
    /* If this process was suspended, another may have taken the file away, and stored its own. */
    if (error == 0 && (error = load_file(&work->published)) == 0 &&
        rename(temporary.text, work->path.text) < 0 && errno != ENOENT)
        error = negative_errno();
    if (error < 0)
        unlink(temporary.text);
    return error;
}

static int store(struct publication *work)
{
    const struct indexer_settings *settings = work->settings;
    const struct indexer_request *request = work->request;
    struct build_id_link link = {request->key, (uint8_t)request->kind, request->stamp};
    uint64_t size = parts_file(&work->built.parts).size;
    deadline_set(BRIEF_LOCK_SECONDS);
    /* First, so that whoever finds the index also finds that its build-id was reused. */
    if (request->kind != INDEX_OF_FIELDS)
        build_id_links_add(settings->cache, index_info(work->built.parts.items[0]), &link);
    int error = request->task == INDEXER_PART ? append(work) : replace(work);
    if (error == 0)
        evict_after_adding(settings->cache, settings->size_limit, work->path.text, size);
    deadline_set(0);
    /* Otherwise old indexes would keep every new one out, on a disk smaller than the limit. */
    if (error == -ENOSPC || error == -EDQUOT)
        evict_to_free(settings->cache, size);
    return error;
}

static uintmax_t inherited_limit(__rlimit_resource_t resource)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

/* A failure under one caller's ulimit must not cost the other callers their names. Nor must that of
 * a whole index cost them parts. */
static void describe_conditions(const struct indexer_settings *settings, enum indexer_task task,
                                char text[CONDITIONS_SIZE])
{
    snprintf(text, CONDITIONS_SIZE, "%d %" PRIu64 " %u %ju %ju %ju %ju", task,
             settings->memory_limit, settings->seconds_limit, inherited_limit(RLIMIT_AS),
             inherited_limit(RLIMIT_DATA), inherited_limit(RLIMIT_FSIZE),
             inherited_limit(RLIMIT_CPU));
}

static enum indexer_outcome build_unless_it_failed(struct publication *work)
{
    const struct indexer_request *request = work->request;
    char conditions[CONDITIONS_SIZE];
    for (enum indexer_task task = INDEXER_PART; task <= request->task; task++) {
        describe_conditions(work->settings, task, conditions);
        if (failure_is_on_record(work->settings->cache, &request->key, conditions, &work->problem))
            return INDEXER_FAILED;
    }
    struct file_stamp before, after;
    if (!has_stamp(work->module_fd, &request->stamp, request->fingerprint, &before))
        return INDEXER_CHANGED;
    settle_wait(&before);
    int error = build(work);
    if (!has_stamp(work->module_fd, &before, false, &after) ||
        (error == 0 && request->fingerprint &&
         request->fingerprint != index_fingerprint(work->built.parts.items[0])))
        return INDEXER_CHANGED;
    if (error == -ERANGE)
        return INDEXER_NEEDS_WHOLE;
    /* A process that cannot fork, or set a filter, says nothing of the module to the others. */
    if (error < 0 && error != -EAGAIN && error != -EPERM)
        failure_record(work->settings->cache, &request->key, conditions, work->problem.text);
    return error < 0 ? INDEXER_FAILED : INDEXER_BUILT;
}

static enum indexer_outcome publish(struct publication *work)
{
    const struct indexer_request *request = work->request;
    /* In a folder that cannot be written, a published index is one that the caller has refused. */
    if (!work->folder_error)
        open_published(work);
    if (work->published.fd >= 0 && can_answer(&work->published.parts, request)) {
        if (!lacks_download(work, &work->published))
            return INDEXER_REUSED;
        if (request->task == INDEXER_PART)
            return INDEXER_NEEDS_WHOLE;
        /* For an index that lacks a download, this is the time at which it was last asked for. */
        if (!download_wanted(work->settings, request->label, work->published.parts.items[0])) {
            futimens(work->published.fd, NULL);
            return INDEXER_REUSED;
        }
    }
    enum indexer_outcome outcome = build_unless_it_failed(work);
    if (outcome == INDEXER_BUILT && !work->folder_error)
        work->folder_error = store(work);
    if (outcome == INDEXER_BUILT && work->folder_error && !request->fingerprint)
        log_error(work->folder_error, "the index of %s is not kept, as %s cannot be written",
                  request->label, work->settings->cache);
    return outcome;
}

int publish_index(const struct indexer_settings *settings, const struct indexer_request *request,
                  int module_fd, struct indexer_reply *reply)
{
    struct publication work = {.settings = settings,
                               .request = request,
                               .module_fd = module_fd,
                               .path =
                                   folder_path(settings->cache, request->key.text, SUFFIX_INDEX),
                               .published.fd = -1,
                               .built.fd = -1};
    AUTO_CLOSE int folder = file_make_directory(settings->cache);
    struct build_lock lock = {0};
    if (folder < 0 || faccessat(folder, ".", W_OK, AT_EACCESS) < 0)
        work.folder_error = folder < 0 ? folder : negative_errno();
    else if (request->task == INDEXER_WHOLE)
        work.folder_error = build_lock_take(&lock, settings->cache, &request->key);
    *reply = (struct indexer_reply){.outcome = publish(&work)};
    build_lock_release(&lock);

    reply->stored = !work.folder_error;
    reply->problem = work.problem;
    int fd = -1;
    if (reply->outcome == INDEXER_BUILT || reply->outcome == INDEXER_REUSED) {
        struct index_file *file = reply->stored ? &work.published : &work.built;
        reply->size = parts_file(&file->parts).size;
        reply->is_partial = file->parts.share;
        fd = take_fd(&file->fd);
    }
    close_file(&work.published);
    close_file(&work.built);
    return fd;
}
