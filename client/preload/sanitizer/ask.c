#include "client/preload/sanitizer/ask.h"

#include "client/preload/sanitizer/own_symbolizer.h"
#include "client/preload/sanitizer/prefetch.h"
#include "lib/raw/phrase.h"
#include "lib/raw/run_link.h"
#include "lib/raw/settings.h"
#include "lib/raw/system_call.h"

enum {
    ANSWER_SIZE_MAX = 16 * 1024,
    BATCH_MAX = WIRE_QUERIES_MAX,
    BATCH_MODULES_MAX = WIRE_DESCRIPTORS_MAX,
    PAUSE_AFTER_FAILURE_MS = 30 * 1000,
    PAUSE_AFTER_BUSY_NS = 2 * 1000 * 1000,
    INDEX_WAIT_MAX_MS = 10 * 60 * 1000,
    RUN_ATTEMPTS_MAX = 100 * 1000, /* each takes the run a millisecond or more */
};

struct request {
    struct question questions[BATCH_MAX];
    size_t count;
    struct known_module *modules[BATCH_MODULES_MAX];
    int files[BATCH_MODULES_MAX];
    size_t module_count, file_count;
};

/* It is mapped, and only the pages in use take memory. */
struct workspace {
    struct request request;
    struct answers answers;
    uint8_t message[BATCH_MODULES_MAX * (PATH_MAX + 512) + BATCH_MAX * 32];
    uint8_t reply[BATCH_MAX * (ANSWER_SIZE_MAX + 16) + 1024];
};

static struct workspace *workspace;
static uint64_t daemon_paused_until, all_paused_until;

/* The module's number in the request, to which it is added if it is new and there is room. */
static size_t number_module(struct request *request, struct known_module *module)
{
    size_t number = 0;
    while (number < request->module_count && request->modules[number] != module)
        number++;
    if (number == request->module_count && number < BATCH_MODULES_MAX)
        request->modules[request->module_count++] = module;
    return number;
}

/* Takes as many of the questions as have room for their modules. */
static struct bytes write_request(struct request *request, unsigned flags)
{
    size_t count = request->module_count = 0;
    while (count < request->count &&
           number_module(request, request->questions[count].module) < BATCH_MODULES_MAX)
        count++;
    request->count = count;
    struct wire_writer writer = {workspace->message, sizeof workspace->message, 0};
    wire_put_header(&writer, WIRE_LOOKUP, (uint8_t[WIRE_ID_SIZE]){0});
    for (size_t i = 0; i < request->module_count; i++) {
        int file = modules_put(&writer, request->modules[i], i, true);
        if (file >= 0)
            request->files[request->file_count++] = file;
    }
    for (size_t i = 0; i < count; i++) {
        const struct question *question = &request->questions[i];
        size_t mark = wire_begin_record(&writer, WIRE_QUERY);
        wire_put_integer(&writer, question->kind, 1);
        wire_put_integer(&writer, question->flags | flags, 1);
        wire_put_integer(&writer, number_module(request, question->module), 2);
        wire_put_integer(&writer, ANSWER_SIZE_MAX, 4);
        wire_put_integer(&writer, question->offset, 8);
        wire_end_record(&writer, mark);
    }
    wire_end_message(&writer);
    return (struct bytes){writer.data, writer.size};
}

/* The first question is remembered last, so that no other can take its slot. */
static int take_answers(const struct request *request, struct cursor records)
{
    struct bytes first = {0};
    for (size_t i = 0; i < request->count; i++) {
        uint16_t type;
        struct cursor fields;
        if (!wire_next_record(&records, &type, &fields) || type != WIRE_ANSWER)
            return -EBADMSG;
        struct bytes answer = cursor_bytes(&fields, cursor_left(&fields));
        if (i)
            answers_add(&workspace->answers, &request->questions[i], answer);
        else
            first = answer;
    }
    answers_add(&workspace->answers, request->questions, first);
    return WIRE_OK;
}

/* Returns the result, or a negative errno, and closes the connection, which may be an errno too.
 * `flags` are added to each question's. */
