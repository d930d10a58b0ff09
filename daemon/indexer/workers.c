#include "daemon/indexer/workers.h"

enum {
    /* How far .debug_info is inflated ahead of the unit in hand, and before the first one. */
    READ_AHEAD = 4 << 20,
    HEAD_START = 16 << 20,
    /* A smaller compressed .debug_info is not worth the check that allows releasing it. */
    RELEASE_FROM_SIZE = 16 << 20,
};

struct worker {
    struct workers *all;
    pthread_t thread;
    bool started;
    uint64_t needed_from; /* the start of the unit in hand, or UINT64_MAX */
    struct arena results;
};

/* Runs once, before the first unit. */
static void plan(struct workers *workers)
{
    struct debug_file *file = workers->input->file;
    const struct section *info = &file->sections[DEBUG_INFO];
    file->units_are_independent =
        info->inflater && info->bytes.size >= RELEASE_FROM_SIZE && !workers->input->with_locals &&
        !abbreviations_allow_cross_references(debug_file_cursor(file, DEBUG_ABBREV, 0));
    workers->may_release = !workers->reverse && (file->units_are_independent || !info->inflater);
    struct interval extent;
    while (workers->reverse && debug_file_get_unit(file, workers->unit_count, &extent))
        workers->unit_count++;
}

static void release_finished_units(struct workers *workers)
{
    uint64_t needed_from = UINT64_MAX;
    for (size_t i = 0; i < workers->thread_count; i++)
        if (workers->threads[i].needed_from < needed_from)
            needed_from = workers->threads[i].needed_from;
    section_release(&workers->input->file->sections[DEBUG_INFO], (size_t)needed_from);
}

static bool take_unit(struct worker *worker, size_t *number, struct interval *extent)
{
    struct workers *workers = worker->all;
    pthread_mutex_lock(&workers->lock);
    if (!workers->taken)
        plan(workers);
    *number = workers->reverse ? workers->unit_count - 1 - workers->taken : workers->taken;
    workers->taken++;
    bool found = debug_file_get_unit(workers->input->file, *number, extent);
    worker->needed_from = found ? extent->start : UINT64_MAX;
    if (found && workers->may_release)
        release_finished_units(workers);
    pthread_mutex_unlock(&workers->lock);
    return found;
}

static void hand_in(struct workers *workers, size_t number, struct unit_tables *tables)
{
    pthread_mutex_lock(&workers->results_lock);
    while (workers->units.count <= number)
        *VECTOR_ADD(workers->units) = NULL;
    workers->units.items[number] = tables;
    pthread_mutex_unlock(&workers->results_lock);
}

static bool prepare(struct debug_file *file)
{
    return debug_file_prepare(file) && (!file->alternate || debug_file_prepare(file->alternate));
}

/* No thread has a fixed part. Whoever finds the inflater idle runs it for a while. */
static void *work(void *argument)
{
    struct worker *worker = argument;
    struct workers *workers = worker->all;
    struct debug_file *file = workers->input->file;
    struct section *info = &file->sections[DEBUG_INFO];
    if (worker == workers->threads && workers->thread_count > 1)
        section_read_ahead(info, HEAD_START);
    bool prepared = prepare(file);
    for (size_t job; (job = workers->side_jobs_taken++) < SIDE_JOBS_MAX;)
        if (workers->side_jobs[job])
            workers->side_jobs[job](workers->context);
    struct decoder decoder;
    decoder_init(&decoder, workers->input, &worker->results);
    size_t number;
    struct interval extent;
    while (prepared && take_unit(worker, &number, &extent)) {
        section_read_ahead(info, (size_t)extent.end + READ_AHEAD);
        if (!workers->wants || workers->wants(workers->context, number, extent))
            hand_in(workers, number, decoder_run(&decoder, extent));
    }
    decoder_deinit(&decoder);
    return NULL;
}

static bool is_whole(struct debug_file *file)
{
    return !file ||
           (debug_file_prepare(file) && section_wait(&file->sections[DEBUG_INFO], SIZE_MAX));
}

void workers_run(struct workers *workers, unsigned threads)
{
    size_t count = threads < 1 ? 1 : threads > WORKERS_MAX ? WORKERS_MAX : threads;
    workers->thread_count = count;
    workers->taken = 0;
    if (!workers->threads)
        workers->threads = memory_check(calloc(count, sizeof *workers->threads));
    pthread_mutex_init(&workers->lock, NULL);
    pthread_mutex_init(&workers->results_lock, NULL);
    for (size_t i = 0; i < count; i++) {
        workers->threads[i].all = workers;
        workers->threads[i].needed_from = UINT64_MAX;
    }
    /* A thread that cannot be started leaves more for the others. */
    for (size_t i = 1; i < count; i++) {
        struct worker *worker = &workers->threads[i];
        worker->started = pthread_create(&worker->thread, NULL, work, worker) == 0;
    }
    work(workers->threads);
    for (size_t i = 1; i < count; i++)
        if (workers->threads[i].started)
            pthread_join(workers->threads[i].thread, NULL);

    /* A checksum comes at the end of its section, and if it is wrong then so may be any unit. */
    struct debug_file *file = workers->input->file;
    workers->inflation_failed = !is_whole(file) || !is_whole(file->alternate);
    if (workers->inflation_failed)
        workers->units.count = 0;
}

void workers_deinit(struct workers *workers)
{
    for (size_t i = 0; i < workers->thread_count; i++)
        arena_deinit(&workers->threads[i].results);
    free(workers->threads);
    free(workers->units.items);
}
