#include "lib/finish/text.h"

#include <inttypes.h>

#include "lib/base/escape.h"
#include "lib/base/hex.h"
#include "lib/base/table.h"
#include "lib/finish/signature_v1.h"
#include "lib/log/names.h"
#include "lib/log/report_log.h"
#include "proto/crash_notes.h"

enum {
    REPEATS_SHOWN = 2, /* at each end of a recursion */
    FOLDED_MIN = 8,
    THREADS_PER_LINE = 3,
    THREADS_LISTED_MAX = 99, /* of one stack; the JSON has all */
};

static const char *tool_of(const struct report *report)
{
    return *report->tool ? report->tool : OWN_TOOL;
}

static void add_thread_id(struct buffer *out, const char *before, uint64_t thread)
{
    if (thread != WIRE_NO_THREAD)
        buffer_printf(out, "%s thread T%" PRIu64, before, thread);
}

static void add_module_offset(struct buffer *out, const struct report_module *module,
                              uint64_t address)
{
    escape_format(out, "(%s+", module->file.path);
    buffer_add_hex(out, address - module->bias);
    buffer_add_char(out, ')');
}

/* The source position if there is one, or else all that is needed to find it later. */
static void add_position(struct buffer *out, const struct report *report,
                         const struct report_frame *frame, const struct source_frame *source)
{
    if (source && source->file) {
        escape_text(out, ESCAPE_LINE, source->file);
        names_add_line_and_column(source, out);
    } else if (frame->module == REPORT_NO_MODULE) {
        buffer_add_text(out, "(<unknown module>)");
    } else {
        const struct report_module *module = &report->modules[frame->module];
        const struct build_id *id = &module->file.build_id;
        char digits[BUILD_ID_TEXT_SIZE];
        add_module_offset(out, module, frame->lookup_pc);
        if (id->size)
            buffer_printf(out, " (BuildId: %s)", hex_encode(id->bytes, id->size, digits));
    }
}

/* As in ASan's reports, the address shown is the one that was looked up. */
static void add_frame_line(struct buffer *out, const struct report *report, size_t number,
                           const struct report_frame *frame, const struct source_frame *source)
{
    buffer_add_text(out, "    #");
    buffer_add_decimal(out, number);
    buffer_add_char(out, ' ');
    buffer_add_hex(out, frame->lookup_pc);
    buffer_add_char(out, ' ');
    if (source && source->function)
        escape_format(out, "in %s", source->function);
    buffer_add_char(out, ' ');
    add_position(out, report, frame, source);
    buffer_add_char(out, '\n');
}

static void add_quoted(struct buffer *out, const char *name)
{
    if (*name)
        escape_format(out, " '%s'", name);
}

static void add_thread_name(struct buffer *out, const char *before,
                            const struct report_thread *thread)
{
    buffer_printf(out, "%sT%" PRIu64, before, thread->id);
    add_quoted(out, thread->name);
}

/* Lists the threads that have this stack, a few on each line. */
static void add_threads_of_stack(struct buffer *out, const struct report_stack *stack)
{
    size_t count = 0;
    for (const struct report_stack *each = stack; each; each = each->next_alike)
        count++;
    if (count > 1)
        buffer_printf(out, "%zu threads with the same stack:", count);
    const char *before = count > 1 ? "\n  " : "Thread ";
    for (size_t i = 1; stack && i <= THREADS_LISTED_MAX; stack = stack->next_alike, i++) {
        add_thread_name(out, before, stack->of_thread);
        escape_format(out, " (%s)", stack->of_thread->state);
        before = i % THREADS_PER_LINE ? ", " : ",\n  ";
    }
    if (stack)
        buffer_printf(out, "%sand %zu more", before, count - THREADS_LISTED_MAX);
    buffer_add_text(out, ":\n");
}

