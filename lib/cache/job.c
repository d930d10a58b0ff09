/* One request to an indexer, and taking what it made. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"
#include "lib/cache/internal.h"

enum {
    /* For a failure that says nothing of the module, such as a killed indexer program. */
    TRANSIENT_FAILURE_SECONDS = 2,
    /* A rename during a request looks like a change, and is worth another try. */
    CHANGES_MAX = 3,
};

struct cache_job {
    struct cache *cache;
    struct symbols *target;       /* a reference to the symbols that it extends, or NULL */
    enum indexer_task first_task; /* before no part could answer */
    uint64_t module;              /* its name among the attempts */
    int module_fd;                /* -1 for a download */
    struct indexer indexer;       /* while it runs */
    struct indexer_request request;
};

int cache_job_create(struct cache *cache, enum indexer_task task, const struct cache_key *key,
                     const struct module_source *source, struct cache_job **job)
{
    AUTO_CLOSE int fd = source->fd < 0 ? -1 : fcntl(source->fd, F_DUPFD_CLOEXEC, 0);
    if (source->fd >= 0 && fd < 0)
        return negative_errno();
    if (!(*job = malloc(sizeof **job)))
        return -ENOMEM;
    **job = (struct cache_job){
        .cache = cache,
        .first_task = task,
        .module = cache_name_module(source),
        .module_fd = take_fd(&fd),
        .request = {task, source->kind, .key = *key, .stamp = source->stamp},
    };
    struct indexer_request *request = &(*job)->request;
    snprintf(request->label, sizeof request->label, "%s", source->label);
    memcpy(request->directory, folder_of_label(source->label).text, sizeof request->directory);
    return -EAGAIN;
}

int cache_job_create_download(struct cache *cache, const struct cache_key *key,
                              const struct module_file *module, struct cache_job **job)
{
    struct module_source source = {.fd = -1, .label = module->path};
    int error = cache_job_create(cache, INDEXER_DOWNLOAD, key, &source, job);
    if (error == -EAGAIN)
        (*job)->request.download = module->build_id;
    return error;
}

/* The job fails unless the file is the one that the index of `build` was made from. */
static int create_extension(struct cache *cache, enum indexer_task task, struct symbols *symbols,
                            const struct symbols *build, struct cache_job **job)
{
    if (!symbols_can_grow(symbols, task))
        return 0;
    int error = cache_job_create(cache, task, &symbols->entry->key, &symbols->source, job);
    if (error == -EAGAIN) {
        (*job)->target = symbols;
        symbols->references++;
        (*job)->request.fingerprint = index_fingerprint(symbols_index(build));
    }
    return error;
}

static void add_addresses(struct indexer_request *request, const uint64_t *addresses, size_t count)
{
    for (size_t i = 0; i < count && request->address_count < INDEXER_ADDRESSES_MAX; i++)
        request->address_count =
            addresses_insert(request->addresses, request->address_count, addresses[i]);
}

static int extend(struct cache *cache, struct symbols *symbols, bool prefers_whole,
                  struct cache_job **job)
{
    bool is_for_fields = !symbols->misses.size && symbols->fields && symbols->fields->misses.size;
    struct symbols *target = is_for_fields ? symbols->fields : symbols;
    AUTO_BUFFER struct buffer misses = target->misses;
    target->misses = (struct buffer){0};
    size_t count = misses.size / sizeof(uint64_t);
    bool is_whole = !is_for_fields && (prefers_whole || count > INDEXER_ADDRESSES_MAX) &&
                    symbols_can_grow(symbols, INDEXER_WHOLE);
    int error =
        create_extension(cache, is_whole ? INDEXER_WHOLE : INDEXER_PART, target, symbols, job);
    /* Whoever asks for a field next brings the file again. */
    if (is_for_fields)
        cleanup_close(&target->source.fd);
    if (error == -EAGAIN)
        add_addresses(&(*job)->request, (const void *)misses.data, count);
    return error;
}

int cache_extend(struct cache *cache, struct symbols *symbols, struct cache_job **job)
{
    return extend(cache, symbols, false, job);
}

int cache_complete(struct cache *cache, struct symbols *symbols, struct cache_job **job)
{
    int error = create_extension(cache, INDEXER_WHOLE, symbols, symbols, job);
    if (error == -EAGAIN)
        (*job)->request.is_background = true;
    return error;
}

bool cache_whole_pays(const struct symbols *symbols)
{
    return symbols->parts.share >= INDEX_WHOLE_SHARE;
}

void cache_job_merge(struct cache_job *job, const struct cache_job *other)
{
    add_addresses(&job->request, other->request.addresses, other->request.address_count);
}

void cache_job_destroy(struct cache_job *job)
{
    if (!job)
        return;
    indexer_end(&job->indexer);
    cleanup_close(&job->module_fd);
    symbols_release(job->target);
    free(job);
}

const char *cache_job_key(const struct cache_job *job)
{
    return job->request.key.text;
}

const char *cache_symbols_key(const struct symbols *symbols)
{
    return symbols->entry ? symbols->entry->key.text : "";
}

const char *cache_job_path(const struct cache_job *job)
{
    return job->request.label;
}

bool cache_job_is_quick(const struct cache_job *job)
{
    return job->request.task == INDEXER_PART;
}

bool cache_job_extends(const struct cache_job *job)
{
    return job->target;
}

