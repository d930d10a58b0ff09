#include "lib/report/report.h"

#include "lib/base/cleanup.h"

const char *const frame_kind_names[FRAME_KIND_COUNT + 1] = {
    [FRAME_RETURN] = "return",
    [FRAME_EXACT] = "exact",
    [FRAME_ADJUSTED] = "adjusted",
};

const char *const location_kind_names[LOCATION_KIND_COUNT + 1] = {
    [LOCATION_PENDING] = "pending",
    [LOCATION_HEAP] = "heap",
    [LOCATION_STACK] = "stack",
    [LOCATION_TLS] = "tls",
    [LOCATION_FD] = "fd",
    [LOCATION_GLOBAL] = "global",
    [LOCATION_UNRESOLVED] = "unresolved",
};

struct report report_empty(void)
{
    return (struct report){
        .title = "",
        .kind = "",
        .tool = "",
        .run = "",
        .test = "",
        .input = "",
        .input_size = WIRE_NO_SIZE,
        .ignored_frames = "",
        .formerly = "",
        .host = "",
        .release = "",
        .process = {.program = "", .directory = ""},
    };
}

void report_deinit(struct report *report)
{
    for (size_t i = 0; i < report->module_count; i++) {
        cleanup_close(&report->modules[i].file.fd);
        symbols_release(report->modules[i].symbols);
    }
    arena_deinit(&report->arena);
    *report = report_empty();
}

int report_fail(struct report *report, int error, const char *format, ...)
{
    if (report_check(report) < 0)
        return report->error_number;
    AUTO_BUFFER struct buffer text = {0};
    BUFFER_ADD_FORMATTED(&text, format);
    report->error = arena_copy_text(&report->arena, text.data, text.size);
    return report->error_number = error;
}

int report_check(struct report *report)
{
    if (!report->error && report->arena.failed) {
        report->error = "out of memory";
        report->error_number = -ENOMEM;
    }
    return report->error_number;
}

static void check_module_number(struct report *report, int number)
{
    if (number != REPORT_NO_MODULE && (size_t)number >= report->module_count)
        report_fail(report, -EINVAL, "module %d is used, but there are only %zu", number,
                    report->module_count);
}

int report_check_module_numbers(struct report *report)
{
    for (size_t i = 0; i < report->stack_count; i++)
        for (size_t j = 0; j < report->stacks[i].frame_count; j++)
            check_module_number(report, report->stacks[i].frames[j].module);
    for (size_t i = 0; i < report->location_count; i++)
        check_module_number(report, report->locations[i].module);
    return report_check(report);
}

const char *report_copy_text(struct report *report, const void *text, size_t size)
{
    if (size <= WIRE_STRING_MAX)
        return arena_copy_text(&report->arena, text, size);
    report_fail(report, -E2BIG, "a string has %zu bytes; the limit is %d", size, WIRE_STRING_MAX);
    return "";
}

struct source_frame *report_make_source(struct report *report, const char *position)
{
    struct span file;
    uint32_t line = span_split_location(span_of(position), &file);
    struct source_frame *source = line ? arena_allocate(&report->arena, 1, sizeof *source) : NULL;
    if (source)
        *source =
            (struct source_frame){.file = arena_copy_span(&report->arena, file), .line = line};
    return source;
}

static bool has_room(struct report *report, size_t count, size_t limit, const char *what)
{
    if (count >= limit)
        report_fail(report, -E2BIG, "the report has more than %zu %s", limit, what);
    return count < limit;
}

/* Adds a copy of `item` to an array that may have `limit` of them. */
static void *append(struct report *report, void *items, size_t *count, size_t limit,
                    const char *what, const void *item, size_t size)
{
    if (!has_room(report, *count, limit, what))
        return NULL;
    return arena_append_copy(&report->arena, items, count, item, size);
}

struct report_module *report_add_module(struct report *report)
{
    struct report_module module = {.file = {.fd = -1, .path = ""}};
    return append(report, &report->modules, &report->module_count, WIRE_MODULES_MAX, "modules",
                  &module, sizeof module);
}

struct report_stack *report_add_stack(struct report *report)
{
    struct report_stack stack = {.title = "", .thread = WIRE_NO_THREAD};
    return append(report, &report->stacks, &report->stack_count, WIRE_STACKS_MAX, "stacks", &stack,
                  sizeof stack);
}

struct report_frame *report_add_frame(struct report *report, struct report_stack *stack)
{
    if (!has_room(report, report->frame_count, WIRE_FRAMES_MAX, "frames"))
        return NULL;
    struct report_frame *frame =
        arena_append(&report->arena, &stack->frames, &stack->frame_count, sizeof *frame);
    if (frame) {
        frame->module = REPORT_NO_MODULE;
        report->frame_count++;
    }
    return frame;
}

struct report_location *report_add_location(struct report *report, enum location_kind kind)
{
    struct report_location location = {kind, .placeholder = kind == LOCATION_PENDING,
                                       .thread = WIRE_NO_THREAD, .module = REPORT_NO_MODULE,
                                       .name = ""};
    return append(report, &report->locations, &report->location_count, WIRE_LOCATIONS_MAX,
                  "locations", &location, sizeof location);
}

struct report_thread *report_add_thread(struct report *report)
{
    struct report_thread thread = {
        .parent = WIRE_NO_THREAD, .name = "", .state = "", .holder = WIRE_NO_THREAD};
    return append(report, &report->threads, &report->thread_count, WIRE_THREADS_MAX, "threads",
                  &thread, sizeof thread);
}

struct source_frame *report_name_frame(struct report *report, struct report_frame *frame)
{
    frame->is_named = true;
    return append(report, &frame->source, &frame->source_count, INDEX_INLINE_DEPTH_MAX,
                  "names for one frame", &(struct source_frame){0}, sizeof *frame->source);
}

void report_add_note(struct report *report, const char *key, const char *value)
{
    append(report, &report->notes, &report->note_count, WIRE_NOTES_MAX, "notes",
           &(struct report_note){key, value}, sizeof *report->notes);
}

void report_set_log(struct report *report, struct bytes log)
{
    const char *copy = arena_copy_text(&report->arena, log.data, log.size);
    report->log = (struct bytes){(const uint8_t *)copy, report->arena.failed ? 0 : log.size};
}

void report_add_argument(struct report *report, const void *text, size_t size)
{
    const char *copy = report_copy_text(report, text, size);
    append(report, &report->process.arguments, &report->process.argument_count, WIRE_STRING_MAX,
           "arguments", &copy, sizeof copy);
}

void report_add_variable(struct report *report, const void *text, size_t size)
{
    const char *copy = report_copy_text(report, text, size);
    append(report, &report->process.variables, &report->process.variable_count, WIRE_STRING_MAX,
           "variables", &copy, sizeof copy);
}

const char *report_find_note(const struct report *report, const char *key)
{
    for (size_t i = 0; i < report->note_count; i++)
        if (strcmp(report->notes[i].key, key) == 0)
            return report->notes[i].value;
    return NULL;
}
