/* From the lines of a report to its model. */
#include <errno.h>

#include "lib/base/hash.h"
#include "lib/base/hex.h"
#include "lib/log/dialect/reader.h"
#include "lib/log/dialect/sanitizer.h"
#include "lib/log/missing.h"
#include "lib/log/module_map.h"
#include "lib/log/reading.h"
#include "lib/log/report_log.h"

enum {
    TEXT_MAX = 4096 /* of a title or a name in the model; the log keeps all of it */
};

struct parser {
    struct report *report;
    struct module_map modules;
    enum line_kind first_line; /* LINE_HEADER, LINE_REMARK, or LINE_TEXT while there is neither */
    bool takes_summary_kind;
    bool has_program; /* whose file was found */
    enum log_form form;
    uint64_t access; /* the address that ThreadSanitizer reported last */
    /* For the next stack. Its thread is given, or else named in `thread_text`. */
    struct span title, thread_text;
    uint64_t thread;
    bool after_header;
    /* The open stack. Past a limit of the model it is NULL, and `in_stack` stays true. */
    bool in_stack;
    struct report_stack *stack;
    struct span innermost; /* the first line of its last frame, after the number */
    uint64_t position;     /* that frame's address, or a hash of its module and offset */
};

/* A placeholder in a title would differ from run to run, and would never be filled. */
static const char *copy(struct parser *parser, struct span text)
{
    AUTO_BUFFER struct buffer filled = {0};
    for (struct placeholder found; sanitizer_find_placeholder(text, &found);
         text.at = found.text.end) {
        buffer_add_span(&filled, span_between(text.at, found.text.at));
        buffer_add_hex(&filled, found.address);
    }
    if (filled.size) {
        buffer_add_span(&filled, text);
        text = buffer_span(&filled);
    }
    size_t size = span_size(text);
    return report_copy_text(parser->report, text.at, size < TEXT_MAX ? size : TEXT_MAX);
}

/* A log that is too large for the model is still worth its text. */
static bool has_room(struct parser *parser, size_t count, size_t limit)
{
    parser->report->truncated |= count >= limit;
    return count < limit;
}

