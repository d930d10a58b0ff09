#include "client/preload/sanitizer/ask.h"

#include "client/preload/sanitizer/foresee.h"
#include "client/shim/phrase.h"
#include "client/shim/settings.h"
#include "client/shim/system_call.h"
#include "client/shim/transport.h"

enum {
    ANSWER_SIZE_MAX = 16 * 1024,
    BATCH_MAX = 128,
    BATCH_MODULES_MAX = 16,
    BATCHES_MAX = 2, /* the first frame may be in an interceptor, where no caller can be found */
    SLOT_COUNT = 64 * 1024,
    SLOT_SPAN = 4, /* no call instruction is much shorter */
    SLOTS_BETWEEN_MODULES = 40503,
    STORE_SIZE = 16 * 1024 * 1024,
    PAUSE_AFTER_FAILURE_MS = 30 * 1000,
    PAUSE_AFTER_NOT_READY_MS = 100,
    PAUSE_AFTER_BUSY_NS = 2 * 1000 * 1000,
    INDEX_WAIT_MAX_MS = 10 * 60 * 1000,
};

struct slot {
    uint64_t offset;
    uint32_t key; /* the module's serial and the kind; 0 in a free slot */
    uint32_t text;
};

struct workspace {
    struct slot slots[SLOT_COUNT];
    size_t store_used;
    struct question batch[BATCH_MAX];
    uint8_t request[BATCH_MODULES_MAX * (PATH_MAX + 512) + BATCH_MAX * 32];
    uint8_t reply[BATCH_MAX * (ANSWER_SIZE_MAX + 16) + 1024];
    char store[STORE_SIZE];
};

struct request {
    const struct question *questions;
    size_t count;
    struct known_module *modules[BATCH_MODULES_MAX];
    int files[BATCH_MODULES_MAX];
    size_t module_count, file_count;
};

static struct workspace *workspace;
static unsigned batch_count;
static uint64_t paused_until;
static int connection = -1;
static uint64_t connection_number;
static long keeping_pid;

static uint32_t key_of(const struct question *question)
{
    return question->module->serial << 1 | question->kind;
}

/* Neighbours share a page, since touching one costs more than a look-up. */
static struct slot *slot_of(const struct question *question)
{
    uint64_t first = (uint64_t)key_of(question) * SLOTS_BETWEEN_MODULES;
    return &workspace->slots[(first + question->offset / SLOT_SPAN) % SLOT_COUNT];
}

static void remember(const struct question *question, struct bytes answer)
{
    if (answer.size >= STORE_SIZE - workspace->store_used) {
        __builtin_memset(workspace->slots, 0, sizeof workspace->slots);
        workspace->store_used = 0;
    }
    struct wire_writer store = {(uint8_t *)workspace->store, STORE_SIZE, workspace->store_used};
    *slot_of(question) = (struct slot){question->offset, key_of(question), (uint32_t)store.size};
    wire_put_bytes(&store, answer.data, answer.size);
    wire_put_integer(&store, 0, 1);
    workspace->store_used = store.size;
}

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

static void put_modules(struct request *request, struct wire_writer *writer)
{
    size_t owners[BATCH_MODULES_MAX], count = 0;
    for (size_t i = 0; i < request->module_count; i++) {
        /* The daemon finds by its stamp a file that it has just seen. */
        struct known_module *module = request->modules[i];
        int file = module->answered_on == connection_number ? -1 : modules_open(module);
        if (file >= 0) {
            request->files[count] = file;
            owners[count++] = i;
        }
        wire_put_module(writer, &module->loaded.wire);
    }
    request->file_count = count;
    size_t mark = wire_begin_record(writer, WIRE_DESCRIPTORS);
    for (size_t i = 0; i < count; i++)
        wire_put_integer(writer, owners[i], 2);
    wire_end_record(writer, mark);
}

/* Takes as many of the questions as have room for their modules. */
static struct bytes write_request(struct request *request, unsigned flags)
{
    size_t count = 0;
    while (count < request->count &&
           number_module(request, request->questions[count].module) < BATCH_MODULES_MAX)
        count++;
    request->count = count;
    struct wire_writer writer = {workspace->request, sizeof workspace->request, 0};
    wire_put_header(&writer, WIRE_LOOKUP, (uint8_t[WIRE_ID_SIZE]){0});
    put_modules(request, &writer);
    for (size_t i = 0; i < count; i++) {
        const struct question *question = &request->questions[i];
        size_t mark = wire_begin_record(&writer, WIRE_QUERY);
        wire_put_integer(&writer, question->kind, 1);
        /* A runtime in the program is taken for clang's, unless gcc has compiled that program. */
        unsigned manner = question->module->loaded.is_executable ? WIRE_QUERY_AS_GCC : 0;
        wire_put_integer(&writer, question->flags | flags | manner, 1);
        wire_put_integer(&writer, number_module(request, question->module), 2);
        wire_put_integer(&writer, ANSWER_SIZE_MAX, 4);
        wire_put_integer(&writer, question->offset, 8);
        wire_end_record(&writer, mark);
    }
    wire_end_message(&writer);
    return (struct bytes){writer.data, writer.size};
}

