/* From the text of a report to its model. */
#include <errno.h>

#include "lib/base/hash.h"
#include "lib/base/hex.h"
#include "lib/log/dialect/sanitizer_kind.h"
#include "lib/log/module_map.h"
#include "lib/log/report_log.h"

enum {
    TEXT_MAX = 4096 /* of a title or a name in the model; the log keeps all of it */
};

struct parser {
    struct report *report;
    struct module_map modules;
    bool has_header, has_summary;
    bool has_real_header;  /* anywhere in the log. If not, the first remark stands in for one */
    bool kind_is_sentence; /* the SUMMARY may have a better one */
    /* For the next stack. */
    struct buffer title;
    uint64_t thread;
    bool after_header;
    enum header_form form;
    /* The open stack. Past a limit of the model it is NULL, and `in_stack` stays true. */
    bool in_stack;
    struct report_stack *stack;
    struct buffer innermost; /* the first line of its last frame, after the number */
    uint64_t position;       /* that frame's address, or a hash of its module and offset */
    uint64_t access;         /* the address that ThreadSanitizer reported last */
};

static const char *copy(struct parser *parser, struct span text)
{
    size_t size = span_size(text);
    return report_copy_text(parser->report, text.at, size < TEXT_MAX ? size : TEXT_MAX);
}

/* A log that is too large for the model is still worth its text. */
static bool has_room(struct parser *parser, size_t count, size_t limit)
{
    parser->report->truncated |= count >= limit;
    return count < limit;
}

/* Reads "thread T1", "T1" or "main thread". */
static uint64_t read_thread(struct span text)
{
    uint64_t thread;
    if (span_starts(text, "main thread"))
        return 0;
    span_skip(&text, "thread ");
    return span_skip(&text, "T") && span_take_decimal(&text, &thread) ? thread : WIRE_NO_THREAD;
}

/* The thread that acts in a line: the creator, in "Thread T2 created by T1 here". */
static uint64_t find_thread(struct span line)
{
    const char *by = span_find_last(line, " by ");
    uint64_t thread = by ? read_thread(span_between(by + 4, line.end)) : WIRE_NO_THREAD;
    if (thread != WIRE_NO_THREAD)
        return thread;
    const char *named = span_find(line, "thread T");
    named = named ? named : span_find(line, "main thread");
    return named ? read_thread(span_between(named, line.end)) : WIRE_NO_THREAD;
}

static int add_module(struct parser *parser, const struct place *place)
{
    struct report *report = parser->report;
    struct report_module *module = NULL;
    if (has_room(parser, report->module_count, WIRE_MODULES_MAX))
        module = report_add_module(report);
    if (!module)
        return REPORT_NO_MODULE;
    module->file.path = copy(parser, place->module);
    if (!span_is_empty(place->build_id))
        hex_parse_build_id(place->build_id.at, span_size(place->build_id), &module->file.build_id);
    /* Its extent is unknown, so it covers no address. */
    module->bias = module->start = module->end =
        place->has_address ? place->address - place->offset : 0;
    module_map_add(&parser->modules, (int)report->module_count - 1);
    return (int)report->module_count - 1;
}

/* Gives the place's module, and its address at run time if that can be known. */
static int locate(struct parser *parser, const struct place *place, uint64_t *address)
{
    int number = module_map_find(&parser->modules, place);
    if (number == REPORT_NO_MODULE && !span_is_empty(place->module) &&
        !span_starts(place->module, "["))
        number = add_module(parser, place);
    *address = place->has_address ? place->address
               : number >= 0      ? parser->report->modules[number].bias + place->offset
                                  : 0;
    if (number < 0)
        return REPORT_NO_MODULE;
    parser->report->modules[number].referenced = true;
    return number;
}

static void start_stack(struct parser *parser)
{
    struct report *report = parser->report;
    parser->in_stack = true;
    parser->after_header = false;
    parser->stack = has_room(parser, report->stack_count, WIRE_STACKS_MAX) &&
                            has_room(parser, report->frame_count, WIRE_FRAMES_MAX)
                        ? report_add_stack(report)
                        : NULL;
    if (parser->stack) {
        parser->stack->title = copy(parser, buffer_span(&parser->title));
        parser->stack->thread = parser->thread;
    }
    buffer_clear(&parser->innermost);
    buffer_clear(&parser->title);
    parser->thread = WIRE_NO_THREAD;
}

