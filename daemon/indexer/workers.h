/* Decoding all units of a file on several threads, while its sections are still being inflated. */
#pragma once

#include "daemon/indexer/dwarf/decoder.h"

enum {
    WORKERS_MAX = 16,
    SIDE_JOBS_MAX = 2,
};

typedef VECTOR(struct unit_tables *) unit_vector;

struct workers {
    /* Set by the caller; the rest starts as zero. */
    const struct decoder_input *input;
    bool reverse;
    void (*side_jobs[SIDE_JOBS_MAX])(void *context); /* other work for the threads, or NULL */
    void *context;

    unit_vector units; /* the result, in the order of the file; NULL for one that adds nothing */
    bool inflation_failed;

    struct worker *threads;
    size_t thread_count;
    atomic_size_t side_jobs_taken;
    pthread_mutex_t results_lock;
    pthread_mutex_t lock; /* for the rest */
    size_t taken, unit_count;
    bool may_release;
};

void workers_run(struct workers *workers, unsigned threads);
void workers_deinit(struct workers *workers);