static void add_heading(struct buffer *out, const struct report_stack *stack)
{
    if (stack->of_thread && !*stack->title) {
        add_threads_of_stack(out, stack);
    } else if (*stack->title || stack->thread != WIRE_NO_THREAD) {
        escape_text(out, ESCAPE_LINE, *stack->title ? stack->title : "Stack");
        add_thread_id(out, " in", stack->thread);
        buffer_add_text(out, ":\n");
    }
}

static void add_wait(struct buffer *out, const struct report_thread *thread)
{
    const struct report_location *location = thread->mutex_location;
    buffer_add_text(out, " waits for mutex");
    if (location)
        add_quoted(out, location->field ?: location->name);
    buffer_printf(out, " at 0x%" PRIx64, thread->mutex);
    if (thread->awaited)
        add_thread_name(out, ", held by thread ", thread->awaited);
    else if (thread->holder != WIRE_NO_THREAD)
        buffer_printf(out, ", held by thread T%" PRIu64 ", which has ended or is another process's",
                      thread->holder);
    buffer_add_char(out, '\n');
}

static void add_deadlock(struct buffer *out, const struct report_thread *first)
{
    buffer_add_text(out, "These threads are in a deadlock:\n");
    const struct report_thread *thread = first;
    do {
        add_thread_name(out, "  ", thread);
        add_wait(out, thread);
    } while ((thread = thread->awaited) != first);
    buffer_add_char(out, '\n');
}

static bool has_recursion(const struct report *report, const struct report_stack *stack)
{
    for (size_t i = 0; i < stack->frame_count; i++)
        if (stack->frames[i].left_out)
            return true;
    return stack == report->stacks && strcmp(signature_stable_kind(report), STACK_OVERFLOW) == 0;
}

/* How many frames from `first` on have addresses that are among the `seen`. */
static size_t count_repeats(const struct table *seen, const struct report_stack *stack,
                            size_t first)
{
    size_t end = first;
    while (end < stack->frame_count && stack->frames[end].pc &&
           table_get(seen, &stack->frames[end].pc, sizeof stack->frames->pc))
        end++;
    return end - first;
}

/* Prints the frames from `first` to before `end`, but for `folded` of them after the first few. */
static void add_run(struct buffer *out, const struct report *report,
                    const struct report_frame *first, const struct report_frame *end, size_t folded,
                    size_t *number)
{
    size_t hidden = 0;
    for (const struct report_frame *frame = first; frame < end; frame++) {
        size_t place = (size_t)(frame - first);
        hidden += frame->left_out;
        if (place >= REPEATS_SHOWN && place < REPEATS_SHOWN + folded) {
            hidden++;
            continue;
        }
        if (hidden)
            buffer_printf(out, "    <%zu frames that repeat those above>\n", hidden);
        *number += hidden;
        hidden = 0;
        if (!frame->source_count)
            add_frame_line(out, report, (*number)++, frame, NULL);
        for (size_t i = 0; i < frame->source_count; i++)
            add_frame_line(out, report, (*number)++, frame, &frame->source[i]);
    }
}

static void add_frames(struct buffer *out, const struct report *report,
                       const struct report_stack *stack)
{
    struct table seen = {0};
    bool folds = has_recursion(report, stack);
    for (size_t i = 0, number = 0, count; i < stack->frame_count; i += count) {
        struct report_frame *frame = &stack->frames[i];
        count = count_repeats(&seen, stack, i) ?: 1;
        size_t ends = 2 * (size_t)REPEATS_SHOWN;
        add_run(out, report, frame, frame + count, count < ends + FOLDED_MIN ? 0 : count - ends,
                &number);
        if (folds)
            out->failed |= table_put(&seen, &frame->pc, sizeof frame->pc, frame) < 0;
    }
    table_deinit(&seen);
}

static void add_stack(struct buffer *out, const struct report *report,
                      const struct report_stack *stack)
{
    add_heading(out, stack);
    add_frames(out, report, stack);
    if (stack->truncated)
        buffer_add_text(out, "    <more frames were left out>\n");
    else if (!stack->frame_count)
        buffer_add_text(out, "    <empty stack>\n");
    if (stack->of_thread && stack->of_thread->mutex) {
        buffer_add_text(out, stack->next_alike ? "  Each" : "  It");
        add_wait(out, stack->of_thread);
    }
    buffer_add_char(out, '\n');
}

