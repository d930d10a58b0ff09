/* The C API, but for its stacks. */
#include "client/shim/symd.h"

#include <limits.h>

#include "client/shim/deliver.h"
#include "client/shim/draft.h"
#include "lib/raw/phrase.h"
#include "lib/raw/settings.h"
#include "lib/raw/system_call.h"
#include "lib/raw/transport.h"

_Static_assert((int)SYMD_LOCATION_HEAP == LOCATION_HEAP &&
                   (int)SYMD_LOCATION_STACK == LOCATION_STACK &&
                   (int)SYMD_LOCATION_TLS == LOCATION_TLS &&
                   (int)SYMD_LOCATION_GLOBAL == LOCATION_GLOBAL && (int)SYMD_SENT == DELIVER_SENT &&
                   (int)SYMD_SPOOLED == DELIVER_SPOOLED,
               "the API's values are passed on as they are");

enum {
    HEADER_TYPE_OFFSET = 6
};

struct location {
    enum location_kind kind;
    int module, descriptor;
    uint64_t address, size, thread;
    const char *name;
};

static __attribute__((constructor)) void start(void)
{
    transport_note_root();
}

struct symd_report *symd_begin(void *memory, size_t size, const char *title, const char *kind)
{
    return draft_begin(memory, size, title, kind, NULL);
}

const char *symd_id(const struct symd_report *report)
{
    return report ? report->id : "";
}

int symd_add_module(struct symd_report *report, const char *path, uint64_t bias, uint64_t start,
                    uint64_t end, const void *build_id, size_t build_id_size)
{
    char memory[PATH_MAX];
    struct phrase label = phrase_over(memory, sizeof memory);
    if (path && *path)
        phrase_add_absolute(&label, path);
    if (!report || label.cut || start >= end || build_id_size > BUILD_ID_MAX ||
        (build_id_size && !build_id))
        return -EINVAL;
    struct wire_module module = {.bias = bias,
                                 .start = start,
                                 .end = end,
                                 .build_id.size = (uint8_t)build_id_size,
                                 .path = {(const uint8_t *)label.text, label.size}};
    struct wire_writer id = {module.build_id.bytes, BUILD_ID_MAX, 0};
    wire_put_bytes(&id, build_id, build_id_size);
    struct stat status;
    if (label.size && system_stat(AT_FDCWD, label.text, &status) == 0)
        module.stamp = file_stamp_of(&status);
    return draft_add_module(report, &module, DRAFT_GIVEN) < 0 ? -ENOSPC : 0;
}

static int add_location(struct symd_report *report, const struct location *location)
{
    if (!report)
        return -EINVAL;
    struct wire_writer writer;
    draft_open(report, WIRE_LOCATION, &writer);
    wire_put_integer(&writer, location->kind, 1);
    wire_put_integer(&writer, (uint64_t)location->module, 2);
    wire_put_integer(&writer, location->address, 8);
    wire_put_integer(&writer, location->size, 8);
    wire_put_integer(&writer, location->thread, 8);
    wire_put_integer(&writer, (uint32_t)location->descriptor, 4);
    wire_put_text(&writer, location->name);
    return draft_close(report, &writer, DRAFT_LOCATIONS);
}

int symd_add_placeholder(struct symd_report *report, uint64_t address)
{
    if (!report)
        return -EINVAL;
    report->call++;
    struct location location = {.kind = LOCATION_PENDING,
                                .module = draft_module_at(report, address),
                                .address = address,
                                .thread = WIRE_NO_THREAD};
    return location.module < 0 ? location.module : add_location(report, &location);
}

int symd_add_location(struct symd_report *report, int kind, uint64_t address, uint64_t size,
                      uint64_t thread, const char *name)
{
    if (kind < LOCATION_HEAP || kind > LOCATION_GLOBAL || kind == LOCATION_FD)
        return -EINVAL;
    return add_location(report, &(struct location){(enum location_kind)kind, WIRE_ANY_MODULE, 0,
                                                   address, size, thread, name});
}

int symd_add_descriptor(struct symd_report *report, int descriptor, uint64_t thread,
                        const char *name)
{
    if (descriptor < 0)
        return -EINVAL;
    return add_location(
        report, &(struct location){LOCATION_FD, WIRE_ANY_MODULE, descriptor, 0, 0, thread, name});
}

int symd_add_thread(struct symd_report *report, uint64_t thread, uint64_t parent, const char *name)
{
    if (!report || thread == SYMD_NO_THREAD)
        return -EINVAL;
    struct wire_writer writer = report->message;
    wire_put_thread(&writer, &(struct wire_thread){.id = thread, .parent = parent, .name = name});
    return draft_keep(report, &writer, DRAFT_THREADS);
}

int symd_add_note(struct symd_report *report, const char *key, const char *value)
{
    if (!report)
        return -EINVAL;
    return draft_add_note(report, key, value);
}

static unsigned deadline_or_default(int deadline_ms)
{
    return deadline_ms < 0 ? settings_deadline_ms() : (unsigned)deadline_ms;
}

int symd_submit(struct symd_report *report, int deadline_ms)
{
    if (!report)
        return -EINVAL;
    return deliver_report(&report->message, (struct bytes){0}, report->pid,
                          deadline_or_default(deadline_ms));
}

/* The report goes as a RENDER request, and the reply is read into `text`. */
static int ask_for_text(struct symd_report *report, char *text, size_t size, unsigned deadline_ms,
                        struct reply *reply)
{
    uint8_t memory[WIRE_RECORD_HEADER_SIZE + 4];
    struct wire_writer room = {memory, sizeof memory, 0};
    size_t mark = wire_begin_record(&room, WIRE_ROOM);
    wire_put_integer(&room, size - WIRE_REPLY_SIZE, 4);
    wire_end_record(&room, mark);
    report->message.data[HEADER_TYPE_OFFSET] = WIRE_RENDER;
    int result = deliver_request(&report->message, (struct bytes){memory, room.size}, report->pid,
                                 deadline_ms, text, size, reply);
    report->message.data[HEADER_TYPE_OFFSET] = WIRE_SUBMIT;
    return result;
}

int symd_get_text(struct symd_report *report, char *text, size_t size, int deadline_ms)
{
    if (text && size)
        *text = '\0';
    if (!report || !text || size < SYMD_TEXT_MIN)
        return -EINVAL;
    struct reply reply = {0};
    int result = ask_for_text(report, text, size < WIRE_MESSAGE_MAX ? size : WIRE_MESSAGE_MAX,
                              deadline_or_default(deadline_ms), &reply);
    size_t length = result == WIRE_OK || result == WIRE_NO_SPACE ? reply.text.size : 0;
    for (size_t i = 0; i < length; i++)
        text[i] = (char)reply.text.data[i];
    text[length] = '\0';
    if (result == WIRE_OK)
        return (int)length;
    if (result == WIRE_NO_SPACE || result == WIRE_TOO_LARGE)
        return result == WIRE_NO_SPACE ? -ENOSPC : -E2BIG;
    return result < 0 ? result : -EBUSY;
}
