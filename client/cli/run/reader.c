#include "client/cli/run/reader.h"

#include <sys/eventfd.h>

#include "client/cli/common/daemon_link.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/raw/mailbox.h"
#include "lib/raw/transport.h"
#include "lib/report/message.h"

enum {
    LAST_PART_MS = 2000, /* how long the end of a run waits for the next piece of a report */
    DAEMON_MS = 500,
    /* How often it looks for the messages of processes that cannot wake it. */
    BUSY_POLL_MS = 1,
    IDLE_POLL_MS = 50,
};

void reader_print(struct bytes text)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    if (!text.size)
        return;
    pthread_mutex_lock(&turn);
    file_write_all(STDERR_FILENO, text.data, text.size);
    pthread_mutex_unlock(&turn);
}

static void queue_finding(void *context, struct finding *finding)
{
    struct reader *reader = context;
    pthread_mutex_lock(&reader->lock);
    TAILQ_INSERT_TAIL(&reader->findings, finding, link);
    pthread_mutex_unlock(&reader->lock);
    eventfd_write(reader->event, 1);
}

struct finding *reader_take(struct reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    struct finding *finding = TAILQ_FIRST(&reader->findings);
    if (finding)
        TAILQ_REMOVE(&reader->findings, finding, link);
    pthread_mutex_unlock(&reader->lock);
    return finding;
}

/* Passes on the LOOKUP of a process that can make no socket, which asks about one module. Returns
 * the daemon's reply, or a refusal. */
static struct bytes look_up(const struct reader *reader, struct buffer *message,
                            struct bytes records, uint8_t memory[RUN_REPLY_MAX])
{
    AUTO_REPORT struct report asked = report_empty();
    report_from_records(&asked, records, NULL, 0);
    daemon_link_open_modules(&asked, 1);
    int file = asked.module_count ? asked.modules->file.fd : -1;
    static const uint8_t first_module_has_file[] = {WIRE_DESCRIPTORS, 0, 2, 0, 0, 0, 0, 0};
    if (file >= 0)
        buffer_add(message, first_module_has_file, sizeof first_module_has_file);
    struct bytes request = buffer_bytes(message);
    wire_end_message(&(struct wire_writer){(uint8_t *)message->data, request.size, request.size});

    uint64_t deadline = transport_deadline(DAEMON_MS);
    AUTO_CLOSE int connection = transport_connect(reader->socket, deadline);
    struct reply reply;
    int error =
        connection < 0
            ? connection
            : transport_exchange(connection, &(struct outgoing){&request, 1, &file, file >= 0},
                                 deadline, memory, RUN_REPLY_MAX, &reply);
    if (error == 0)
        return (struct bytes){memory, (size_t)(reply.records.end - memory)};
    struct wire_writer refusal = {memory, RUN_REPLY_MAX, 0};
    wire_put_reply(&refusal, asked.id, WIRE_DENIED, "", 0);
    return (struct bytes){memory, refusal.size};
}

static void take_message(struct reader *reader, struct buffer *message, uint64_t now_ms)
{
    uint8_t memory[RUN_REPLY_MAX];
    struct bytes reply = {0};
    struct wire_header header;
    struct cursor rest = cursor_over(buffer_bytes(message));
    bool has_header = wire_get_header(cursor_bytes(&rest, WIRE_HEADER_SIZE), &header);
    struct bytes records = cursor_bytes(&rest, cursor_left(&rest));
    if (!has_header)
        reader->streams.lost++;
    else if (header.type == WIRE_LOOKUP)
        reply = look_up(reader, message, records, memory);
    else
        streams_take(&reader->streams, header.id, records, now_ms);
    inbox_acknowledge(&reader->inbox, reply);
}

static uint64_t now_ms(void)
{
    return clock_monotonic() / 1000 + 1;
}

static int shorter(int a_ms, int b_ms)
{
    return a_ms < 0 || b_ms < a_ms ? b_ms : a_ms;
}

static void *read_mailbox(void *argument)
{
    struct reader *reader = argument;
    struct inbox *inbox = &reader->inbox;
    inbox_claim(inbox);
    AUTO_BUFFER struct buffer message = {0};
    uint64_t last_message_ms = 0, stop_ms = 0;
    for (bool is_closed = false; !is_closed || !inbox_is_empty(inbox);) {
        uint64_t now = now_ms();
        bool has_message = inbox_next(inbox, now, &message);
        if (has_message) {
            take_message(reader, &message, now);
            last_message_ms = now;
        }
        if (!stop_ms && reader->is_stopping)
            stop_ms = now;
        /* While messages wait, even behind one that is still being written, a stream's silence may
         * be the reader's own delay. */
        bool is_idle = !has_message && inbox_is_empty(inbox);
        int limit_ms = is_idle ? streams_tend(&reader->streams, now) : -1;
        if (stop_ms && (now - stop_ms > LAST_PART_MS ||
                        (!has_message && !streams_expect_more(&reader->streams)))) {
            inbox_close(inbox);
            is_closed = true;
        }
        if (stop_ms || __atomic_load_n(&inbox->mailbox->must_poll, __ATOMIC_RELAXED))
            limit_ms = shorter(limit_ms,
                               now - last_message_ms < IDLE_POLL_MS ? BUSY_POLL_MS : IDLE_POLL_MS);
        if (!has_message && !(is_closed && inbox_is_empty(inbox)))
            inbox_sleep(inbox, stop_ms ? &reader->is_done : &reader->is_stopping, limit_ms);
    }
    streams_finish(&reader->streams);
    reader->is_done = true;
    eventfd_write(reader->event, 1);
    return NULL;
}

int reader_start(struct reader *reader, struct run_mailbox *mailbox, const char *socket,
                 bool is_quiet)
{
    *reader = (struct reader){.event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                              .inbox.mailbox = mailbox,
                              .streams = {.found = queue_finding,
                                          .print = reader_print,
                                          .context = reader,
                                          .is_quiet = is_quiet},
                              .socket = strdup(socket),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&reader->findings);
    streams_init(&reader->streams);
    int error = reader->event < 0 || !reader->socket ? negative_errno() : 0;
    if (error == 0)
        error = -pthread_create(&reader->thread, NULL, read_mailbox, reader);
    if (error == 0)
        return 0;
    inbox_close(&reader->inbox);
    cleanup_close(&reader->event);
    free(reader->socket);
    return log_error(error, "cannot read the run's mailbox");
}

void reader_stop(struct reader *reader)
{
    reader->is_stopping = true;
    mailbox_wake(reader->inbox.mailbox);
}

size_t reader_finish(struct reader *reader)
{
    pthread_join(reader->thread, NULL);
    cleanup_close(&reader->event);
    free(reader->socket);
    return inbox_count_lost(&reader->inbox) + reader->streams.lost;
}