static void add_frame(struct parser *parser, const struct place *place, enum frame_kind kind)
{
    struct report_stack *stack = parser->stack;
    if (!stack)
        return;
    stack->truncated = !has_room(parser, parser->report->frame_count, WIRE_FRAMES_MAX);
    struct report_frame *frame = stack->truncated ? NULL : report_add_frame(parser->report, stack);
    if (frame) {
        frame->kind = kind;
        frame->module = locate(parser, place, &frame->pc);
    }
}

/* The lines of inlined calls share an address. So do the frames of a recursion, but there the
 * first line comes round again. */
static bool continues_frame(struct parser *parser, const struct frame_line *frame, struct span line)
{
    struct span named = {frame->naming == NAMING_DONE ? frame->number_text.end : line.end,
                         line.end};
    const struct place *place = &frame->place;
    uint64_t position =
        place->has_address ? place->address
                           : hash_bytes(place->module.at, span_size(place->module)) + place->offset;
    if (!span_is_empty(named) && parser->innermost.size && position == parser->position &&
        !span_equal(named, buffer_span(&parser->innermost)))
        return true;
    parser->position = position;
    buffer_clear(&parser->innermost);
    buffer_add_span(&parser->innermost, named);
    return false;
}

static bool parse_frame(struct parser *parser, struct span line)
{
    struct frame_line frame;
    if (!line_read_frame(line, &frame))
        return false;
    if (!parser->in_stack || !frame.number)
        start_stack(parser);
    if (!continues_frame(parser, &frame, line))
        add_frame(parser, &frame.place, FRAME_ADJUSTED);
    return true;
}

/* A frame in the user's own stack_trace_format. */
static bool parse_custom_frame(struct parser *parser, struct span line)
{
    struct placeholder placeholder;
    if (!line_find_placeholder(line, &placeholder) || placeholder.is_data ||
        span_find(line, ": note: "))
        return false;
    if (!parser->in_stack)
        start_stack(parser);
    add_frame(parser, &(struct place){.has_address = true, .address = placeholder.address},
              FRAME_ADJUSTED);
    return true;
}

static void set_title(struct parser *parser, struct span title, uint64_t thread)
{
    buffer_clear(&parser->title);
    if (span_ends(title, ":"))
        title.end--;
    buffer_add_span(&parser->title, title);
    parser->thread = thread;
}

/* A placeholder in a title would differ from run to run, and would never be filled. */
static struct span without_placeholders(struct span text, struct buffer *scratch)
{
    for (struct placeholder found; line_find_placeholder(text, &found); text.at = found.text.end) {
        buffer_add_span(scratch, span_between(text.at, found.text.at));
        buffer_add_hex(scratch, found.address);
    }
    buffer_add_span(scratch, text);
    return buffer_span(scratch);
}

static bool parse_header(struct parser *parser, struct span line)
{
    struct report *report = parser->report;
    struct header_line header;
    if (!line_read_header(line, &header) &&
        (parser->has_header || parser->has_real_header || !line_read_remark(line, &header)))
        return false;
    AUTO_BUFFER struct buffer scratch = {0};
    struct span title = without_placeholders(kind_title(&header), &scratch);
    /* A deadly signal ends with "T0)"; ThreadSanitizer has the kernel's id there. */
    const char *last_word = span_find_last(line, " T");
    bool numbered = last_word && span_ends(line, ")") && !span_is(header.tool, "ThreadSanitizer");
    set_title(parser, title,
              numbered ? read_thread(span_between(last_word + 1, line.end)) : find_thread(title));
    parser->after_header = true;
    parser->form = header.form;
    if (parser->has_header) {
        parser->has_summary = true;
        return true;
    }
    parser->has_header = true;
    report->title = copy(parser, title);
    report->kind = copy(parser, kind_of(&header));
    report->tool = copy(parser, header.tool);
    parser->kind_is_sentence = kind_is_sentence(&header);
    if (!report->process.pid && header.pid <= UINT32_MAX)
        report->process.pid = (uint32_t)header.pid;
    /* A report that is submitted again has the note already. */
    struct report_note *note = NULL;
    if (header.form == HEADER_UNDEFINED && !report_find_note(report, "location") &&
        has_room(parser, report->note_count, WIRE_NOTES_MAX))
        note = report_add_note(report);
    /* There is no prefix here, so a space before the location is part of its path. */
    if (note)
        *note = (struct report_note){"location",
                                     copy(parser, span_between(line.at, header.location.end))};
    return true;
}

