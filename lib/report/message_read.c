/* From wire records to the model. */
#include <errno.h>

#include "lib/base/cleanup.h"
#include "lib/report/message.h"

struct decoder {
    struct report *report;
    struct cursor fields;
    int *fds;
    size_t fds_left;
    struct buffer log;
};

static const char *get_text(struct decoder *decoder)
{
    struct bytes text = wire_get_string(&decoder->fields);
    return report_copy_text(decoder->report, text.data, text.size);
}

static int get_module_number(struct decoder *decoder)
{
    uint16_t number = cursor_u16(&decoder->fields);
    return number == WIRE_ANY_MODULE ? REPORT_NO_MODULE : number;
}

static void read_title(struct decoder *decoder)
{
    decoder->report->title = get_text(decoder);
    decoder->report->kind = get_text(decoder);
    decoder->report->tool = get_text(decoder);
}

static void get_words(struct decoder *decoder, void (*add)(struct report *, const void *, size_t))
{
    struct cursor words = cursor_over(wire_get_string(&decoder->fields));
    while (cursor_left(&words) && report_check(decoder->report) == 0) {
        size_t length = strnlen((const char *)words.at, cursor_left(&words));
        add(decoder->report, words.at, length);
        cursor_bytes(&words, length + 1);
    }
}

static void read_process(struct decoder *decoder)
{
    struct report_process *process = &decoder->report->process;
    *process = (struct report_process){.pid = cursor_u32(&decoder->fields)};
    process->machine = cursor_u16(&decoder->fields);
    process->program = get_text(decoder);
    process->directory = get_text(decoder);
    get_words(decoder, report_add_argument);
    decoder->report->run = get_text(decoder);
    if (cursor_left(&decoder->fields)) {
        decoder->report->test = get_text(decoder);
        get_words(decoder, report_add_variable);
    }
}

static void read_input(struct decoder *decoder)
{
    decoder->report->input_size = cursor_u64(&decoder->fields);
    decoder->report->input = get_text(decoder);
}

static void read_module(struct decoder *decoder)
{
    struct wire_module sent;
    wire_get_module(&decoder->fields, &sent);
    struct report_module *module = report_add_module(decoder->report);
    if (!module)
        return;
    module->bias = sent.bias;
    module->start = sent.start;
    module->end = sent.end;
    module->file.path = report_copy_text(decoder->report, sent.path.data, sent.path.size);
    module->file.build_id = sent.build_id;
    module->file.stamp = sent.stamp;
    module->file.unverified = sent.flags & WIRE_MODULE_UNVERIFIED;
    module->file.is_remote = true;
}

static void read_stack(struct decoder *decoder)
{
    struct report_stack *stack = report_add_stack(decoder->report);
    if (!stack)
        return;
    stack->thread = cursor_u64(&decoder->fields);
    stack->truncated = cursor_u8(&decoder->fields);
    stack->title = get_text(decoder);
}

static void read_frames(struct decoder *decoder)
{
    struct report *report = decoder->report;
    if (!report->stack_count)
        report_fail(report, -EINVAL, "there are frames before the first stack");
    while (cursor_left(&decoder->fields) && report_check(report) == 0) {
        struct report_frame *frame =
            report_add_frame(report, &report->stacks[report->stack_count - 1]);
        if (!frame)
            return;
        frame->pc = cursor_u64(&decoder->fields);
        uint8_t kind = cursor_u8(&decoder->fields);
        frame->module = get_module_number(decoder);
        if (kind < FRAME_KIND_COUNT)
            frame->kind = kind;
        else
            report_fail(report, -EINVAL, "a frame has the unknown kind %u", kind);
    }
}

static void read_left_out(struct decoder *decoder)
{
    struct report *report = decoder->report;
    struct report_stack *stack =
        report->stack_count ? &report->stacks[report->stack_count - 1] : NULL;
    uint32_t number = cursor_u32(&decoder->fields);
    if (stack && number < stack->frame_count)
        stack->frames[number].left_out = cursor_u32(&decoder->fields);
    else
        report_fail(report, -EINVAL, "frames are left out before one that has not come");
}

static void read_location(struct decoder *decoder)
{
    uint8_t kind = cursor_u8(&decoder->fields);
    if (kind >= LOCATION_KIND_COUNT) {
        report_fail(decoder->report, -EINVAL, "a location has the unknown kind %u", kind);
        return;
    }
    struct report_location *location = report_add_location(decoder->report, kind);
    if (!location)
        return;
    location->module = get_module_number(decoder);
    location->address = cursor_u64(&decoder->fields);
    location->size = cursor_u64(&decoder->fields);
    location->thread = cursor_u64(&decoder->fields);
    location->descriptor = (int)cursor_u32(&decoder->fields);
    location->name = get_text(decoder);
}