static void hang_up(void)
{
    system_close(connection);
    connection = -1;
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
            remember(&request->questions[i], answer);
        else
            first = answer;
        request->questions[i].module->answered_on = connection_number;
    }
    remember(request->questions, first);
    return WIRE_OK;
}

/* Returns the daemon's result, or a negative errno. `flags` are added to each question's. */
static int exchange(const struct question *questions, size_t count, unsigned flags,
                    uint64_t deadline)
{
    connection_number += connection < 0;
    if (connection < 0 && (connection = transport_connect(NULL, deadline)) < 0)
        return connection;
    struct request request = {questions, count, .module_count = 0};
    struct bytes message = write_request(&request, flags);
    struct reply reply;
    int result = transport_exchange(
        connection, &(struct outgoing){&message, 1, request.files, request.file_count}, deadline,
        workspace->reply, sizeof workspace->reply, &reply);
    while (request.file_count)
        system_close(request.files[--request.file_count]);
    result = result < 0 ? result : (int)reply.result;
    if (result != WIRE_OK && result != WIRE_NOT_READY)
        hang_up();
    return result == WIRE_OK ? take_answers(&request, reply.records) : result;
}

/* True if the question is answered, along with those that should follow. */
static bool ask_ahead(const struct question *question, uint64_t deadline)
{
    struct question *batch = workspace->batch;
    if (!question->is_in_fatal_report || question->kind != WIRE_QUERY_CODE ||
        batch_count == BATCHES_MAX)
        return false;
    batch[0] = *question;
    size_t count = 1 + foresee_questions(question, batch + 1, BATCH_MAX - 1);
    batch_count++;
    return count > 1 && exchange(batch, count, WIRE_QUERY_NO_WAIT, deadline) == WIRE_OK;
}

/* A first index can take longer than the deadline, and giving up could change the verdict. So the
 * deadline bounds the daemon's silence: each prompt "not ready" starts it again. */
static int converse(const struct question *question)
{
    unsigned patience_ms = settings_deadline_ms();
    uint64_t deadline = transport_deadline(patience_ms);
    uint64_t last_moment = transport_deadline(INDEX_WAIT_MAX_MS);
    if (ask_ahead(question, deadline))
        return WIRE_OK;
    for (;;) {
        int result = exchange(question, 1, WIRE_QUERY_NO_WAIT, deadline);
        if (result == WIRE_BUSY && transport_deadline(0) < deadline) {
            SYSTEM_CALL(ppoll, NULL, 0, (&(struct kernel_time){0, PAUSE_AFTER_BUSY_NS}));
            continue;
        }
        if (result != WIRE_NOT_READY || question->flags & WIRE_QUERY_NO_WAIT)
            return result;
        if (transport_deadline(0) > last_moment)
            return -ETIMEDOUT;
        deadline = transport_deadline(patience_ms);
        if (exchange(question, 1, 0, transport_deadline(patience_ms / 4)) == WIRE_OK)
            return WIRE_OK;
    }
}

static void tell_of_failure(int result)
{
    char memory[256];
    struct phrase line = phrase_over(memory, sizeof memory);
    phrase_add(&line, "symd: the daemon ");
    phrase_add(&line, result == -ETIMEDOUT ? "did not answer within the deadline"
                      : result < 0         ? "cannot be reached"
                                           : "refused a look-up");
    phrase_add(&line, ", so this process has no names for its frames or its suppressions. "
                      "`symctl filter` can add them to its report later.\n");
    SYSTEM_CALL(write, STDERR_FILENO, line.text, line.size);
}

static bool fetch(const struct question *question)
{
    uint64_t now = transport_deadline(0);
    if (now < paused_until ||
        (question->flags & WIRE_QUERY_NO_WAIT && now < question->module->not_ready_until))
        return false;
    bool keep = keeping_pid && keeping_pid == SYSTEM_CALL(getpid);
    if (!keep)
        connection = -1; /* one that was kept is a parent's */
    int result = converse(question);
    if (!keep)
        hang_up();
    if (result == WIRE_NOT_READY) {
        question->module->not_ready_until = transport_deadline(PAUSE_AFTER_NOT_READY_MS);
    } else if (result != WIRE_OK) {
        paused_until = transport_deadline(PAUSE_AFTER_FAILURE_MS);
        tell_of_failure(result);
    }
    return result == WIRE_OK;
}

bool ask_is_remembered(const struct question *question)
{
    const struct slot *slot = workspace ? slot_of(question) : NULL;
    return slot && slot->key == key_of(question) && slot->offset == question->offset;
}

bool ask_daemon(const struct question *question, char *out, size_t capacity)
{
    if ((!workspace && !(workspace = system_map(sizeof *workspace))) ||
        (!ask_is_remembered(question) && !fetch(question)))
        return false;
    const struct slot *slot = slot_of(question);
    struct phrase answer = phrase_over(out, capacity);
    phrase_add(&answer, workspace->store + slot->text);
    return !answer.cut;
}

bool ask_has_failed(void)
{
    return transport_deadline(0) < paused_until;
}

void ask_keep_connection(void)
{
    long pid = SYSTEM_CALL(getpid);
    if (keeping_pid != pid)
        connection = -1;
    keeping_pid = pid;
}
