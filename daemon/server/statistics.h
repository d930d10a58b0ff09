/* What a server counts, since its start. */
#pragma once

#include <pthread.h>
#include <stdint.h>

enum {
    LATENCY_STEPS = 8, /* buckets for each power of two */
    LATENCY_BUCKETS = 64 * LATENCY_STEPS,
    RECENT_ERRORS = 8,
    ERROR_TEXT_SIZE = 512,
};

/* Durations in microseconds. */
struct latency {
    uint64_t buckets[LATENCY_BUCKETS];
    uint64_t count, sum, longest;
};

struct recent_error {
    uint64_t time;
    char text[ERROR_TEXT_SIZE];
};

struct statistics {
    uint64_t started;
    uint64_t received, written, counted, refused, duplicates, spooled, recovered, set_aside,
        evicted;
    uint64_t lookups, cache_hits, cache_misses, indexes_built, indexes_failed;
    struct latency to_acknowledge, to_store;
    uint64_t last_refusal_logged;

    pthread_mutex_t mutex; /* over the errors, which both threads log */
    struct recent_error errors[RECENT_ERRORS];
    uint64_t error_count;
};

/* From now on each logged message counts as an error. */
void statistics_init(struct statistics *statistics);
void statistics_deinit(struct statistics *statistics);

/* Counts a refusal. At most ten a second reach the log. */
void statistics_refuse(struct statistics *statistics, const char *why);

/* Copies the last errors, oldest first, and returns how many they are. */
size_t statistics_get_errors(struct statistics *statistics,
                             struct recent_error errors[RECENT_ERRORS]);

void latency_add(struct latency *latency, uint64_t microseconds);

/* Too high by an eighth at most. */
uint64_t latency_percentile(const struct latency *latency, unsigned percent);
