/* Decoding the units of a file on several threads, while its sections are still being inflated. */
#pragma once

#include "daemon/indexer/dwarf/decoder.h"

enum {
    WORKERS_MAX = 16,
    SIDE_JOBS_MAX = 2,
};

struct workers {
    /* Set by the caller; the rest starts as zero. */
    const struct decoder_input *input;
    bool reverse;
    void (*side_jobs[SIDE_JOBS_MAX])(void *context); /* other work for the threads, or NULL */
    /* Says whether to decode a unit, in the thread that would. NULL stands for all. */
    bool (*wants)(void *context, size_t number, struct interval extent);
    void *context;

    unit_vector units; /* the result */
    bool inflation_failed;

    struct worker *threads;
    size_t thread_count;
    atomic_size_t side_jobs_taken;
    pthread_mutex_t results_lock;
    pthread_mutex_t lock; /* for the rest */
    size_t taken, unit_count;
    bool may_release;
};

/* With `wants`, and the same number of threads, it can be called again to add units. */
void workers_run(struct workers *workers, unsigned threads);
void workers_deinit(struct workers *workers);
