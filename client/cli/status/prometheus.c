#include "client/cli/status/prometheus.h"

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

/* One whose name ends in _total is a counter. */
static const struct metric {
    const char *name, *object, *key, *help;
} metrics[] = {
    {"uptime_seconds", NULL, "uptime_seconds", "Time since the daemon started."},
    {"connections", NULL, "connections", "Open client connections."},
    {"lookups_total", NULL, "lookups", "Look-ups answered over the socket."},
    {"queue_pending_reports", "queue", "pending", "Reports acknowledged and not stored yet."},
    {"queue_stalled_reports", "queue", "stalled", "Pending reports that could not be written."},
    {"queue_bytes", "queue", "bytes", "Size of the pending reports."},
    {"cache_indexes", "cache", "indexes", "Indexes in the cache."},
    {"cache_bytes", "cache", "bytes", "Size of the cache."},
    {"cache_hits_total", "cache", "hits", "Modules whose index was ready."},
    {"cache_misses_total", "cache", "misses", "Modules that had to wait for an index."},
    {"indexes_built_total", "cache", "built", "Indexes built."},
    {"indexes_failed_total", "cache", "failed", "Index builds that failed."},
    {"store_reports", "store", "reports", "Reports in the store."},
    {"store_bytes", "store", "bytes", "Size of the stored reports."},
    {"reports_received_total", "reports", "received", "Reports acknowledged."},
    {"reports_written_total", "reports", "written", "Reports stored."},
    {"reports_counted_total", "reports", "counted", "Reports past their bug's limit, not stored."},
    {"reports_refused_total", "reports", "refused", "Requests refused."},
    {"reports_duplicate_total", "reports", "duplicates", "Reports that were submitted again."},
    {"reports_spooled_total", "reports", "spooled", "Reports taken in from the spool."},
    {"reports_recovered_total", "reports", "recovered", "Reports taken in from a journal."},
    {"reports_set_aside_total", "reports", "set_aside", "Reports set aside as unprocessable."},
    {"reports_evicted_total", "reports", "evicted", "Reports removed at the store's limits."},
};

static void print_heading(const char *name, const char *type, const char *help)
{
    printf("# HELP symd_%s %s\n# TYPE symd_%s %s\n", name, help, name, type);
}

static void print_metric(const char *name, const char *help, double value)
{
    print_heading(name, strstr(name, "_total") ? "counter" : "gauge", help);
    printf("symd_%s %.15g\n", name, value);
}

static void print_latency(const json_t *latencies, const char *step)
{
    static const char *const quantiles[][2] = {
        {"0.5", "p50"}, {"0.9", "p90"}, {"0.99", "p99"}, {"1", "max"}};
    const json_t *latency = json_object_get(latencies, step);
    for (size_t i = 0; i < COUNT_OF(quantiles); i++)
        printf("symd_latency_seconds{step=\"%s\",quantile=\"%s\"} %.6f\n", step, quantiles[i][0],
               json_number_value(json_object_get(latency, quantiles[i][1])) /
                   MICROSECONDS_PER_SECOND);
    printf("symd_latency_seconds_count{step=\"%s\"} %.0f\n", step,
           json_number_value(json_object_get(latency, "count")));
}

void prometheus_print(const json_t *status)
{
    print_metric("up", "Whether the daemon answers.", status != NULL);
    if (!status)
        return;
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        const json_t *object = metric->object ? json_object_get(status, metric->object) : status;
        print_metric(metric->name, metric->help,
                     json_number_value(json_object_get(object, metric->key)));
    }
    print_metric("indexing_modules", "Modules being indexed or queued for it, up to 32.",
                 (double)json_array_size(json_object_get(status, "indexing")));
    print_heading("latency_seconds", "summary",
                  "Time from a report's arrival to a step, since the daemon started.");
    const json_t *latencies = json_object_get(status, "latency_microseconds");
    print_latency(latencies, "acknowledge");
    print_latency(latencies, "store");
}
