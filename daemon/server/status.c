#include "daemon/server/status.h"

#include "daemon/server/connection.h"
#include "daemon/server/indexing.h"
#include "daemon/server/journald.h"
#include "daemon/server/pipeline.h"
#include "daemon/server/publisher.h"
#include "daemon/server/recovery.h"
#include "daemon/server/state.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/timestamp.h"
#include "lib/store/catalog_files.h"
#include "proto/places.h"

#define COUNTS_NAME "counts.json"

enum {
    JOBS_LISTED_MAX = 32,
    COUNTS_VERSION = 1,
    COUNTS_SIZE_MAX = 4096,
};

static double seconds_since(uint64_t start)
{
    return (double)(clock_monotonic() - start) / MICROSECONDS_PER_SECOND;
}

static json_t *describe_queue(const struct server *server)
{
    const struct pipeline *pipeline = server->pipeline;
    return json_pack("{sI sI sI sI}", "pending", pipeline->count + server->recovery->taken.count,
                     "bytes", server->pending_bytes, "writing", server->publisher->backlog,
                     "stalled", pipeline->stalled_count);
}

static void list_jobs(json_t *list, const struct indexing_jobs *jobs, bool running)
{
    for (const struct indexing_job *job = TAILQ_FIRST(jobs);
         job && json_array_size(list) < JOBS_LISTED_MAX; job = TAILQ_NEXT(job, link))
        json_array_append_new(list, json_pack("{so sb sf}", "path",
                                              json_text(cache_job_path(job->work)), "running",
                                              running, "seconds", seconds_since(job->requested)));
}

static json_t *describe_indexing(const struct server *server)
{
    json_t *list = json_array();
    for (size_t i = 0; i < LANE_COUNT; i++)
        list_jobs(list, &server->indexing->lanes[i].running, true);
    for (size_t i = 0; i < LANE_COUNT; i++)
        list_jobs(list, &server->indexing->lanes[i].queued, false);
    return list;
}

static json_t *describe_cache(struct server *server)
{
    const struct statistics *counts = &server->statistics;
    struct cache_usage usage = {0};
    cache_get_usage(server->cache, &usage);
    uint64_t asked = counts->cache_hits + counts->cache_misses;
    return json_pack("{so sI sI sI sI sf sI sI}", "directory", json_text(server->paths->cache),
                     "bytes", usage.bytes, "indexes", usage.indexes, "hits", counts->cache_hits,
                     "misses", counts->cache_misses, "hit_rate",
                     asked ? (double)counts->cache_hits / (double)asked : 0.0, "built",
                     counts->indexes_built, "failed", counts->indexes_failed);
}

/* The client may look for the folder next, so one that has been removed is made again. */
static json_t *describe_store(struct server *server)
{
    struct store *reader = &server->store_reader;
    if (!store_is_in_place(reader)) {
        store_deinit(reader);
        store_init(reader, server->paths->state, store_is_gone(&server->store));
    }
    /* The loop must not wait for a command that was suspended inside SQLite. */
    reader->is_held_up = true;
    catalog_files_open(reader);
    struct catalog_totals totals = reader->catalog.totals;
    return json_pack("{so sI sI}", "directory", json_text(server->paths->state), "reports",
                     totals.count, "bytes", totals.bytes);
}

static json_t *describe_reports(const struct server *server)
{
    const struct statistics *counts = &server->statistics;
    json_t *reports =
        json_pack("{sI sI sI sI sI sI sI sI sI}", "received", counts->received, "written",
                  counts->written, "counted", counts->counted, "refused", counts->refused,
                  "duplicates", counts->duplicates, "spooled", counts->spooled, "recovered",
                  counts->recovered, "set_aside", counts->set_aside, "evicted", counts->evicted);
    const char *key;
    json_t *count;
    json_object_foreach(reports, key, count)
    {
        json_int_t earlier = json_integer_value(json_object_get(server->earlier_counts, key)), sum;
        if (earlier > 0 && !__builtin_add_overflow(earlier, json_integer_value(count), &sum))
            json_integer_set(count, sum);
    }
    return reports;
}

void status_load_counts(struct server *server)
{
    AUTO_BUFFER struct buffer text = {0};
    file_load(server->store.directory, COUNTS_NAME, COUNTS_SIZE_MAX, &text);
    json_t *counts = json_loads(buffer_text(&text), 0, NULL);
    if (json_integer_value(json_object_get(counts, "version")) != COUNTS_VERSION) {
        json_decref(counts);
        counts = json_pack("{si}", "version", COUNTS_VERSION);
    }
    server->earlier_counts = counts;
}

void status_save_counts(struct server *server)
{
    if (!server->earlier_counts)
        return;
    AUTO_JSON json_t *counts = server->earlier_counts;
    json_object_update_new(counts, describe_reports(server));
    server->earlier_counts = NULL;
    AUTO_FREE char *text = json_dumps(counts, JSON_COMPACT);
    int state = server->store.directory;
    if (text && file_save(state, COUNTS_NAME ".new", text, strlen(text)) == 0)
        renameat(state, COUNTS_NAME ".new", state, COUNTS_NAME);
}

static json_t *describe_latency(const struct latency *latency)
{
    return json_pack("{sI sI sI sI sI sI}", "count", latency->count, "sum", latency->sum, "p50",
                     latency_percentile(latency, 50), "p90", latency_percentile(latency, 90), "p99",
                     latency_percentile(latency, 99), "max", latency->longest);
}

static json_t *describe_errors(struct statistics *statistics)
{
    struct recent_error errors[RECENT_ERRORS];
    size_t count = statistics_get_errors(statistics, errors);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        char time[TIMESTAMP_SIZE];
        json_array_append_new(list,
                              json_pack("{ss so}", "time", timestamp_format(errors[i].time, time),
                                        "message", json_text(errors[i].text)));
    }
    return list;
}

void status_reply(struct server *server, const struct request *request)
{
    struct statistics *statistics = &server->statistics;
    /* clang-format off */
    AUTO_JSON json_t *status = json_pack("{ss si sI sf sI sI so so so so so s{sI sI} s{so so} so}",
        "version", SYMD_VERSION,
        "pid", getpid(),
        "uid", (json_int_t)geteuid(),
        "uptime_seconds", seconds_since(statistics->started),
        "connections", server->connections->count,
        "lookups", statistics->lookups,
        "queue", describe_queue(server),
        "indexing", describe_indexing(server),
        "cache", describe_cache(server),
        "store", describe_store(server),
        "reports", describe_reports(server),
        "journald", "written", server->journald->written, "suppressed", server->journald->suppressed,
        "latency_microseconds",
            "acknowledge", describe_latency(&statistics->to_acknowledge),
            "store", describe_latency(&statistics->to_store),
        "errors", describe_errors(statistics));
    /* clang-format on */
    AUTO_FREE char *text = json_dumps(status, JSON_COMPACT);
    if (text)
        connection_reply(request->connection, WIRE_OK, text, (struct bytes){0});
    else
        connection_refuse(request->connection, WIRE_BUSY, "the daemon is out of memory");
}