static void read_thread(struct decoder *decoder)
{
    struct report_thread *thread = report_add_thread(decoder->report);
    if (!thread)
        return;
    thread->id = cursor_u64(&decoder->fields);
    thread->parent = cursor_u64(&decoder->fields);
    thread->name = get_text(decoder);
    if (!cursor_left(&decoder->fields))
        return;
    thread->state = get_text(decoder);
    thread->mutex = cursor_u64(&decoder->fields);
    thread->holder = cursor_u64(&decoder->fields);
}

static void read_source(struct decoder *decoder)
{
    struct report *report = decoder->report;
    uint32_t stack = cursor_u32(&decoder->fields), frame = cursor_u32(&decoder->fields);
    if (stack >= report->stack_count || frame >= report->stacks[stack].frame_count) {
        report_fail(report, -EINVAL, "a name is for the unknown frame %u of stack %u", frame,
                    stack);
        return;
    }
    struct source_frame *source = report_name_frame(report, &report->stacks[stack].frames[frame]);
    if (!source)
        return;
    const char *function = get_text(decoder), *file = get_text(decoder);
    source->function = *function ? function : NULL;
    source->file = *file ? file : NULL;
    source->line = cursor_u32(&decoder->fields);
    source->column = cursor_u32(&decoder->fields);
}

static void read_host(struct decoder *decoder)
{
    decoder->report->host = get_text(decoder);
    decoder->report->release = get_text(decoder);
}

static void read_note(struct decoder *decoder)
{
    const char *key = get_text(decoder);
    report_add_note(decoder->report, key, get_text(decoder));
}

static void read_log(struct decoder *decoder)
{
    buffer_add(&decoder->log, decoder->fields.at, cursor_left(&decoder->fields));
}

/* A message from the journal or the spool lists descriptors that it no longer has. */
static void read_descriptors(struct decoder *decoder)
{
    struct report *report = decoder->report;
    for (; cursor_left(&decoder->fields) && decoder->fds_left;
         decoder->fds_left--, decoder->fds++) {
        uint16_t number = cursor_u16(&decoder->fields);
        if (number >= report->module_count) {
            report_fail(report, -EINVAL, "a descriptor is for the unknown module %u", number);
            return;
        }
        cleanup_close(&report->modules[number].file.fd);
        report->modules[number].file.fd = take_fd(decoder->fds);
    }
}

static void read_truncated(struct decoder *decoder)
{
    decoder->report->truncated = true;
}

static const struct {
    const char *name;
    void (*read)(struct decoder *decoder);
} record_types[] = {
    [WIRE_TITLE] = {"title", read_title},
    [WIRE_PROCESS] = {"process", read_process},
    [WIRE_MODULE] = {"module", read_module},
    [WIRE_STACK] = {"stack", read_stack},
    [WIRE_FRAMES] = {"frames", read_frames},
    [WIRE_LOCATION] = {"location", read_location},
    [WIRE_THREAD] = {"thread", read_thread},
    [WIRE_NOTE] = {"note", read_note},
    [WIRE_LOG] = {"log", read_log},
    [WIRE_DESCRIPTORS] = {"descriptors", read_descriptors},
    [WIRE_TRUNCATED] = {"truncated", read_truncated},
    [WIRE_INPUT] = {"input", read_input},
    [WIRE_SOURCE] = {"source", read_source},
    [WIRE_HOST] = {"host", read_host},
    [WIRE_LEFT_OUT] = {"left out", read_left_out},
};

int report_from_records(struct report *report, struct bytes records, int *fds, size_t fd_count)
{
    struct decoder decoder = {.report = report, .fds = fds, .fds_left = fd_count};
    struct cursor cursor = cursor_over(records);
    uint16_t type;
    while (report_check(report) == 0 && wire_next_record(&cursor, &type, &decoder.fields)) {
        if (type >= COUNT_OF(record_types) || !record_types[type].read)
            continue;
        record_types[type].read(&decoder);
        if (decoder.fields.failed)
            report_fail(report, -EINVAL, "a %s record is malformed", record_types[type].name);
    }
    if (cursor.failed)
        report_fail(report, -EINVAL, "a record runs past the end of the message");

    if (decoder.log.size)
        report_set_log(report, buffer_bytes(&decoder.log));
    report->arena.failed |= decoder.log.failed;
    buffer_deinit(&decoder.log);
    return report_check_module_numbers(report);
}

enum wire_result report_refusal(const struct report *report)
{
    int error = report->error_number;
    return error == -ENOMEM ? WIRE_BUSY : error == -E2BIG ? WIRE_TOO_LARGE : WIRE_MALFORMED;
}
