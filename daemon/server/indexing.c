#include "daemon/server/indexing.h"

#include "daemon/server/state.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

enum {
    /* A file that changes each time it is indexed is given up after this many builds. */
    BUILDS_PER_MODULE_MAX = 3,
    /* Starting an indexer takes longer than most parts do. So beyond a few at once, a part waits
     * for a moment for one to become free. */
    EAGER_PARTS = 2,
    PART_PATIENCE_MICROSECONDS = 10000,
};

static struct indexing_job *find_job(struct indexing_lane *lane, const char *key)
{
    return table_get(&lane->by_key, key, strlen(key));
}

static void schedule_starts(struct server *server, double seconds)
{
    ev_timer_stop(server->loop, &server->indexing->starter);
    ev_timer_set(&server->indexing->starter, seconds, 0);
    ev_timer_start(server->loop, &server->indexing->starter);
}

/* Takes over `work`. Returns the job that does it, or NULL without memory. A job that is running
 * may be for other addresses, so its waiters can find that they have to ask again. */
static struct indexing_job *request_job(struct server *server, struct cache_job *work)
{
    struct indexing *indexing = server->indexing;
    struct indexing_lane *lane =
        &indexing->lanes[cache_job_is_quick(work) ? LANE_QUICK : LANE_SLOW];
    const char *key = cache_job_key(work);
    struct indexing_job *known = find_job(lane, key);
    if (known && !ev_is_active(&known->reply))
        cache_job_merge(known->work, work);
    /* A module that has no part, and whose whole index is on its way, is one that can have none. */
    if (!known && !cache_job_extends(work) &&
        (known = find_job(&indexing->lanes[LANE_SLOW], key)) && cache_job_extends(known->work))
        known = NULL;
    struct indexing_job *job = known ? NULL : calloc(1, sizeof *job);
    if (!job || table_put(&lane->by_key, key, strlen(key), job) < 0) {
        free(job);
        cache_job_destroy(work);
        return known;
    }
    *job = (struct indexing_job){.lane = lane, .work = work, .requested = clock_monotonic()};
    TAILQ_INIT(&job->waiting);
    TAILQ_INSERT_TAIL(&lane->queued, job, link);
    indexing->descriptors++;
    schedule_starts(server, 0);
    return job;
}

static void destroy_job(struct server *server, struct indexing_job *job)
{
    ev_io_stop(server->loop, &job->reply);
    cache_job_destroy(job->work);
    server->indexing->descriptors--;
    free(job);
}

void indexing_cancel(struct server *server, struct acquisition *acquisition)
{
    if (!acquisition->waiting)
        return;
    TAILQ_REMOVE(&acquisition->job->waiting, acquisition, link);
    server->indexing->descriptors -= acquisition->descriptors;
    acquisition->waiting = false;
}

void indexing_count_descriptors(struct server *server, struct acquisition *acquisition)
{
    acquisition->descriptors = 0;
    for (size_t i = 0; i < acquisition->report->module_count; i++)
        acquisition->descriptors += acquisition->report->modules[i].file.fd >= 0;
    server->indexing->descriptors += acquisition->descriptors;
}

static void wait_for(struct server *server, struct acquisition *acquisition,
                     struct indexing_job *job)
{
    indexing_count_descriptors(server, acquisition);
    acquisition->waiting = true;
    acquisition->job = job;
    TAILQ_INSERT_TAIL(&job->waiting, acquisition, link);
}

/* The job is forgotten before its waiters go on, since they may ask for the same index again. If
 * no part could answer, they wait on in the other lane. */
static void end_job(struct server *server, struct indexing_job *job, bool needs_whole)
{
    const char *key = cache_job_key(job->work);
    table_remove(&job->lane->by_key, key, strlen(key));
    struct indexing_job *next = needs_whole ? request_job(server, job->work) : NULL;
    if (needs_whole)
        job->work = NULL;
    for (struct acquisition *waiter; (waiter = TAILQ_FIRST(&job->waiting));) {
        indexing_cancel(server, waiter);
        if (next)
            wait_for(server, waiter, next);
        else
            waiter->resume(server, waiter);
    }
    destroy_job(server, job);
    server_touch(server);
}

static void on_reply(struct ev_loop *loop, ev_io *reply, int events)
{
    (void)events;
    struct server *server = ev_userdata(loop);
    struct indexing_job *job = reply->data;
    ev_io_stop(loop, reply);
    TAILQ_REMOVE(&job->lane->running, job, link);
    job->lane->running_count--;
    int result = cache_job_finish(job->work);
    server->statistics.indexes_built += result > 0 && !cache_job_extends(job->work);
    server->statistics.indexes_failed += result < 0 && result != -EAGAIN;
    schedule_starts(server, 0);
    end_job(server, job, result == -EAGAIN);
}

static void start_job(struct server *server, struct indexing_job *job)
{
    TAILQ_REMOVE(&job->lane->queued, job, link);
    int fd = cache_job_start(job->work);
    if (fd < 0) {
        server->statistics.indexes_failed++;
        end_job(server, job, false);
        return;
    }
    ev_io_init(&job->reply, on_reply, fd, EV_READ);
    job->reply.data = job;
    ev_io_start(server->loop, &job->reply);
    job->started = clock_monotonic();
    TAILQ_INSERT_TAIL(&job->lane->running, job, link);
    job->lane->running_count++;
}

