/* symctl status */
#include <stdlib.h>

#include "client/cli/common/command.h"
#include "client/cli/common/daemon_link.h"
#include "client/cli/common/request.h"
#include "client/cli/status/files.h"
#include "client/cli/status/prometheus.h"
#include "lib/base/command_line.h"
#include "lib/base/escape.h"
#include "lib/base/log.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_PROMETHEUS,
};
static const char help[] = "Show the daemon's health, queue, cache and counters."
                           "\vThe exit status is 0 if the daemon answers, and 3 if not. The store "
                           "and the cache are shown in either case.\n\n"
                           "Examples:\n"
                           "  symctl status\n"
                           "  symctl status --format json | jq .cache.hit_rate\n"
                           "  symctl status --format prometheus > symd.prom";

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static double mebibytes(const json_t *object)
{
    return number(object, "bytes") / (1024 * 1024);
}

static const char *text(const json_t *object, const char *key)
{
    return json_text_at(object, key) ?: "?";
}

static void add_header(struct buffer *out, const json_t *status, const char *socket)
{
    long seconds = (long)number(status, "uptime_seconds");
    escape_format(out, "symd %s", text(status, "version"));
    buffer_printf(out, " is running as pid %.0f on ", number(status, "pid"));
    escape_text(out, ESCAPE_LINE, socket);
    buffer_printf(out, "\nUptime:    %ldd %02ld:%02ld:%02ld\n", seconds / 86400,
                  seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

static void add_work(struct buffer *out, const json_t *status)
{
    const json_t *queue = json_object_get(status, "queue"),
                 *jobs = json_object_get(status, "indexing");
    buffer_printf(out, "Queue:     %.0f reports pending, %.0f of them stalled; %.0f connections\n",
                  number(queue, "pending"), number(queue, "stalled"),
                  number(status, "connections"));
    if (!json_array_size(jobs))
        buffer_add_text(out, "Indexing:  nothing\n");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        escape_format(out, i ? "           %s" : "Indexing:  %s", text(job, "path"));
        buffer_printf(out, " (%s%.1f s)\n",
                      json_is_true(json_object_get(job, "running")) ? "" : "queued, ",
                      number(job, "seconds"));
    }
}

static void add_cache(struct buffer *out, const json_t *status)
{
    const json_t *cache = json_object_get(status, "cache"),
                 *servers = json_object_get(status, "debuginfod");
    if (cache) {
        buffer_printf(out, "Cache:     %.0f indexes, %.1f MiB", number(cache, "indexes"),
                      mebibytes(cache));
        escape_format(out, ", in %s\n", text(cache, "directory"));
    }
    if (json_object_get(cache, "hits"))
        buffer_printf(
            out, "           hit rate %.1f%% (%.0f hits, %.0f misses); %.0f built, %.0f failed\n",
            100 * number(cache, "hit_rate"), number(cache, "hits"), number(cache, "misses"),
            number(cache, "built"), number(cache, "failed"));
    if (json_is_true(json_object_get(servers, "failing")))
        escape_format(
            out, "Downloads: a debuginfod server failed at %s, on build-id %s\n           %s\n",
            text(servers, "time"), text(servers, "build_id"), text(servers, "message"));
}

static void add_store(struct buffer *out, const json_t *status)
{
    const json_t *store = json_object_get(status, "store");
    if (!store)
        return;
    buffer_printf(out, "Store:     %.0f reports, %.1f MiB", number(store, "reports"),
                  mebibytes(store));
    escape_format(out, ", in %s\n", text(store, "directory"));
}

static void add_latency(struct buffer *out, const char *label, const json_t *status,
                        const char *step)
{
    const json_t *latency = json_object_get(json_object_get(status, "latency_microseconds"), step);
    buffer_printf(out, "%-10s to %s: p50 %.2f ms, p90 %.2f ms, p99 %.2f ms, max %.2f ms\n", label,
                  step, number(latency, "p50") / 1000, number(latency, "p90") / 1000,
                  number(latency, "p99") / 1000, number(latency, "max") / 1000);
}

static void add_counters(struct buffer *out, const json_t *status)
{
    const json_t *reports = json_object_get(status, "reports"),
                 *errors = json_object_get(status, "errors");
    buffer_printf(out, "Reports:   %.0f received, %.0f written, %.0f refused, %.0f duplicates\n",
                  number(reports, "received"), number(reports, "written"),
                  number(reports, "refused"), number(reports, "duplicates"));
    buffer_printf(out,
                  "           %.0f from the spool, %.0f recovered, %.0f set aside, %.0f evicted\n",
                  number(reports, "spooled"), number(reports, "recovered"),
                  number(reports, "set_aside"), number(reports, "evicted"));
    add_latency(out, "Latency:", status, "acknowledge");
    add_latency(out, "", status, "store");
    if (!json_array_size(errors))
        buffer_add_text(out, "Errors:    none\n");
    for (size_t i = 0; i < json_array_size(errors); i++)
        escape_format(out, i ? "           %s %s\n" : "Errors:    %s %s\n",
                      text(json_array_get(errors, i), "time"),
                      text(json_array_get(errors, i), "message"));
}

static void print_text(const json_t *status, const char *socket)
{
    AUTO_BUFFER struct buffer out = {0};
    bool is_running = json_is_true(json_object_get(status, "running"));
    if (is_running) {
        add_header(&out, status, socket);
        add_work(&out, status);
    }
    add_cache(&out, status);
    add_store(&out, status);
    if (is_running)
        add_counters(&out, status);
    fputs(buffer_text(&out), stdout);
}

static json_t *explain_silence(const struct paths *paths, int error)
{
    size_t spooled = daemon_link_count_waiting(paths);
    log_message("no daemon answers on %s: %s. `symctl run` needs none; `symd &` starts one.",
                paths->socket, strerror(-error));
    if (spooled)
        log_message("%zu reports wait for it in the spool or the journal", spooled);
    return json_pack("{ss sI}", "error", strerror(-error), "spooled", (json_int_t)spooled);
}

static enum format read_format(int argc, char **argv)
{
    enum format format = FORMAT_TEXT;
    const struct option_row rows[] = {
        {"format", 'f', "FORMAT", "text (the default), json or prometheus", .choice = &format,
         .choices = (const char *[]){"text", "json", "prometheus", NULL}},
        {0}};
    command_line_parse(&(struct command_line){.help = help, .options = rows}, argc, argv);
    return format;
}

bool status_wants_prometheus(int argc, char **argv)
{
    return read_format(argc, argv) == FORMAT_PROMETHEUS;
}

int command_status(int argc, char **argv)
{
    enum format format = read_format(argc, argv);
    struct paths paths;
    if (paths_init(&paths, PATHS_CLIENT) < 0)
        return EXIT_FAILURE;
    AUTO_JSON json_t *status = NULL;
    int error = request_status(paths.socket, &status);
    if (error < 0)
        status = explain_silence(&paths, error);
    json_object_set_new(status, "running", json_boolean(error == 0));
    json_object_set_new(status, "socket", json_text(paths.socket));
    status_add_files(status, &paths);
    if (format == FORMAT_PROMETHEUS) {
        AUTO_JSON json_t *statuses = json_pack("[O]", status);
        prometheus_print(statuses);
    } else if (format == FORMAT_JSON) {
        json_print_line(json_incref(status));
    } else {
        print_text(status, paths.socket);
    }
    paths_deinit(&paths);
    return error < 0 ? EXIT_NO_DAEMON : EXIT_SUCCESS;
}
