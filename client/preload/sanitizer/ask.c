#include "client/preload/sanitizer/ask.h"

#include "client/shim/phrase.h"
#include "client/shim/settings.h"
#include "client/shim/system_call.h"
#include "client/shim/transport.h"

enum {
    ANSWER_SIZE_MAX = 16 * 1024,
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
    uint8_t request[PATH_MAX + 512];
    uint8_t reply[ANSWER_SIZE_MAX + 1024];
    char store[STORE_SIZE];
};

static struct workspace *workspace;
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

static struct bytes write_request(const struct question *question, unsigned flags, bool has_file)
{
    struct wire_writer writer = {workspace->request, sizeof workspace->request, 0};
    wire_put_header(&writer, WIRE_LOOKUP, (uint8_t[WIRE_ID_SIZE]){0});
    wire_put_module(&writer, &question->module->loaded.wire);
    size_t mark = wire_begin_record(&writer, WIRE_DESCRIPTORS);
    if (has_file)
        wire_put_integer(&writer, 0, 2);
    wire_end_record(&writer, mark);
    mark = wire_begin_record(&writer, WIRE_QUERY);
    wire_put_integer(&writer, question->kind, 1);
    wire_put_integer(&writer, flags, 1);
    wire_put_integer(&writer, 0, 2);
    wire_put_integer(&writer, ANSWER_SIZE_MAX, 4);
    wire_put_integer(&writer, question->offset, 8);
    wire_end_record(&writer, mark);
    wire_end_message(&writer);
    return (struct bytes){writer.data, writer.size};
}

static void hang_up(void)
{
    system_close(connection);
    connection = -1;
}

/* Returns the daemon's result, or a negative errno. */
static int exchange(const struct question *question, unsigned flags, uint64_t deadline)
{
    connection_number += connection < 0;
    if (connection < 0 && (connection = transport_connect(NULL, deadline)) < 0)
        return connection;
    /* The daemon finds by its stamp a file that it has just seen. */
    bool is_known = question->module->answered_on == connection_number;
    int file = is_known ? -1 : module_open(&question->module->loaded.wire);
    struct bytes request = write_request(question, flags, file >= 0);
    struct reply reply;
    int result = transport_exchange(connection, &(struct outgoing){&request, 1, &file, file >= 0},
                                    deadline, workspace->reply, sizeof workspace->reply, &reply);
    system_close(file);
    if (result < 0 || (reply.result != WIRE_OK && reply.result != WIRE_NOT_READY))
        hang_up();
    if (result < 0 || reply.result != WIRE_OK)
        return result < 0 ? result : (int)reply.result;

    uint16_t type;
    struct cursor fields;
    if (!wire_next_record(&reply.records, &type, &fields) || type != WIRE_ANSWER)
        return -EBADMSG;
    question->module->answered_on = connection_number;
    remember(question, cursor_bytes(&fields, cursor_left(&fields)));
    return WIRE_OK;
}

/* A first index can take longer than the deadline, and giving up could change the verdict. So the
 * deadline bounds the daemon's silence: each prompt "not ready" starts it again. */
static int converse(const struct question *question)
{
    unsigned patience_ms = settings_deadline_ms();
    uint64_t deadline = transport_deadline(patience_ms);
    uint64_t last_moment = transport_deadline(INDEX_WAIT_MAX_MS);
    for (;;) {
        int result = exchange(question, question->flags | WIRE_QUERY_NO_WAIT, deadline);
        if (result == WIRE_BUSY && transport_deadline(0) < deadline) {
            SYSTEM_CALL(ppoll, NULL, 0, (&(struct kernel_time){0, PAUSE_AFTER_BUSY_NS}));
            continue;
        }
        if (result != WIRE_NOT_READY || question->flags & WIRE_QUERY_NO_WAIT)
            return result;
        if (transport_deadline(0) > last_moment)
            return -ETIMEDOUT;
        deadline = transport_deadline(patience_ms);
        if (exchange(question, question->flags, transport_deadline(patience_ms / 4)) == WIRE_OK)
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
