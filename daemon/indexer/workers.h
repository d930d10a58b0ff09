/* Decoding the units of a file on several threads, while its sections are still being inflated. */
#pragma once

#include "daemon/indexer/dwarf/decoder.h"
#include "daemon/indexer/elf/threads.h"

enum {
    SIDE_JOBS_MAX = 2,
};

struct workers {
    /* Set by the caller; the rest starts as zero. */
    const struct decoder_input *input;
    bool reverse;
    void (*side_jobs[SIDE_JOBS_MAX])(void *context); /* other work for the threads, or NULL */
    /* The units to visit, in this order: the extent of each, owned by its number. NULL stands for
     * all, and then inflated bytes are given back once they have been read. */
    const interval_vector *listed;
    /* Says whether to decode a unit, in the thread that would. NULL stands for all. */
    bool (*wants)(void *context, size_t number, struct interval extent);
    void *context;

    unit_vector units; /* the result, which counts only if `debug_file_inflate_all` then succeeds */

    struct worker {
        uint64_t needed_from; /* the start of the unit in hand, or UINT64_MAX */
        struct arena results;
    } threads[THREADS_USED_MAX];
    size_t thread_count;
    atomic_size_t side_jobs_taken;
    pthread_mutex_t results_lock;
    atomic_size_t taken;
    pthread_mutex_t lock; /* for the rest */
    size_t unit_count;
    bool may_release;
};

/* With `listed`, it can be called again to add units. */
void workers_run(struct workers *workers, size_t threads);
void workers_deinit(struct workers *workers);