static bool parse_minimal(struct parser *parser, struct span line)
{
    struct report *report = parser->report;
    struct span kind;
    uint64_t address;
    if (parser->has_header || !line_read_minimal(line, &kind, &address))
        return false;
    parser->has_header = true;
    report->title = report->kind = copy(parser, kind);
    report->tool = "UndefinedBehaviorSanitizer";
    if (address) {
        start_stack(parser);
        add_frame(parser, &(struct place){.has_address = true, .address = address}, FRAME_RETURN);
    }
    return true;
}

static struct report_location *add_location(struct parser *parser, enum location_kind kind,
                                            uint64_t address, struct span line)
{
    if (!has_room(parser, parser->report->location_count, WIRE_LOCATIONS_MAX))
        return NULL;
    struct report_location *location = report_add_location(parser->report, kind);
    if (location) {
        location->address = address;
        location->thread = find_thread(line);
    }
    return location;
}

static void parse_thread_global(struct parser *parser, const struct thread_global_line *global)
{
    bool named = global->naming == NAMING_DONE;
    uint64_t address;
    int module = locate(parser, &global->place, &address);
    struct report_location *location =
        add_location(parser, named ? LOCATION_GLOBAL : LOCATION_PENDING, address, span_of(""));
    if (!location)
        return;
    location->module = module;
    if (!named)
        return;
    if (span_is(global->name, "??")) {
        location->kind = LOCATION_UNRESOLVED;
        return;
    }
    if (address - global->start >= global->size)
        address = parser->access - global->start < global->size ? parser->access : global->start;
    location->address = address;
    location->offset = address - global->start;
    location->size = global->size;
    location->name = copy(parser, global->name);
}

static void parse_thread_location(struct parser *parser, struct span line)
{
    struct thread_global_line global;
    struct report_location *location;
    uint64_t number, address;
    struct span rest = line;
    span_skip(&rest, "Location is ");
    if (line_read_thread_global(line, &global)) {
        parse_thread_global(parser, &global);
    } else if (span_skip(&rest, "heap block of size ") && span_take_decimal(&rest, &number) &&
               span_skip(&rest, " at ") && span_take_hex(&rest, &address)) {
        if ((location = add_location(parser, LOCATION_HEAP, address, line)))
            location->size = number;
    } else if (span_skip(&rest, "file descriptor ") && span_take_decimal(&rest, &number)) {
        if ((location = add_location(parser, LOCATION_FD, 0, line)))
            location->descriptor = (int)(number & INT32_MAX);
    } else if (span_starts(rest, "stack of ")) {
        add_location(parser, LOCATION_STACK, parser->access, line);
    } else if (span_starts(rest, "TLS of ")) {
        add_location(parser, LOCATION_TLS, parser->access, line);
    }
}

static void parse_address_global(struct parser *parser, uint64_t address,
                                 const struct address_global_line *global)
{
    address = address < global->start ? global->start : address;
    struct report_location *location = add_location(parser, LOCATION_GLOBAL, address, span_of(""));
    if (!location)
        return;
    struct span file;
    location->module =
        locate(parser, &(struct place){.has_address = true, .address = global->start}, &address);
    location->name = copy(parser, global->name);
    location->size = global->size;
    location->offset = location->address - global->start;
    location->line = span_split_location(global->definition, &file);
    location->file = copy(parser, file);
}

static void parse_address_location(struct parser *parser, struct span line)
{
    struct address_global_line global;
    struct span rest = line;
    uint64_t address, start, end;
    span_skip(&rest, "Address ");
    if (!span_take_hex(&rest, &address) || !span_skip(&rest, " is located "))
        return;
    if (line_read_address_global(rest, &global)) {
        parse_address_global(parser, address, &global);
    } else if (span_starts(rest, "in stack of ")) {
        add_location(parser, LOCATION_STACK, address, line);
    } else if (span_skip_past(&rest, "-byte region [") && span_take_hex(&rest, &start) &&
               span_skip(&rest, ",") && span_take_hex(&rest, &end)) {
        struct report_location *location = add_location(parser, LOCATION_HEAP, start, line);
        if (location)
            location->size = end - start;
    }
}

/*   Thread T1 (NAME) created by T0 here:
 *   Thread T1 'NAME' (tid=7, running) created by main thread at: */