/* Symbols that were to be extended keep the parts that they have. */
static int fail(struct cache_job *job, int error, unsigned seconds, const char *problem)
{
    log_message("cannot index %s: %s", job->request.label, problem);
    struct symbols *target = job->target;
    if (!target) {
        cache_remember_failure(job->cache, &job->request.key, seconds, problem);
        return error;
    }
    target->failed_until[job->first_task] = target->failed_until[job->request.task] =
        clock_monotonic() + (uint64_t)seconds * MICROSECONDS_PER_SECOND;
    if (job->first_task == INDEXER_PART)
        target->problem = arena_printf(&target->arena, "%s", problem);
    return error;
}

static int fail_briefly(struct cache_job *job, int error, const char *what)
{
    char problem[INDEXER_PROBLEM_SIZE];
    snprintf(problem, sizeof problem, "%s: %s", what, strerror(-error));
    return fail(job, error == -EAGAIN ? -EBUSY : error, TRANSIENT_FAILURE_SECONDS, problem);
}

int cache_job_start(struct cache_job *job)
{
    int error = indexers_take(job->cache, &job->request.key, &job->indexer);
    if (error == 0)
        error = socket_send(job->indexer.channel, &job->request, sizeof job->request,
                            &job->module_fd, job->module_fd >= 0, 0);
    /* One that has ended already says how when the job is finished. */
    if (error < 0 && error != -EPIPE && error != -ECONNRESET)
        return fail_briefly(job, error, INDEXER_PROGRAM " cannot be started");
    return job->indexer.channel;
}

static int load_reply(struct symbols *symbols, const struct indexer_reply *reply, int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? -EMFILE : negative_errno();
    /* The file that they came from still starts with the parts that they have. */
    bool is_same_file =
        status.st_ino == symbols->entry->file.inode && status.st_dev == symbols->entry->file.device;
    int error = parts_load(&symbols->parts, fd, reply->size, !is_same_file);
    if (error < 0)
        return error;
    status.st_size = (off_t)reply->size;
    symbols->entry->file =
        reply->stored && status.st_nlink ? file_stamp_of(&status) : (struct file_stamp){0};
    symbols->entry->could_not_store = !reply->stored;
    symbols->entry->just_delivered = true;
    symbols->entry->changes = 0;
    if (!symbols->parts.share)
        cleanup_close(&symbols->source.fd);
    return 0;
}

static int take_index(struct cache_job *job, const struct indexer_reply *reply, int fd)
{
    struct symbols *symbols = job->target ?: cache_add_entry(symbols_create());
    if (!symbols)
        return -ENOMEM;
    symbols->references += job->target != NULL;
    int error = load_reply(symbols, reply, fd);
    for (size_t i = 0; error == 0 && i < job->request.address_count; i++)
        error = parts_find(&symbols->parts, job->request.addresses[i]) ? 0 : -EBADMSG;
    if (error == 0 && !symbols->entry->is_damaged)
        return cache_remember(job->cache, &job->request.key, symbols);
    symbols_release(symbols);
    return error;
}

static int fail_without_reply(struct cache_job *job)
{
    char problem[INDEXER_PROBLEM_SIZE];
    int status = indexer_end(&job->indexer);
    if (WIFSIGNALED(status))
        snprintf(problem, sizeof problem, "the indexer was ended by signal %d", WTERMSIG(status));
    else
        snprintf(problem, sizeof problem, "the indexer exited with status %d and no result",
                 WEXITSTATUS(status));
    return fail(job, -EIO, TRANSIENT_FAILURE_SECONDS, problem);
}

int cache_job_finish(struct cache_job *job)
{
    struct indexer_reply reply;
    AUTO_CLOSE int fd = -1;
    if (socket_receive(job->indexer.channel, &reply, sizeof reply, &fd, 1, 0) < 0)
        return fail_without_reply(job);
    if (reply.is_partial || reply.outcome == INDEXER_NEEDS_WHOLE)
        job->indexer.latest_part = job->request.key;
    indexers_give_back(job->cache, &job->indexer);
    if (job->request.task == INDEXER_DOWNLOAD)
        return cache_remember_failure(job->cache, &job->request.key, FAILURE_SECONDS,
                                      "it was asked for");
    if (reply.outcome == INDEXER_NEEDS_WHOLE && job->request.task == INDEXER_PART) {
        job->request.task = INDEXER_WHOLE;
        return -EAGAIN;
    }
    if (reply.outcome == INDEXER_FAILED)
        return fail(job, -EIO, FAILURE_SECONDS, reply.problem.text);
    if (!job->target)
        cache_count_attempt(job->cache, job->module);
    if (reply.outcome == INDEXER_CHANGED) {
        if (job->target && ++job->target->entry->changes >= CHANGES_MAX)
            cleanup_close(&job->target->source.fd);
        return 0;
    }
    int error = take_index(job, &reply, fd);
    return error < 0 ? fail_briefly(job, error, "its index cannot be mapped")
                     : reply.outcome == INDEXER_BUILT;
}

int cache_job_run(struct cache_job *job)
{
    int result;
    do
        result = cache_job_start(job);
    while (result >= 0 && (result = cache_job_finish(job)) == -EAGAIN);
    cache_job_destroy(job);
    return error_is_shortage(result) ? result : 0;
}

int cache_fill(struct cache *cache, struct symbols *symbols)
{
    struct cache_job *job = NULL;
    int error = extend(cache, symbols, cache_whole_pays(symbols), &job);
    return job ? cache_job_run(job) : error;
}

struct index *cache_index_at(struct cache *cache, struct symbols *symbols, uint64_t address)
{
    struct index *index;
    while (!(index = symbols_index_at(symbols, address)) && symbols_have_misses(symbols)) {
        int error = cache_fill(cache, symbols);
        if (error < 0) {
            log_error(error, "cannot index %s", symbols->source.label);
            break;
        }
    }
    return index;
}