static int exchange(int connection, unsigned flags, uint64_t deadline)
{
    if (connection < 0)
        return connection;
    struct request *request = &workspace->request;
    struct bytes message = write_request(request, flags);
    struct reply reply;
    int result = transport_exchange(
        connection, &(struct outgoing){&message, 1, request->files, request->file_count}, deadline,
        workspace->reply, sizeof workspace->reply, &reply);
    while (request->file_count)
        system_close(request->files[--request->file_count]);
    system_close(connection);
    result = result < 0 ? result : (int)reply.result;
    return result == WIRE_OK ? take_answers(request, reply.records) : result;
}

static int exchange_with_daemon(unsigned flags, uint64_t deadline)
{
    return exchange(transport_connect(NULL, deadline), flags, deadline);
}

/* A first index can take longer than the deadline. So the deadline bounds the daemon's silence:
 * each prompt "not ready" starts it again. */
static int ask_daemon(void)
{
    unsigned patience_ms = settings_deadline_ms();
    uint64_t deadline = transport_deadline(patience_ms);
    uint64_t last_moment = transport_deadline(INDEX_WAIT_MAX_MS);
    for (;;) {
        int result = exchange_with_daemon(WIRE_QUERY_NO_WAIT, deadline);
        if (result == WIRE_BUSY && transport_deadline(0) < deadline) {
            SYSTEM_CALL(ppoll, NULL, 0, (&(struct kernel_time){0, PAUSE_AFTER_BUSY_NS}));
            continue;
        }
        if (result != WIRE_NOT_READY)
            return result;
        if (transport_deadline(0) > last_moment)
            return -ETIMEDOUT;
        deadline = transport_deadline(patience_ms);
        if (exchange_with_daemon(0, transport_deadline(patience_ms / 4)) == WIRE_OK)
            return WIRE_OK;
    }
}

/* The run passes the question on to the daemon, with files that it opens by their paths. */
static int ask_run(void)
{
    struct request *request = &workspace->request;
    request->count = 1;
    struct bytes message = write_request(request, WIRE_QUERY_NO_WAIT);
    while (request->file_count)
        system_close(request->files[--request->file_count]);
    for (int attempts = 0; run_mailbox && attempts < RUN_ATTEMPTS_MAX; attempts++) {
        uint64_t end = mailbox_post(run_mailbox, &message, 1);
        int size = end ? mailbox_get_reply(run_mailbox, end, workspace->reply) : -ENOTCONN;
        if (size == -EAGAIN)
            continue;
        struct reply reply;
        if (size < 0 ||
            transport_read_reply((struct bytes){workspace->reply, (size_t)size}, &reply) < 0)
            break;
        if (reply.result == WIRE_OK)
            return take_answers(request, reply.records);
        if (reply.result != WIRE_NOT_READY && reply.result != WIRE_BUSY)
            break;
    }
    return -ENOTCONN;
}

static int ask_anyone(void)
{
    int result = ask_daemon_has_failed() ? -ENOTCONN : ask_daemon();
    if (result == WIRE_OK)
        return result;
    if (result == -EMFILE || system_calls_are_barred)
        return ask_run();
    if (!ask_daemon_has_failed())
        daemon_paused_until = transport_deadline(PAUSE_AFTER_FAILURE_MS);
    result = exchange(own_symbolizer_connect(), 0, transport_deadline(INDEX_WAIT_MAX_MS));
    return result == WIRE_OK ? result : ask_run();
}

static bool fetch(const struct question *question)
{
    struct request *request = &workspace->request;
    if (transport_deadline(0) < all_paused_until)
        return false;
    *request->questions = *question;
    request->count = 1;
    if (question->is_in_report && question->kind == WIRE_QUERY_CODE)
        request->count += prefetch_questions(&workspace->answers, question, request->questions + 1,
                                             BATCH_MAX - 1);
    if (ask_anyone() == WIRE_OK)
        return true;
    all_paused_until = transport_deadline(PAUSE_AFTER_FAILURE_MS);
    return false;
}

bool ask(const struct question *question, struct phrase *out)
{
    if ((!workspace && !(workspace = system_map(sizeof *workspace))) ||
        (!answers_find(&workspace->answers, question) && !fetch(question)))
        return false;
    phrase_add(out, answers_find(&workspace->answers, question));
    return true;
}

bool ask_daemon_has_failed(void)
{
    return transport_deadline(0) < daemon_paused_until;
}