static void add_location(struct buffer *out, const struct report *report,
                         const struct report_location *location)
{
    static const char *const nouns[LOCATION_KIND_COUNT] = {
        [LOCATION_HEAP] = "heap block",    [LOCATION_STACK] = "stack",   [LOCATION_TLS] = "TLS",
        [LOCATION_FD] = "file descriptor", [LOCATION_GLOBAL] = "global",
    };
    if (!nouns[location->kind])
        return;
    buffer_printf(out, "  Location is %s", nouns[location->kind]);
    if (location->kind == LOCATION_FD && location->descriptor >= 0)
        buffer_printf(out, " %d", location->descriptor);
    add_quoted(out, location->name);
    if (location->size || location->kind == LOCATION_HEAP || location->kind == LOCATION_GLOBAL)
        buffer_printf(out, " of size %" PRIu64, location->size);
    if (location->address || location->kind != LOCATION_FD)
        buffer_printf(out, " at 0x%" PRIx64, location->address - location->offset);
    if (location->field)
        escape_format(out, " (field %s)", location->field);
    if (location->kind == LOCATION_GLOBAL && location->module != REPORT_NO_MODULE) {
        buffer_add_char(out, ' ');
        add_module_offset(out, &report->modules[location->module], location->address);
    }
    add_thread_id(out, " of", location->thread);
    buffer_add_text(out, "\n\n");
}

static void add_thread(struct buffer *out, const struct report_thread *thread)
{
    add_thread_name(out, "  Thread ", thread);
    add_thread_id(out, " created by", thread->parent);
    buffer_add_char(out, '\n');
}

static void add_note(struct buffer *out, const char *key, const char *value)
{
    escape_format(out, "NOTE: %s: %s\n", key, value);
}

static void add_summary(struct buffer *out, const struct report *report)
{
    escape_format(out, "SUMMARY: %s: %s", tool_of(report), report->kind);
    struct report_place top = report->top;
    if (top.frame) {
        buffer_add_char(out, ' ');
        add_position(out, report, top.frame, top.source);
    }
    if (top.source && top.source->function)
        escape_format(out, " in %s", top.source->function);
    buffer_add_char(out, '\n');
}

static void add_own_report(struct buffer *out, const struct report *report)
{
    buffer_printf(out, "==%" PRIu32 "==", report->process.pid);
    escape_format(out, "ERROR: %s: %s\n", tool_of(report), report->title);
    for (size_t i = 0; i < report->stack_count; i++)
        if (!report->stacks[i].is_folded)
            add_stack(out, report, &report->stacks[i]);
    for (size_t i = 0; i < report->thread_count; i++)
        if (report->threads[i].starts_cycle)
            add_deadlock(out, &report->threads[i]);
    for (size_t i = 0; i < report->location_count; i++)
        add_location(out, report, &report->locations[i]);
    for (size_t i = 0; i < report->thread_count; i++)
        if (!*report->threads[i].state)
            add_thread(out, &report->threads[i]);
    for (size_t i = 0; i < report->note_count; i++)
        add_note(out, report->notes[i].key, report->notes[i].value);
    if (*report->host && strcmp(report->tool, OWN_TOOL) == 0)
        add_note(out, "host", report->host);
    if (*report->release)
        add_note(out, "release", report->release);
    for (size_t i = 0; i < report->module_count; i++)
        if (report->modules[i].problem)
            add_note(out, report->modules[i].file.path, report->modules[i].problem);
    add_summary(out, report);
}

void report_to_text(const struct report *report, struct buffer *out)
{
    if (report->reading)
        report_render_log(report, out);
    else if (report->log.size)
        report_restore_log(report, out);
    else
        add_own_report(out, report);
    if (report->truncated)
        add_note(out, "symd", "this report is truncated: it did not fit its memory or a limit");
}
