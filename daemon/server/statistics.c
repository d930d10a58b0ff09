#include "daemon/server/statistics.h"

#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/base/log.h"

enum {
    REFUSAL_LOG_INTERVAL = MICROSECONDS_PER_SECOND / 10,
    STEP_BITS = 3,
};

static void remember_error(void *context, const char *message)
{
    struct statistics *statistics = context;
    pthread_mutex_lock(&statistics->mutex);
    struct recent_error *error = &statistics->errors[statistics->error_count++ % RECENT_ERRORS];
    error->time = clock_real();
    snprintf(error->text, sizeof error->text, "%s", message);
    pthread_mutex_unlock(&statistics->mutex);
}

void statistics_init(struct statistics *statistics)
{
    statistics->started = clock_monotonic();
    pthread_mutex_init(&statistics->mutex, NULL);
    log_observe(remember_error, statistics);
}

void statistics_deinit(struct statistics *statistics)
{
    log_observe(NULL, NULL);
    pthread_mutex_destroy(&statistics->mutex);
}

void statistics_refuse(struct statistics *statistics, const char *why)
{
    statistics->refused++;
    AUTO_BUFFER struct buffer message = {0};
    escape_format(&message, "refused: %s", why);
    uint64_t now = clock_monotonic();
    if (now - statistics->last_refusal_logged < REFUSAL_LOG_INTERVAL) {
        remember_error(statistics, buffer_text(&message));
        return;
    }
    statistics->last_refusal_logged = now;
    log_message("%s", buffer_text(&message));
}

size_t statistics_get_errors(struct statistics *statistics,
                             struct recent_error errors[RECENT_ERRORS])
{
    pthread_mutex_lock(&statistics->mutex);
    size_t count =
        statistics->error_count < RECENT_ERRORS ? statistics->error_count : RECENT_ERRORS;
    for (size_t i = 0; i < count; i++)
        errors[i] = statistics->errors[(statistics->error_count - count + i) % RECENT_ERRORS];
    pthread_mutex_unlock(&statistics->mutex);
    return count;
}

/* A bucket's number is like a float: the shift, then the leading bits that are left after it. */
void latency_add(struct latency *latency, uint64_t microseconds)
{
    unsigned shift = 0;
    while (microseconds >> shift >= 2 * LATENCY_STEPS)
        shift++;
    latency->buckets[((uint64_t)shift << STEP_BITS) + (microseconds >> shift)]++;
    latency->count++;
    latency->sum += microseconds;
    if (microseconds > latency->longest)
        latency->longest = microseconds;
}

uint64_t latency_percentile(const struct latency *latency, unsigned percent)
{
    uint64_t seen = 0, bucket = 0;
    while ((seen += latency->buckets[bucket]) * 100 < latency->count * percent)
        bucket++;
    uint64_t shift = bucket < 2 * LATENCY_STEPS ? 0 : (bucket >> STEP_BITS) - 1;
    uint64_t top = ((bucket - (shift << STEP_BITS) + 1) << shift) - 1;
    return top < latency->longest ? top : latency->longest;
}
