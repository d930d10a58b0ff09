/* Load on a daemon, as the shim makes it: a connection, the descriptors and a new id per report.
 *
 *     load SOCKET REPORTS.jsonl CLIENTS COUNT [RATE]
 *
 * The raw reports in the file are sent in turn. Prints the seconds until all COUNT were stored, and
 * the median and 99th percentile of the seconds to the acknowledgement. With RATE, reports are due
 * evenly, that many a second, and one that starts late has its lateness counted. */
#include <pthread.h>
#include <stdio.h>

#include "client/cli/common/request.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/raw/transport.h"
#include "lib/report/json.h"
#include "lib/report/message.h"

enum {
    SAMPLES_MAX = 50000,
    CLIENTS_MAX = 1000,
    DEADLINE_MILLISECONDS = 60000,
};

struct sample {
    struct report report;
    struct buffer message;
    int fds[WIRE_DESCRIPTORS_MAX];
    size_t fd_count;
};

static struct {
    const char *socket;
    struct sample samples[SAMPLES_MAX];
    size_t sample_count, clients, count;
    uint64_t rate, start;
    uint64_t *latencies;
} load;

static void require(int result, const char *what)
{
    if (result < 0) {
        log_error(result, "cannot %s", what);
        exit(EXIT_FAILURE);
    }
}

static void add_sample(struct bytes json)
{
    require(load.sample_count < SAMPLES_MAX ? 0 : -E2BIG, "keep the reports");
    struct sample *sample = &load.samples[load.sample_count++];
    sample->report = report_empty();
    require(report_from_json(&sample->report, json, REPORT_RAW), "read a report");
    for (size_t i = 0; i < sample->report.module_count; i++) {
        struct module_file *file = &sample->report.modules[i].file;
        const struct report *first = &load.samples->report;
        bool is_open = sample != load.samples && i < first->module_count &&
                       strcmp(first->modules[i].file.path, file->path) == 0;
        file->fd = is_open ? first->modules[i].file.fd : file_open_regular(AT_FDCWD, file->path, 0);
        require(file->fd, "open a module");
        file->stamp = file_stamp_at(file->path);
    }
    int fd_count = report_to_message(&sample->report, &sample->message, sample->fds);
    require(fd_count, "encode a report");
    sample->fd_count = (size_t)fd_count;
}

static void read_samples(const char *path)
{
    AUTO_BUFFER struct buffer content = {0};
    require(file_load(AT_FDCWD, path, REPORT_JSON_INPUT_MAX, &content), "read the reports");
    for (const char *line = buffer_text(&content), *end; (end = strchr(line, '\n')); line = end + 1)
        add_sample((struct bytes){(const uint8_t *)line, (size_t)(end - line)});
    require(load.sample_count ? 0 : -ENODATA, "read the reports");
}

static void submit(const struct sample *sample)
{
    uint8_t header[WIRE_HEADER_SIZE], memory[1024];
    struct bytes message = buffer_bytes(&sample->message);
    memcpy(header, message.data, sizeof header);
    transport_make_id(header + WIRE_HEADER_SIZE - WIRE_ID_SIZE);
    struct bytes pieces[] = {{header, sizeof header},
                             {message.data + sizeof header, message.size - sizeof header}};
    struct outgoing request = {pieces, COUNT_OF(pieces), sample->fds, sample->fd_count};
    uint64_t deadline = transport_deadline(DEADLINE_MILLISECONDS);
    AUTO_CLOSE int connection = transport_connect(load.socket, deadline);
    require(connection, "connect");
    struct reply reply;
    require(transport_exchange(connection, &request, deadline, memory, sizeof memory, &reply),
            "submit");
    if (reply.result != WIRE_OK) {
        log_message("refused: %.*s", (int)reply.text.size, (const char *)reply.text.data);
        exit(EXIT_FAILURE);
    }
}

static uint64_t wait_for_turn(size_t number)
{
    if (!load.rate)
        return clock_monotonic();
    uint64_t due = load.start + number * MICROSECONDS_PER_SECOND / load.rate;
    struct timespec moment = {(time_t)(due / MICROSECONDS_PER_SECOND),
                              (long)(due % MICROSECONDS_PER_SECOND * 1000)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &moment, NULL);
    return due;
}

static void *run_client(void *first_latency)
{
    for (size_t number = (size_t)((uint64_t *)first_latency - load.latencies); number < load.count;
         number += load.clients) {
        uint64_t due = wait_for_turn(number);
        submit(&load.samples[number % load.sample_count]);
        load.latencies[number] = clock_monotonic() - due;
    }
    return NULL;
}

static int compare_latencies(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static double in_seconds(uint64_t microseconds)
{
    return (double)microseconds / MICROSECONDS_PER_SECOND;
}

int main(int argc, char **argv)
{
    if (argc > 4) {
        load.clients = strtoul(argv[3], NULL, 10);
        load.count = strtoul(argv[4], NULL, 10);
        load.rate = argc > 5 ? strtoul(argv[5], NULL, 10) : 0;
    }
    if (!load.clients || load.clients > CLIENTS_MAX || load.count < load.clients) {
        log_message("usage: load SOCKET REPORTS.jsonl CLIENTS COUNT [RATE]");
        return EXIT_FAILURE;
    }
    load.socket = argv[1];
    read_samples(argv[2]);
    load.latencies = calloc(load.count, sizeof *load.latencies);
    require(load.latencies ? 0 : -ENOMEM, "keep the latencies");

    pthread_t threads[CLIENTS_MAX];
    size_t started = 0;
    load.start = clock_monotonic();
    for (; started < load.clients; started++)
        require(-pthread_create(&threads[started], NULL, run_client, &load.latencies[started]),
                "start a client");
    while (started)
        pthread_join(threads[--started], NULL);
    AUTO_BUFFER struct buffer cause = {0};
    require(request_wait(load.socket, WIRE_SELECT_RUN, "", &cause) == WIRE_OK ? 0 : -EIO,
            "have the reports stored");
    uint64_t elapsed = clock_monotonic() - load.start;

    qsort(load.latencies, load.count, sizeof *load.latencies, compare_latencies);
    printf("%f %f %f\n", in_seconds(elapsed), in_seconds(load.latencies[load.count / 2]),
           in_seconds(load.latencies[load.count * 99 / 100]));
    return EXIT_SUCCESS;
}
