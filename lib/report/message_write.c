/* From the model to a SUBMIT message. */
#include <errno.h>

#include "lib/report/mask.h"
#include "lib/report/message.h"

static void put_module_number(struct wire_writer *writer, int module)
{
    wire_put_integer(writer, module == REPORT_NO_MODULE ? WIRE_ANY_MODULE : (uint64_t)module, 2);
}

static void put_title(struct wire_writer *writer, const struct report *report)
{
    size_t mark = wire_begin_record(writer, WIRE_TITLE);
    wire_put_text(writer, report->title);
    wire_put_text(writer, report->kind);
    wire_put_text(writer, report->tool);
    wire_end_record(writer, mark);
}

static void put_words(struct wire_writer *writer, const char *const *words, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += strlen(words[i]) + 1;
    wire_put_integer(writer, size, 4);
    for (size_t i = 0; i < count; i++)
        wire_put_bytes(writer, words[i], strlen(words[i]) + 1);
}

static void put_process(struct wire_writer *writer, const struct report *report)
{
    const struct report_process *process = &report->process;
    size_t mark = wire_begin_record(writer, WIRE_PROCESS);
    wire_put_integer(writer, process->pid, 4);
    wire_put_integer(writer, process->machine, 2);
    wire_put_text(writer, process->program);
    wire_put_text(writer, process->directory);
    put_words(writer, process->arguments, process->argument_count);
    wire_put_text(writer, report->run);
    wire_put_text(writer, report->test);
    put_words(writer, process->variables, process->variable_count);
    wire_end_record(writer, mark);
}

static void put_module(struct wire_writer *writer, const struct report_module *module)
{
    const struct module_file *file = &module->file;
    struct wire_module sent = {
        .bias = module->bias,
        .start = module->start,
        .end = module->end,
        .flags = file->unverified ? WIRE_MODULE_UNVERIFIED : 0,
        .stamp = file->stamp,
        .build_id = file->build_id,
        .path = {(const uint8_t *)file->path, strlen(file->path)},
    };
    wire_put_module(writer, &sent);
}

static int put_descriptors(struct wire_writer *writer, const struct report *report, int *fds)
{
    int count = 0;
    size_t mark = wire_begin_record(writer, WIRE_DESCRIPTORS);
    for (size_t i = 0; i < report->module_count && count < WIRE_DESCRIPTORS_MAX; i++) {
        if (report->modules[i].file.fd >= 0) {
            fds[count++] = report->modules[i].file.fd;
            wire_put_integer(writer, i, 2);
        }
    }
    wire_end_record(writer, mark);
    return count;
}

static void put_stack(struct wire_writer *writer, const struct report_stack *stack)
{
    size_t mark = wire_begin_record(writer, WIRE_STACK);
    wire_put_integer(writer, stack->thread, 8);
    wire_put_integer(writer, stack->truncated, 1);
    wire_put_text(writer, stack->title);
    wire_end_record(writer, mark);

    mark = wire_begin_record(writer, WIRE_FRAMES);
    for (size_t i = 0; i < stack->frame_count; i++) {
        wire_put_integer(writer, stack->frames[i].pc, 8);
        wire_put_integer(writer, stack->frames[i].kind, 1);
        put_module_number(writer, stack->frames[i].module);
    }
    wire_end_record(writer, mark);

    for (size_t i = 0; i < stack->frame_count; i++) {
        if (!stack->frames[i].left_out)
            continue;
        mark = wire_begin_record(writer, WIRE_LEFT_OUT);
        wire_put_integer(writer, i, 4);
        wire_put_integer(writer, stack->frames[i].left_out, 4);
        wire_end_record(writer, mark);
    }
}

static void put_names(struct wire_writer *writer, const struct report_stack *stack, size_t number)
{
    for (size_t i = 0; i < stack->frame_count; i++) {
        for (size_t j = 0; stack->frames[i].is_named && j < stack->frames[i].source_count; j++) {
            const struct source_frame *source = &stack->frames[i].source[j];
            wire_put_source(writer,
                            &(struct wire_source){(uint32_t)number, (uint32_t)i, source->function,
                                                  source->file, source->line, source->column});
        }
    }
}

static void put_location(struct wire_writer *writer, const struct report_location *location)
{
    size_t mark = wire_begin_record(writer, WIRE_LOCATION);
    wire_put_integer(writer, location->placeholder ? LOCATION_PENDING : location->kind, 1);
    put_module_number(writer, location->module);
    wire_put_integer(writer, location->address, 8);
    wire_put_integer(writer, location->size, 8);
    wire_put_integer(writer, location->thread, 8);
    wire_put_integer(writer, (uint32_t)location->descriptor, 4);
    wire_put_text(writer, location->name);
    wire_end_record(writer, mark);
}

static void put_thread(struct wire_writer *writer, const struct report_thread *thread)
{
    wire_put_thread(writer, &(struct wire_thread){thread->id, thread->parent, thread->name,
                                                  thread->state, thread->mutex, thread->holder});
}

static int put_report(struct wire_writer *writer, const struct report *report, int *fds)
{
    wire_put_header(writer, WIRE_SUBMIT, report->id);
    put_title(writer, report);
    put_process(writer, report);
    if (*report->input)
        wire_put_input(writer, report->input, report->input_size);
    if (*report->host || *report->release)
        wire_put_pair(writer, WIRE_HOST, report->host, report->release);
    for (size_t i = 0; i < report->module_count; i++)
        put_module(writer, &report->modules[i]);
    int fd_count = put_descriptors(writer, report, fds);
    for (size_t i = 0; i < report->stack_count; i++) {
        put_stack(writer, &report->stacks[i]);
        put_names(writer, &report->stacks[i], i);
    }
    for (size_t i = 0; i < report->location_count; i++)
        put_location(writer, &report->locations[i]);
    for (size_t i = 0; i < report->thread_count; i++)
        put_thread(writer, &report->threads[i]);
    for (size_t i = 0; i < report->note_count; i++)
        wire_put_pair(writer, WIRE_NOTE, report->notes[i].key, report->notes[i].value);
    if (report->log.size) {
        size_t mark = wire_begin_record(writer, WIRE_LOG);
        wire_put_bytes(writer, report->log.data, report->log.size);
        wire_end_record(writer, mark);
    }
    if (report->truncated)
        wire_end_record(writer, wire_begin_record(writer, WIRE_TRUNCATED));
    wire_end_message(writer);
    return fd_count;
}

int report_to_message(struct report *report, struct buffer *message, int fds[WIRE_DESCRIPTORS_MAX])
{
    struct wire_writer measure = {0};
    put_report(&measure, report, fds);
    if (measure.size > WIRE_MESSAGE_MAX)
        return report_fail(report, -E2BIG, "the report takes %zu bytes; the limit is %d",
                           measure.size, WIRE_MESSAGE_MAX);
    if (!buffer_reserve(message, measure.size))
        return report_fail(report, -ENOMEM, "out of memory");
    struct wire_writer writer = {(uint8_t *)message->data + message->size, measure.size, 0};
    message->size += measure.size;
    int fd_count = put_report(&writer, report, fds);
    /* The message may end up in the spool. */
    report_mask_message((struct bytes){writer.data, writer.size});
    return fd_count;
}
