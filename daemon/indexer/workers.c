#include "daemon/indexer/workers.h"

enum {
    /* How far .debug_info is inflated ahead of the unit in hand, and before the first one. */
    READ_AHEAD = 4 << 20,
    HEAD_START = 16 << 20,
    /* A smaller compressed .debug_info is not worth the check that allows releasing it. */
    RELEASE_FROM_SIZE = 16 << 20,
    UNMAP_FROM_SIZE = 512 << 10,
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
    for (size_t i = 0; i < THREADS_USED_MAX; i++)
        if (workers->threads[i].needed_from < needed_from)
            needed_from = workers->threads[i].needed_from;
    section_release(&workers->input->file->sections[DEBUG_INFO], (size_t)needed_from);
}

static bool take_listed(struct workers *workers, size_t *number, struct interval *extent)
{
    size_t position = workers->taken++;
    if (position >= workers->listed->count)
        return false;
    *extent = workers->listed->items[position];
    *number = extent->owner;
    return true;
}

static bool take_unit(struct workers *workers, struct worker *worker, size_t *number,
                      struct interval *extent)
{
    if (workers->listed)
        return take_listed(workers, number, extent);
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
    if (found)
        section_read_ahead(&workers->input->file->sections[DEBUG_INFO],
                           (size_t)extent->end + READ_AHEAD);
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

/* No thread has a fixed part. Whoever finds the inflater idle runs it for a while. */
static void work(void *context, size_t thread)
{
    struct workers *workers = context;
    struct worker *worker = &workers->threads[thread];
    struct debug_file *file = workers->input->file;
    struct section *info = &file->sections[DEBUG_INFO];
    if (thread == 0 && workers->thread_count > 1 && !workers->listed)
        section_read_ahead(info, HEAD_START);
    bool prepared = debug_file_prepare(file);
    for (size_t job; (job = workers->side_jobs_taken++) < SIDE_JOBS_MAX;)
        if (workers->side_jobs[job])
            workers->side_jobs[job](workers->context);
    struct decoder decoder;
    decoder_init(&decoder, workers->input, &worker->results);
    size_t number;
    struct interval extent;
    while (prepared && take_unit(workers, worker, &number, &extent)) {
        if (workers->wants && !workers->wants(workers->context, number, extent))
            continue;
        hand_in(workers, number, decoder_run(&decoder, extent));
        if (workers->listed && extent.end - extent.start >= UNMAP_FROM_SIZE)
            section_unmap(info, extent.start, extent.end);
    }
    decoder_deinit(&decoder);
}

void workers_run(struct workers *workers, size_t threads)
{
    workers->thread_count = threads;
    workers->taken = 0;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_mutex_init(&workers->results_lock, NULL);
    for (size_t i = 0; i < THREADS_USED_MAX; i++)
        workers->threads[i].needed_from = UINT64_MAX;
    threads_run(threads, work, workers);
}

void workers_deinit(struct workers *workers)
{
    for (size_t i = 0; i < THREADS_USED_MAX; i++)
        arena_deinit(&workers->threads[i].results);
    free(workers->units.items);
}
