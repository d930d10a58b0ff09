#include "daemon/forwarder/stacks.h"

#include "daemon/forwarder/disclosure.h"
#include "lib/base/file.h"
#include "lib/base/table.h"
#include "lib/report/origin.h"

struct writer {
    const struct report *report;
    const struct detail *detail;
    struct table threads; /* the report's, by id */
    struct table written; /* the ids that the event has */
    json_t *values;
    bool is_cut;
};

static void add_source(json_t *frame, const struct source_frame *source, size_t size)
{
    if (source->function && *source->function)
        json_object_set_new(frame, "function", disclose_name(source->function, size));
    if (source->file && *source->file) {
        json_object_set_new(frame, "filename", disclose_name(file_base_name(source->file), size));
        json_object_set_new(frame, "abs_path", disclose_name(source->file, size));
    }
    if (source->line)
        json_object_set_new(frame, "lineno", json_integer(source->line));
    if (source->column)
        json_object_set_new(frame, "colno", json_integer(source->column));
}

/* Sentry knows an inlined call by its having the address of the frame before it. */
static json_t *frame_of(const struct stack_walk *walk, size_t size)
{
    const struct report_frame *from = walk->place.frame;
    json_t *frame = json_pack("{sb}", "in_app", walk->origin == ORIGIN_OWN);
    if (walk->place.source)
        add_source(frame, walk->place.source, size);
    if (from->pc || !walk->place.source)
        json_object_set_new(frame, "instruction_addr", json_address(from->pc));
    if (from->module != REPORT_NO_MODULE) {
        const struct report_module *module = &walk->report->modules[from->module];
        json_object_set_new(frame, "package", disclose_name(module->file.path, size));
        json_object_set_new(frame, "image_addr", json_address(module->bias));
    }
    return frame;
}

/* Sentry wants the outermost frame first. A stack that is too deep loses its middle. */
static void add_frames(struct writer *writer, json_t *owner, const struct report_stack *stack,
                       size_t limit)
{
    size_t count = 0, outermost = limit / 4;
    for (size_t i = 0; i < stack->frame_count; i++)
        count += stack->frames[i].source_count ?: 1;
    if (!count)
        return;
    writer->is_cut |= count > limit;
    json_t *frames = json_array();
    struct stack_walk walk = stack_walk_start(writer->report, stack);
    for (size_t i = 0; stack_walk_next(&walk); i++)
        if (i < limit - outermost || count - i <= outermost)
            json_array_insert_new(frames, 0, frame_of(&walk, writer->detail->text));
    json_object_set_new(owner, "stacktrace", json_pack("{so}", "frames", frames));
}

/* Ids must be unique, and a sanitizer's report can have several stacks of one thread. */
static json_t *take_id(struct writer *writer, const uint64_t *id)
{
    if (*id > INT64_MAX || table_get(&writer->written, id, sizeof *id))
        return json_sprintf("stack-%zu", json_array_size(writer->values));
    table_put(&writer->written, id, sizeof *id, writer);
    return json_integer((json_int_t)*id);
}

/* Returns the new value, which the list owns, or NULL if the list is full. */
static json_t *add_thread(struct writer *writer, const uint64_t *id, const char *title)
{
    if (json_array_size(writer->values) == writer->detail->threads) {
        writer->is_cut = true;
        return NULL;
    }
    const struct report_thread *thread = table_get(&writer->threads, id, sizeof *id);
    json_t *value = json_pack("{so}", "id", take_id(writer, id));
    AUTO_BUFFER struct buffer name = {0};
    buffer_add_text(&name, thread ? thread->name : "");
    if (*title)
        buffer_printf(&name, "%s%s", name.size ? ": " : "", title);
    if (name.size)
        json_object_set_new(value, "name", disclose_text(buffer_text(&name), writer->detail->text));
    if (thread && *thread->state) {
        const char *state = thread->is_deadlocked ? "deadlocked" : thread->state;
        json_object_set_new(value, "state", disclose_text(state, writer->detail->text));
    }
    return json_array_append_new(writer->values, value) == 0 ? value : NULL;
}

static json_t *add_thread_of(struct writer *writer, const struct report_stack *stack)
{
    return add_thread(writer, &stack->thread, disclose_title(writer->report, stack->title));
}

/* The thread at fault has no stack of its own: Sentry takes the exception's. */
static void add_main_stack(struct writer *writer, const struct report_stack *stack,
                           json_t *exception)
{
    json_t *thread = add_thread_of(writer, stack);
    json_object_set_new(thread, "crashed", json_true());
    json_object_set(exception, "thread_id", json_object_get(thread, "id"));
    add_frames(writer, exception, stack, writer->detail->main_frames);
}

/* With no stack at all, UBSan or the catalog still names a position. */
static void add_position(const struct source_frame *source, size_t size, json_t *exception)
{
    json_t *frame = json_pack("{sb}", "in_app", true);
    add_source(frame, source, size);
    json_object_set_new(exception, "stacktrace", json_pack("{s[o]}", "frames", frame));
}

bool stacks_add(const struct report *report, const struct detail *detail, json_t *event,
                json_t *exception)
{
    struct writer writer = {.report = report, .detail = detail, .values = json_array()};
    for (size_t i = 0; i < report->thread_count; i++)
        table_put(&writer.threads, &report->threads[i].id, sizeof(uint64_t), &report->threads[i]);

    const struct report_stack *first = report->top.stack ?: report->stacks;
    if (report->stack_count)
        add_main_stack(&writer, first, exception);
    else if (report->top.source)
        add_position(report->top.source, detail->text, exception);
    for (size_t i = 0; i < report->stack_count; i++) {
        const struct report_stack *stack = &report->stacks[i];
        json_t *thread = stack == first ? NULL : add_thread_of(&writer, stack);
        if (thread)
            add_frames(&writer, thread, stack, detail->thread_frames);
    }
    for (size_t i = 0; i < report->thread_count; i++)
        if (!table_get(&writer.written, &report->threads[i].id, sizeof(uint64_t)))
            add_thread(&writer, &report->threads[i].id, "");

    if (json_array_size(writer.values))
        json_object_set_new(event, "threads", json_pack("{sO}", "values", writer.values));
    json_decref(writer.values);
    table_deinit(&writer.threads);
    table_deinit(&writer.written);
    return writer.is_cut;
}