static int add_module(struct parser *parser, const struct place *place)
{
    struct report *report = parser->report;
    struct report_module *module =
        has_room(parser, report->module_count, WIRE_MODULES_MAX) ? report_add_module(report) : NULL;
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

/* Gives the place's module, and its address at run time if that can be known. An offset that is no
 * link-time address needs the module's file, so the report must have that module already. */
static int locate(struct parser *parser, struct place place, uint64_t *address)
{
    if (place.is_in_program)
        place.module = missing_program_name(parser->report);
    if (place.base != BASE_LINK)
        place.module.end = place.module.at;
    int number = module_map_find(&parser->modules, &place);
    /* A runtime that follows frame pointers leaves signatures on, and then finds no module. */
    if (number == REPORT_NO_MODULE && span_is_empty(place.module)) {
        struct place plain = place;
        plain.address = call_site_unsigned(parser->report->process.machine, place.address);
        number = module_map_find(&parser->modules, &plain);
        place = number == REPORT_NO_MODULE ? place : plain;
    }
    if (number == REPORT_NO_MODULE && !span_is_empty(place.module) && !span_is_empty(place.label)) {
        struct place whole = place;
        whole.module = place.label;
        number = module_map_find(&parser->modules, &whole);
    }
    if (number == REPORT_NO_MODULE && !span_is_empty(place.module) && *place.module.at != '[')
        number = add_module(parser, &place);
    *address = place.has_address ? place.address
               : number >= 0     ? parser->report->modules[number].bias + place.offset
                                 : 0;
    if (number < 0)
        return REPORT_NO_MODULE;
    parser->report->modules[number].referenced = true;
    return number;
}

static void start_stack(struct parser *parser)
{
    struct report *report = parser->report;
    parser->stack = has_room(parser, report->stack_count, WIRE_STACKS_MAX) &&
                            has_room(parser, report->frame_count, WIRE_FRAMES_MAX)
                        ? report_add_stack(report)
                        : NULL;
    if (parser->stack) {
        parser->title.end -= span_ends(parser->title, ":");
        parser->stack->title = copy(parser, parser->title);
        parser->stack->thread = parser->thread != WIRE_NO_THREAD
                                    ? parser->thread
                                    : sanitizer_find_thread(parser->thread_text);
    }
    parser->in_stack = true;
    parser->after_header = false;
    parser->innermost = parser->title = parser->thread_text = span_of("");
    parser->thread = WIRE_NO_THREAD;
}

/* The lines of inlined calls share an address. So do the frames of a recursion, but there the
 * first line comes round again. */
static bool continues_frame(struct parser *parser, const struct log_line *line)
{
    const struct place *place = &line->place;
    bool is_named = line->kind == LINE_FRAME && line->naming == NAMING_DONE;
    struct span named = {!is_named ? line->text.end : line->frame.number_text.end ?: line->start,
                         line->text.end};
    uint64_t position =
        place->has_address ? place->address
                           : hash_bytes(place->module.at, span_size(place->module)) + place->offset;
    if (!span_is_empty(named) && !span_is_empty(parser->innermost) &&
        position == parser->position && !span_equal(named, parser->innermost))
        return true;
    parser->position = position;
    parser->innermost = named;
    return false;
}

/* A trace's frame in a module whose file was not found, or did not fit, keeps what the log says of
 * it. So such traces are still told apart. */
static void keep_unplaced(struct parser *parser, const struct log_line *line,
                          struct report_frame *frame)
{
    struct place place = line->place;
    if (parser->has_program && span_is_empty(place.module))
        return;
    if (missing_give_module(parser->report, &place)) {
        frame->module = module_map_find(&parser->modules, &place);
        if (frame->module == REPORT_NO_MODULE)
            frame->module = add_module(parser, &place);
        frame->module = frame->module < 0 ? REPORT_NO_MODULE : frame->module;
        frame->is_named = true;
        frame->reason = "the file of its module was not found, or is another build";
    }
    struct source_frame *source =
        span_is_empty(place.function) ? NULL : report_name_frame(parser->report, frame);
    if (source) {
        source->function = missing_function_name(parser->report, place.function);
        frame->reason = NULL;
    }
}

static void add_frame(struct parser *parser, struct kept_line *kept, uint64_t address)
{
    const struct log_line *line = &kept->line;
    const struct place *place = &line->place;
    if (!parser->in_stack ||
        (line->kind == LINE_FRAME && line->frame.is_numbered && !line->frame.number))
        start_stack(parser);
    struct report_stack *stack = parser->stack;
    bool has_place = place->has_address || place->is_in_program || !span_is_empty(place->module);
    if (!stack || !has_place || continues_frame(parser, line))
        return;
    stack->truncated = !has_room(parser, parser->report->frame_count, WIRE_FRAMES_MAX);
    struct report_frame *frame = stack->truncated ? NULL : report_add_frame(parser->report, stack);
    if (!frame)
        return;
    frame->kind = place->is_return ? FRAME_RETURN : place->is_exact ? FRAME_EXACT : FRAME_ADJUSTED;
    frame->module = kept->module;
    frame->pc = address;
    if (frame->module == REPORT_NO_MODULE && !line_is_sanitizers(line))
        keep_unplaced(parser, line, frame);
    kept->has_frame = true;
    kept->stack = (uint32_t)(stack - parser->report->stacks);
    kept->frame = (uint32_t)(frame - stack->frames);
}

/* A report that is submitted again has the note already. The log has no prefixes, so a space before
 * the location is part of its path. */
static void note_source_location(struct parser *parser, const struct log_line *line)
{
    struct report *report = parser->report;
    struct span location = span_trim(span_between(line->text.at, line->header.location.end));
    if (!report_find_note(report, "location") &&
        has_room(parser, report->note_count, WIRE_NOTES_MAX))
        report_add_note(report, "location", copy(parser, location));
}

static void take_header(struct parser *parser, const struct log_line *line)
{
    struct report *report = parser->report;
    const struct header_line *header = &line->header;
    bool is_first = parser->first_line != LINE_HEADER || header->form == FORM_TRACE;
    parser->form = header->form;
    parser->takes_summary_kind =
        is_first && (header->has_vague_kind || header->form == FORM_UNDEFINED);
    if (line_is_sanitizers(line) && header->form != FORM_ONE_LINE) {
        parser->after_header = true;
        parser->title = header->title;
        /* ThreadSanitizer ends a deadly signal's header with the kernel's id of the thread. */
        parser->thread_text = span_is(header->tool, "ThreadSanitizer") ? header->title : line->text;
    }
    if (!is_first)
        return;
    parser->first_line = line->kind;
    report->tool = copy(parser, header->tool);
    if (!span_is_empty(header->title))
        report->title = copy(parser, header->title);
    if (!span_is_empty(header->kind))
        report->kind = copy(parser, header->kind);
    report->process.pid = report->process.pid ?: header->pid;
    if (header->form == FORM_UNDEFINED)
        note_source_location(parser, line);
}

/* With report_error_type=1 UBSan tells apart some checks whose messages are the same. */
static void take_summary(struct parser *parser, struct span kind)
{
    bool is_better = parser->form != FORM_UNDEFINED
                         ? span_find_char(kind, '-') != NULL
                         : span_is(kind, "float-divide-by-zero") ||
                               strcmp(parser->report->kind, "undefined-behavior") == 0;
    if (parser->takes_summary_kind && is_better)
        parser->report->kind = copy(parser, kind);
    parser->takes_summary_kind = false;
}

/* `address` is that of the line's place. */
static void add_location(struct parser *parser, const struct kept_line *kept, uint64_t address)
{
    const struct location_line *from = &kept->line.location;
    struct report_location *location =
        has_room(parser, parser->report->location_count, WIRE_LOCATIONS_MAX)
            ? report_add_location(parser->report, from->kind)
            : NULL;
    if (!location)
        return;
    bool is_global = from->kind == LOCATION_GLOBAL;
    location->module = kept->module;
    location->thread = from->thread;
    location->descriptor = from->descriptor;
    location->size = is_global || from->kind == LOCATION_HEAP ? from->size : 0;
    location->address = from->address ?: address;
    if (from->is_raced && (from->kind == LOCATION_STACK || from->kind == LOCATION_TLS))
        location->address = parser->access;
    if (!is_global)
        return;
    if (from->is_raced && address - from->start >= from->size)
        location->address =
            parser->access - from->start < from->size ? parser->access : from->start;
    location->offset = location->address - from->start;
    location->is_beside = from->is_beside;
    location->name = copy(parser, from->name);
    if (!from->is_raced) {
        struct span file;
        location->line = span_split_location(kept->line.names, &file);
        location->file = copy(parser, file);
    }
}

static void add_thread(struct parser *parser, const struct thread_line *from)
{
    if (from->owns_next_stack)
        parser->thread = from->id;
    struct report_thread *thread = has_room(parser, parser->report->thread_count, WIRE_THREADS_MAX)
                                       ? report_add_thread(parser->report)
                                       : NULL;
    if (thread) {
        thread->id = from->id;
        thread->parent = from->parent;
        thread->name = copy(parser, from->name);
    }
}

/* A sanitizer's stack has the line before it for its title. Between a header and its stack there
 * are hints and details, which are no titles. */
static void consider_title(struct parser *parser, struct span text)
{
    bool is_title = !parser->after_header ||
                    (parser->form != FORM_UNDEFINED &&
                     (span_starts(text, "READ of ") || span_starts(text, "WRITE of ") ||
                      (span_ends(text, ":") && !span_ends(text, "wrong type:"))));
    if (is_title && !span_is_empty(text) && !span_starts(text, "=="))
        parser->title = parser->thread_text = text;
}

static void take_line(struct parser *parser, struct kept_line *kept)
{
    const struct log_line *line = &kept->line;
    uint64_t address;
    kept->module =
        line->kind == LINE_MODULE ? REPORT_NO_MODULE : locate(parser, line->place, &address);
    /* The renderer needs the symbols for placeholders outside stacks too. */
    struct placeholder found;
    for (struct span rest = line->text;
         line->kind != LINE_FRAME && sanitizer_find_placeholder(rest, &found);
         rest.at = found.text.end)
        locate(parser, (struct place){.has_address = true, .address = found.address},
               &(uint64_t){0});

    bool is_header =
        line->kind == LINE_HEADER || (line->kind == LINE_REMARK && !parser->first_line);
    if (is_header)
        take_header(parser, line);
    else if (line->kind == LINE_SUMMARY)
        take_summary(parser, line->summary_kind);
    else if (line->kind == LINE_LOCATION)
        add_location(parser, kept, address);
    else if (line->kind == LINE_THREAD)
        add_thread(parser, &line->thread);
    else if (line->kind == LINE_ACCESS)
        parser->access = line->place.address;

    if (line->kind == LINE_FRAME ||
        (line->place.has_address &&
         (line->kind == LINE_PLACEHOLDER || (is_header && parser->form == FORM_ONE_LINE)))) {
        add_frame(parser, kept, address);
    } else if (line_is_sanitizers(line)) {
        parser->in_stack = false;
        if (!is_header && line->kind != LINE_SUMMARY && line->kind != LINE_DEDUP_TOKEN)
            consider_title(parser, span_trim(line->text));
    }
}

/* The log itself, if it is plain already. */
static struct span make_plain(struct report *report)
{
    struct span log = span_over(report->log);
    if (span_ends(log, "\n") && !span_find_char(log, '\033') && !span_find_char(log, '\r'))
        return log;
    AUTO_BUFFER struct buffer scratch = {0}, plain = {0};
    log = span_without_colours(log, &scratch);
    for (struct span line; span_take_line(&log, &line);) {
        buffer_add_span(&plain, span_without_line_ending(line));
        buffer_add_char(&plain, '\n');
    }
    const char *kept = arena_copy_text(&report->arena, plain.data, plain.size);
    report->arena.failed |= plain.failed || scratch.failed;
    return report->arena.failed ? span_of("") : span_between(kept, kept + plain.size);
}

static void read_lines(struct parser *parser, struct log_reading *reading)
{
    struct report *report = parser->report;
    struct log_reader reader = {0};
    struct kept_line kept = {0}, **last = &reading->lines;
    for (struct span rest = reading->text, text;
         report_check(report) == 0 && span_take_line(&rest, &text);) {
        log_read_line(&reader, span_between(text.at, text.end - 1), &kept.line);
        if (kept.line.kind == LINE_TEXT) {
            if (!reader.only || reader.only == &sanitizer_dialect) {
                parser->in_stack = false;
                consider_title(parser, span_trim(text));
            }
            continue;
        }
        if (!reader.only && !line_is_sanitizers(&kept.line))
            report->tool = kept.line.dialect->tool;
        reader.only = kept.line.dialect;
        kept.has_frame = false;
        take_line(parser, &kept);
        if (has_room(parser, reading->line_count, KEPT_LINES_MAX) &&
            (*last = arena_allocate(&report->arena, 1, sizeof kept))) {
            **last = kept;
            last = &(*last)->next;
            reading->line_count++;
        }
    }
}

int report_read_log(struct report *report)
{
    struct log_reading *reading = arena_allocate(&report->arena, 1, sizeof *reading);
    if (!reading)
        return report_check(report);
    *reading = (struct log_reading){make_plain(report), .modules = report_map_modules(report)};
    report->reading = reading;
    struct parser parser = {.report = report,
                            .title = span_of(""),
                            .thread_text = span_of(""),
                            .thread = WIRE_NO_THREAD};
    for (size_t i = 0; i < report->module_count; i++)
        parser.has_program |= strcmp(report->modules[i].file.path, report->process.program) == 0 &&
                              report->modules[i].end > report->modules[i].start;
    module_map_init(&parser.modules, report, &reading->modules);
    read_lines(&parser, reading);
    module_map_deinit(&parser.modules);
    const char *kind = report->stack_count ? "stack trace" : "sanitizer output";
    report->kind = *report->kind ? report->kind : kind;
    report->title = *report->title ? report->title : kind;
    return report_check(report);
}