static bool should_wait(struct server *server, struct indexing_lane *lane)
{
    return lane == &server->indexing->lanes[LANE_QUICK] && lane->running_count >= EAGER_PARTS &&
           clock_monotonic() - TAILQ_LAST(&lane->running, indexing_jobs)->started <
               PART_PATIENCE_MICROSECONDS;
}

/* Jobs start from the loop, so that one that cannot start does not end inside its requester. */
static void on_start_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    struct server *server = ev_userdata(loop);
    for (size_t i = 0; i < LANE_COUNT; i++) {
        struct indexing_lane *lane = &server->indexing->lanes[i];
        while (lane->running_count < server->settings.indexers && !TAILQ_EMPTY(&lane->queued)) {
            if (should_wait(server, lane)) {
                schedule_starts(server,
                                (double)PART_PATIENCE_MICROSECONDS / MICROSECONDS_PER_SECOND);
                break;
            }
            start_job(server, TAILQ_FIRST(&lane->queued));
        }
    }
}

/* An index can be seen a moment before its indexer replies. Taking it then would put a report ahead
 * of the earlier ones that wait for the same module. */
static struct indexing_job *find_ending_job(struct server *server, const struct symbols *symbols)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        struct indexing_job *job =
            find_job(&server->indexing->lanes[i], cache_symbols_key(symbols));
        if (job && ev_is_active(&job->reply) && !cache_job_extends(job->work))
            return job;
    }
    return NULL;
}

/* Returns 0 if the module needs nothing more, or -EAGAIN and the job that it needs. */
static int find_symbols(struct server *server, struct report_module *module, bool counted,
                        struct indexing_job **job)
{
    if (!module->referenced || module->symbols)
        return 0;
    struct cache_job *work;
    int error = cache_find(server->cache, &module->file, &module->symbols, &work);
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

/* Returns 0 when each referenced module has symbols or has been given up. */
static int acquire(struct server *server, struct acquisition *acquisition)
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
        if (error == -EAGAIN && acquisition->builds++ < BUILDS_PER_MODULE_MAX) {
            wait_for(server, acquisition, job);
            return -EAGAIN;
        }
        if (error < 0 && error != -EAGAIN)
            return error;
        acquisition->builds = 0;
    }
    return 0;
}

static void complete(struct server *server, struct symbols *symbols)
{
    struct cache_job *work;
    if (cache_complete(server->cache, symbols, &work) == -EAGAIN)
        request_job(server, work);
}

/* Asks for what the modules' symbols missed, and waits for the first of those jobs. */
static int extend(struct server *server, struct acquisition *acquisition)
{
    struct indexing_job *first = NULL;
    int error = 0;
    for (size_t i = 0; i < acquisition->report->module_count; i++) {
        struct symbols *symbols = acquisition->report->modules[i].symbols;
        struct cache_job *work;
        if (!symbols || !symbols_have_misses(symbols))
            continue;
        int result = cache_extend(server->cache, symbols, &work);
        struct indexing_job *job = result == -EAGAIN ? request_job(server, work) : NULL;
        first = first ?: job;
        if (result < 0 && !job)
            error = result == -EAGAIN ? -ENOMEM : result;
        if (cache_whole_pays(symbols))
            complete(server, symbols);
    }
    if (first)
        wait_for(server, acquisition, first);
    return first ? -EAGAIN : error;
}

int indexing_run(struct server *server, struct acquisition *acquisition,
                 int (*use)(struct server *server, struct acquisition *acquisition))
{
    for (;;) {
        int error = acquire(server, acquisition);
        if (error < 0)
            return error;
        int result = use(server, acquisition);
        if (result == -EBADMSG)
            acquisition->next_module = 0;
        error = extend(server, acquisition);
        if (error < 0 || (result != -EBADMSG && result != -ENODATA))
            return error ?: result;
    }
}

void indexing_complete_one(struct server *server)
{
    struct symbols *symbols = cache_find_partial(server->cache);
    if (symbols)
        complete(server, symbols);
}

bool indexing_is_busy(const struct server *server)
{
    const struct indexing_lane *lanes = server->indexing->lanes;
    return lanes[LANE_QUICK].by_key.count || lanes[LANE_SLOW].by_key.count;
}

bool indexing_has_room(const struct server *server)
{
    return server->indexing->descriptors < server->descriptor_limit / 2;
}

void indexing_init(struct server *server)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        TAILQ_INIT(&server->indexing->lanes[i].running);
        TAILQ_INIT(&server->indexing->lanes[i].queued);
    }
    ev_timer_init(&server->indexing->starter, on_start_due, 0, 0);
}

void indexing_deinit(struct server *server)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        struct indexing_lane *lane = &server->indexing->lanes[i];
        TAILQ_CONCAT(&lane->queued, &lane->running, link);
        for (struct indexing_job *job = TAILQ_FIRST(&lane->queued), *next; job; job = next) {
            next = TAILQ_NEXT(job, link);
            destroy_job(server, job);
        }
        table_deinit(&lane->by_key);
    }
}
