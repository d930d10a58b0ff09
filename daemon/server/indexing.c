#include <sys/wait.h>

#include "daemon/base/cleanup.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/server/server.h"

enum {
    /* A file that changes each time it is indexed is given up after this many builds. */
    BUILDS_PER_MODULE_MAX = 3
};

static void destroy_job(struct server *server, struct indexing_job *job)
{
    cache_job_destroy(job->work);
    server->indexing.descriptors--;
    free(job);
}

void indexing_cancel(struct server *server, struct acquisition *acquisition)
{
    if (!acquisition->waiting)
        return;
    TAILQ_REMOVE(&acquisition->job->waiting, acquisition, link);
    server->indexing.descriptors -= acquisition->descriptors;
    acquisition->waiting = false;
}

/* The job is forgotten before its waiters go on, since they may ask for the same index again. */
static void end_job(struct server *server, struct indexing_job *job)
{
    const char *key = cache_job_key(job->work);
    table_remove(&server->indexing.by_key, key, strlen(key));
    for (struct acquisition *waiter; (waiter = TAILQ_FIRST(&job->waiting));) {
        indexing_cancel(server, waiter);
        waiter->resume(server, waiter);
    }
    destroy_job(server, job);
    server_touch(server);
}

static void on_indexer_exit(struct ev_loop *loop, ev_child *child, int events)
{
    (void)events;
    struct server *server = ev_userdata(loop);
    struct indexing_job *job = child->data;
    ev_child_stop(loop, child);
    TAILQ_REMOVE(&server->indexing.running, job, link);
    server->indexing.running_count--;
    int result = cache_job_finish(job->work, child->rstatus);
    server->statistics.indexes_built += result > 0;
    server->statistics.indexes_failed += result < 0;
    ev_timer_start(loop, &server->indexing.starter);
    end_job(server, job);
}

/* Jobs start from the loop, so that one that cannot start does not end inside its requester. */
static void on_start_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    struct server *server = ev_userdata(loop);
    struct indexing *indexing = &server->indexing;
    for (struct indexing_job *job; indexing->running_count < server->settings.indexers &&
                                   (job = TAILQ_FIRST(&indexing->queued));) {
        TAILQ_REMOVE(&indexing->queued, job, link);
        pid_t pid = cache_job_start(job->work);
        if (pid < 0) {
            log_error(pid, "cannot start the indexer for %s", cache_job_path(job->work));
            server->statistics.indexes_failed++;
            end_job(server, job);
            continue;
        }
        ev_child_init(&job->child, on_indexer_exit, pid, 0);
        job->child.data = job;
        ev_child_start(loop, &job->child);
        TAILQ_INSERT_TAIL(&indexing->running, job, link);
        indexing->running_count++;
    }
}

/* Takes over `work`. Returns the job that builds its index, or NULL without memory. */
static struct indexing_job *request_job(struct server *server, struct cache_job *work)
{
    struct indexing *indexing = &server->indexing;
    const char *key = cache_job_key(work);
    struct indexing_job *known = table_get(&indexing->by_key, key, strlen(key));
    struct indexing_job *job = known ? NULL : calloc(1, sizeof *job);
    if (!job || table_put(&indexing->by_key, key, strlen(key), job) < 0) {
        free(job);
        cache_job_destroy(work);
        return known;
    }
    job->work = work;
    job->requested = clock_monotonic();
    TAILQ_INIT(&job->waiting);
    TAILQ_INSERT_TAIL(&indexing->queued, job, link);
    indexing->descriptors++;
    ev_timer_start(server->loop, &indexing->starter);
    return job;
}

/* With neither a stamp nor a file's descriptor, nothing but a build-id ties a path to a client. */
static bool is_bare_label(const struct module_file *file)
{
    struct stat status;
    return !file->stamp.inode && (fstat(file->fd, &status) < 0 || !S_ISREG(status.st_mode));
}

/* An index can be seen a moment before its indexer ends. Taking it then would put a report ahead
 * of the earlier ones that wait for the same module. */
static struct indexing_job *find_ending_job(struct server *server, const struct symbols *symbols)
{
    const char *key = cache_symbols_key(symbols);
    struct indexing_job *job = table_get(&server->indexing.by_key, key, strlen(key));
    return job && ev_is_active(&job->child) ? job : NULL;
}

/* Returns 0 if the module needs nothing more, or -EAGAIN and the job that it needs. */
static int find_symbols(struct server *server, struct report_module *module, bool counted,
                        struct indexing_job **job)
{
    if (!module->referenced || module->symbols)
        return 0;
    struct module_file file = module->file;
    file.unverified |= is_bare_label(&file);
    struct cache_job *work;
    int error = cache_find(server->cache, &file, &module->symbols, &work);
    if (counted && error == -EAGAIN)
        server->statistics.cache_misses++;
    else if (counted && error == 0 && symbols_index(module->symbols))
        server->statistics.cache_hits++;
    if (error == -EAGAIN && !(*job = request_job(server, work)))
        return -ENOMEM;
    if (error == 0 && (*job = find_ending_job(server, module->symbols))) {
        symbols_release(module->symbols);
        module->symbols = NULL;
        return -EAGAIN;
    }
    return error;
}

static void wait_for(struct server *server, struct acquisition *acquisition,
                     struct indexing_job *job)
{
    acquisition->descriptors = 0;
    for (size_t i = 0; i < acquisition->report->module_count; i++)
        acquisition->descriptors += acquisition->report->modules[i].file.fd >= 0;
    server->indexing.descriptors += acquisition->descriptors;
    acquisition->builds++;
    acquisition->waiting = true;
    acquisition->job = job;
    TAILQ_INSERT_TAIL(&job->waiting, acquisition, link);
}

int indexing_acquire(struct server *server, struct acquisition *acquisition)
{
    struct report *report = acquisition->report;
    struct indexing_job *job = NULL;
    for (size_t i = 0; !acquisition->begun && i < report->module_count; i++) {
        int error = find_symbols(server, &report->modules[i], true, &job);
        if (error < 0 && error != -EAGAIN)
            return error;
    }
    acquisition->begun = true;

    for (; acquisition->next_module < report->module_count; acquisition->next_module++) {
        int error = find_symbols(server, &report->modules[acquisition->next_module], false, &job);
        if (error == -EAGAIN && acquisition->builds < BUILDS_PER_MODULE_MAX) {
            wait_for(server, acquisition, job);
            return -EAGAIN;
        }
        if (error < 0 && error != -EAGAIN)
            return error;
        acquisition->builds = 0;
    }
    return 0;
}

void indexing_rewind(struct acquisition *acquisition)
{
    acquisition->next_module = 0;
}

bool indexing_has_room(const struct server *server)
{
    return server->indexing.descriptors < server->descriptor_limit / 2;
}

void indexing_init(struct server *server)
{
    TAILQ_INIT(&server->indexing.running);
    TAILQ_INIT(&server->indexing.queued);
    ev_timer_init(&server->indexing.starter, on_start_due, 0, 0);
}

void indexing_deinit(struct server *server)
{
    struct indexing *indexing = &server->indexing;
    TAILQ_CONCAT(&indexing->queued, &indexing->running, link);
    for (struct indexing_job *job = TAILQ_FIRST(&indexing->queued), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        /* A pending watcher's child has been reaped, and its pid may be another's by now. */
        if (ev_is_active(&job->child) && !ev_is_pending(&job->child)) {
            kill(job->child.pid, SIGKILL);
            waitpid(job->child.pid, NULL, 0);
        }
        ev_child_stop(server->loop, &job->child);
        destroy_job(server, job);
    }
    table_deinit(&indexing->by_key);
}