static void parse_thread(struct parser *parser, struct span line)
{
    uint64_t id;
    if (!span_skip(&line, "Thread T") || !span_take_decimal(&line, &id) ||
        !has_room(parser, parser->report->thread_count, WIRE_THREADS_MAX))
        return;
    struct report_thread *thread = report_add_thread(parser->report);
    if (!thread)
        return;
    thread->id = id;
    thread->parent = find_thread(line);
    if (span_skip(&line, " '"))
        thread->name = copy(parser, span_before(line, "' (tid="));
    else if (!span_starts(line, " (tid=") && span_skip(&line, " ("))
        thread->name = copy(parser, span_before(line, ") created by "));
}

/* Between a header and its stack there are hints and details, which are no titles. */
static bool is_title(const struct parser *parser, struct span line)
{
    if (!parser->after_header)
        return !span_starts(line, "==");
    return parser->form != HEADER_UNDEFINED && !span_starts(line, "==") &&
           (span_starts(line, "READ of ") || span_starts(line, "WRITE of ") ||
            (span_ends(line, ":") && !span_ends(line, "wrong type:")));
}

static void parse_text(struct parser *parser, struct span line)
{
    struct span rest = line;
    if (span_skip_past(&rest, " of size ") && span_skip_past(&rest, " at "))
        span_take_hex(&rest, &parser->access);
    if (span_starts(line, "Location is "))
        parse_thread_location(parser, line);
    parse_address_location(parser, line);
    parse_thread(parser, line);
    if (is_title(parser, line))
        set_title(parser, line, find_thread(line));
}

/* With report_error_type=1 UBSan tells apart some checks whose messages are the same. */
static bool parse_summary(struct parser *parser, struct span line)
{
    struct summary_line summary;
    if (!line_read_summary(line, &summary))
        return false;
    struct span kind = span_before(summary.rest, " ");
    if (!parser->has_summary && parser->form == HEADER_UNDEFINED &&
        (span_is(kind, "float-divide-by-zero") ||
         strcmp(parser->report->kind, "undefined-behavior") == 0))
        parser->report->kind = copy(parser, kind);
    if (!parser->has_summary && parser->kind_is_sentence && span_find_char(kind, '-'))
        parser->report->kind = copy(parser, kind);
    parser->has_summary = true;
    return true;
}

/* The renderer needs the symbols for places outside stacks too, as in UBSan's notes. */
static void refer_to_modules(struct parser *parser, struct span line)
{
    struct summary_line summary;
    struct place place = {0};
    struct span found;
    uint64_t address;
    if (line_read_summary(line, &summary))
        locate(parser, &summary.place, &address);
    else if (line_read_diagnostic(line, &place, &found))
        locate(parser, &place, &address);
    for (struct placeholder next; line_find_placeholder(line, &next); line.at = next.text.end)
        locate(parser, &(struct place){.has_address = true, .address = next.address}, &address);
}

static void parse_line(struct parser *parser, struct span line)
{
    if (parse_frame(parser, line))
        return;
    refer_to_modules(parser, line);
    line = span_trim(line);
    bool understood = span_is_empty(line) || span_starts(line, "DEDUP_TOKEN: ") ||
                      parse_header(parser, line) || parse_minimal(parser, line) ||
                      parse_summary(parser, line);
    if (!understood && parse_custom_frame(parser, line))
        return;
    parser->in_stack = false;
    if (!understood)
        parse_text(parser, line);
}

static bool has_header(struct span log, struct buffer *scratch)
{
    struct header_line header;
    for (struct span line; span_take_line(&log, &line);)
        if (line_read_header(span_without_colours(line, scratch), &header))
            return true;
    return false;
}

int sanitizer_parse(struct report *report)
{
    struct parser parser = {.report = report, .thread = WIRE_NO_THREAD};
    AUTO_BUFFER struct buffer scratch = {0};
    module_map_init(&parser.modules, report);
    struct span log = span_over(report->log);
    parser.has_real_header = has_header(log, &scratch);
    for (struct span line; report_check(report) == 0 && span_take_line(&log, &line);)
        parse_line(&parser, span_without_line_ending(span_without_colours(line, &scratch)));
    if (!parser.has_header) {
        const char *kind = report->stack_count ? "stack trace" : "sanitizer output";
        report->kind = *report->kind ? report->kind : kind;
        report->title = *report->title ? report->title : kind;
    }
    if (parser.modules.arena.failed || parser.title.failed || parser.innermost.failed)
        report_fail(report, -ENOMEM, "out of memory");
    module_map_deinit(&parser.modules);
    buffer_deinit(&parser.title);
    buffer_deinit(&parser.innermost);
    return report_check(report);
}
