#include "client/shim/deliver.h"

#include "client/shim/isolate.h"
#include "lib/raw/module.h"
#include "lib/raw/process.h"
#include "lib/raw/run_link.h"
#include "lib/raw/system_call.h"

enum {
    REPLY_SIZE = 1024,
    SPOOL_SECONDS = 5,
    SPARE_DESCRIPTORS = 2, /* the most that are open beside the modules' */
};

struct delivery {
    struct wire_writer message;
    struct bytes rest;
    uint32_t pid;
    uint64_t deadline;
    bool may_give_up; /* with -EMFILE, rather than go without a file */
    int result;
};

struct module_files {
    int fds[WIRE_DESCRIPTORS_MAX];
    size_t count;
    uint8_t record[WIRE_RECORD_HEADER_SIZE + 2 * WIRE_DESCRIPTORS_MAX];
    size_t record_size;
};

static struct cursor records_of(const struct wire_writer *message)
{
    return cursor_over(
        (struct bytes){message->data + WIRE_HEADER_SIZE, message->size - WIRE_HEADER_SIZE});
}

/* False if the process ran out of descriptors. */
static bool open_modules(const struct wire_writer *message, struct module_files *files)
{
    struct wire_writer numbers = {files->record, sizeof files->record, 0};
    size_t mark = wire_begin_record(&numbers, WIRE_DESCRIPTORS);
    struct cursor records = records_of(message), fields;
    int fd = 0;
    files->count = 0;
    for (size_t number = 0; fd != -EMFILE && files->count < WIRE_DESCRIPTORS_MAX &&
                            wire_next_of_type(&records, WIRE_MODULE, &fields);
         number++) {
        struct wire_module module;
        wire_get_module(&fields, &module);
        if ((fd = module_open_file(&module)) >= 0) {
            files->fds[files->count++] = fd;
            wire_put_integer(&numbers, number, 2);
        }
    }
    wire_end_record(&numbers, mark);
    files->record_size = numbers.size;
    return fd != -EMFILE;
}

static void set_size(struct wire_writer message, const struct outgoing *outgoing)
{
    message.size = 0;
    for (size_t i = 0; i < outgoing->piece_count; i++)
        message.size += outgoing->pieces[i].size;
    wire_end_message(&message);
}

/* Returns the daemon's result, or a negative errno. With no `reply` it goes to the run. */
static int send_with_files(const struct delivery *delivery, int connection, struct bytes pieces[4],
                           void *memory, size_t capacity, struct reply *reply)
{
    struct module_files files;
    int result = -EMFILE;
    if (open_modules(&delivery->message, &files) || !delivery->may_give_up) {
        pieces[3] = (struct bytes){files.record, files.record_size};
        struct outgoing request = {pieces, 4, files.fds, files.count};
        set_size(delivery->message, &request);
        if (!reply)
            result = run_link_send((struct run_part){.kind = RUN_PART_REPORT}, &request)
                         ? WIRE_OK
                         : -ENOTCONN;
        else if ((result = transport_exchange(connection, &request, delivery->deadline, memory,
                                              capacity, reply)) == 0)
            result = (int)reply->result;
        pieces[3] = (struct bytes){0};
    }
    for (size_t i = 0; i < files.count; i++)
        system_close(files.fds[i]);
    return result;
}

static int offer(const struct delivery *delivery, struct bytes pieces[4], void *memory,
                 size_t capacity, struct reply *reply)
{
    int connection = transport_connect(NULL, delivery->deadline);
    if (connection < 0)
        return connection;
    int result = send_with_files(delivery, connection, pieces, memory, capacity, reply);
    system_close(connection);
    return result;
}

/* Leaves the last piece empty. */
static void list_pieces(const struct delivery *delivery, struct bytes pieces[4])
{
    const struct wire_writer *message = &delivery->message;
    struct wire_writer process = {message->data + message->size, message->capacity - message->size,
                                  0};
    struct cursor records = records_of(message), fields;
    if (!wire_next_of_type(&records, WIRE_PROCESS, &fields))
        process_put_record(&process, delivery->pid);
    pieces[0] = (struct bytes){message->data, message->size};
    pieces[1] = delivery->rest;
    pieces[2] = (struct bytes){process.data, process.size};
    pieces[3] = (struct bytes){0};
}

static int send_or_spool(const struct delivery *delivery)
{
    struct bytes pieces[4];
    list_pieces(delivery, pieces);
    uint8_t memory[REPLY_SIZE];
    struct reply reply;
    /* Only the preload has mapped a mailbox by now. */
    int result = run_mailbox ? send_with_files(delivery, -1, pieces, NULL, 0, NULL) : -ENOTCONN;
    if (result == -ENOTCONN)
        result = offer(delivery, pieces, memory, sizeof memory, &reply);
    if (result == WIRE_OK)
        return DELIVER_SENT;
    if (result == WIRE_MALFORMED || result == WIRE_TOO_LARGE)
        return result == WIRE_MALFORMED ? -EBADMSG : -E2BIG;
    if (result == -EMFILE && delivery->may_give_up)
        return result;
    struct outgoing file = {.pieces = pieces, .piece_count = 3};
    set_size(delivery->message, &file);
    result = transport_spool(&file);
    return result < 0 ? result : DELIVER_SPOOLED;
}

/* The child closes its own copies. The host's descriptors stay open. */
static void deliver_from_child(void *argument)
{
    struct delivery *delivery = argument;
    for (int i = 1; i <= WIRE_DESCRIPTORS_MAX + SPARE_DESCRIPTORS; i++)
        system_close(STDERR_FILENO + i);
    delivery->result = send_or_spool(delivery);
}

int deliver_report(const struct wire_writer *message, struct bytes rest, uint32_t pid,
                   unsigned deadline_ms)
{
    if (process_is_private()) {
        run_link_tell_blind(RUN_BLIND_PRIVATE, NULL, -1);
        return -EPERM;
    }
    if (message->size > message->capacity)
        return -EINVAL;
    struct delivery delivery = {*message, rest, pid, transport_deadline(deadline_ms), true, 0};
    delivery.result = send_or_spool(&delivery);
    if (delivery.result == -EMFILE) {
        delivery.may_give_up = false;
        if (!isolate_run(deliver_from_child, &delivery, deadline_ms / 1000 + SPOOL_SECONDS))
            delivery.result = send_or_spool(&delivery);
    }
    if (delivery.result < 0)
        run_link_tell_blind(RUN_BLIND_NOT_STORED, NULL, -1);
    return delivery.result;
}

int deliver_request(const struct wire_writer *message, struct bytes rest, uint32_t pid,
                    unsigned deadline_ms, void *memory, size_t capacity, struct reply *reply)
{
    if (process_is_private())
        return -EPERM;
    struct delivery delivery = {*message, rest, pid, transport_deadline(deadline_ms), false, 0};
    struct bytes pieces[4];
    list_pieces(&delivery, pieces);
    return offer(&delivery, pieces, memory, capacity, reply);
}
