#include "client/cli/status/prometheus.h"

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/store/catalog.h"

/* One whose name ends in _total is a counter. A flag gives 1 or 0, and a list its length. */
static const struct metric {
    const char *name, *object, *key, *help;
} metrics[] = {
    {"up", NULL, "running", "Whether the daemon answers."},
    {"uptime_seconds", NULL, "uptime_seconds", "Time since the daemon started."},
    {"indexing_modules", NULL, "indexing", "Modules being indexed or queued for it, up to 32."},
    {"debuginfod_failing", "debuginfod", "failing",
     "Whether a server has failed a download within the hour."},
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

/* The series of one name. Their heading is printed before the first. */
struct family {
    const char *name, *type, *help;
    bool has_heading;
};

static void add_label(struct buffer *labels, const char *name, const char *value)
{
    buffer_printf(labels, "%s%s=\"", labels->size ? "," : "", name);
    for (const char *at = value; *at; at++) {
        if (*at == '\n')
            buffer_add_text(labels, "\\n");
        else if (*at == '\\' || *at == '"')
            buffer_printf(labels, "\\%c", *at);
        else
            buffer_add_char(labels, *at);
    }
    buffer_add_char(labels, '"');
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_text_at(object, key) ?: "";
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static struct buffer labels_of(const json_t *status)
{
    struct buffer labels = {0};
    if (*text_at(status, "user"))
        add_label(&labels, "user", text_at(status, "user"));
    return labels;
}

static void print_series(struct family *family, const char *suffix, struct buffer *labels,
                         double value)
{
    const char *name = family->name;
    if (!family->has_heading)
        printf("# HELP symd_%s %s\n# TYPE symd_%s %s\n", name, family->help, name, family->type);
    family->has_heading = true;
    if (labels->size)
        printf("symd_%s%s{%s} %.15g\n", name, suffix, buffer_text(labels), value);
    else
        printf("symd_%s%s %.15g\n", name, suffix, value);
}

static void print_metric(const struct metric *metric, const json_t *statuses)
{
    struct family family = {.name = metric->name,
                            .type = strstr(metric->name, "_total") ? "counter" : "gauge",
                            .help = metric->help};
    for (size_t i = 0; i < json_array_size(statuses); i++) {
        const json_t *status = json_array_get(statuses, i);
        const json_t *object = metric->object ? json_object_get(status, metric->object) : status;
        const json_t *value = json_object_get(object, metric->key);
        AUTO_BUFFER struct buffer labels = labels_of(status);
        if (json_is_boolean(value))
            print_series(&family, "", &labels, json_is_true(value));
        else if (json_is_array(value))
            print_series(&family, "", &labels, (double)json_array_size(value));
        else if (json_is_number(value))
            print_series(&family, "", &labels, json_number_value(value));
    }
}

static void print_latency(struct family *family, const json_t *status, const char *step)
{
    static const char *const quantiles[][2] = {
        {"0.5", "p50"}, {"0.9", "p90"}, {"0.99", "p99"}, {"1", "max"}};
    const json_t *latency = json_object_get(json_object_get(status, "latency_microseconds"), step);
    if (!latency)
        return;
    AUTO_BUFFER struct buffer labels = labels_of(status);
    add_label(&labels, "step", step);
    size_t shared = labels.size;
    for (size_t i = 0; i < COUNT_OF(quantiles); i++) {
        add_label(&labels, "quantile", quantiles[i][0]);
        print_series(family, "", &labels,
                     number_at(latency, quantiles[i][1]) / MICROSECONDS_PER_SECOND);
        labels.size = shared;
    }
    print_series(family, "_sum", &labels, number_at(latency, "sum") / MICROSECONDS_PER_SECOND);
    print_series(family, "_count", &labels, number_at(latency, "count"));
}

/* A user can change the catalog, and one series that came twice would spoil the whole text. */
static void print_programs(struct family *family, const json_t *status)
{
    const json_t *programs = json_object_get(status, "programs");
    AUTO_JSON json_t *printed = json_object();
    for (size_t i = 0; i < json_array_size(programs) && i <= CATALOG_TALLIES_MAX; i++) {
        const json_t *tally = json_array_get(programs, i);
        AUTO_BUFFER struct buffer labels = labels_of(status);
        add_label(&labels, "program", text_at(tally, "program"));
        add_label(&labels, "kind", text_at(tally, "kind"));
        const char *key = buffer_text(&labels);
        if (!json_object_get(printed, key) && json_object_set_new(printed, key, json_true()) == 0)
            print_series(family, "", &labels, number_at(tally, "count"));
    }
}

void prometheus_print(const json_t *statuses)
{
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        print_metric(&metrics[i], statuses);
    struct family programs = {.name = "program_reports_total",
                              .type = "counter",
                              .help =
                                  "Reports that the store has taken in, stored or only counted."};
    for (size_t i = 0; i < json_array_size(statuses); i++)
        print_programs(&programs, json_array_get(statuses, i));
    struct family latency = {
        .name = "latency_seconds",
        .type = "summary",
        .help = "Time from a report's arrival to a step, since the daemon started."};
    for (size_t i = 0; i < json_array_size(statuses); i++) {
        print_latency(&latency, json_array_get(statuses, i), "acknowledge");
        print_latency(&latency, json_array_get(statuses, i), "store");
    }
}
