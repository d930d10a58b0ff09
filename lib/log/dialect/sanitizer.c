#include "lib/log/dialect/line.h"

#include <ctype.h>
#include <limits.h>

#include "lib/base/cleanup.h"
#include "proto/identity.h"
#include "proto/places.h"

/* The start that both kinds of placeholder share. */
#define PLACEHOLDER_STEM "__symd_"
#define INDENTATION "    "

static bool take_placeholder(struct span *text, const char *stem, uint64_t *address)
{
    struct span rest = *text;
    if (!span_skip(&rest, stem) || !span_take_hex_digits(&rest, address))
        return false;
    *text = rest;
    return true;
}

bool line_find_placeholder(struct span text, struct placeholder *placeholder)
{
    for (const char *at; (at = span_find(text, PLACEHOLDER_STEM)); text.at = at + 1) {
        struct span rest = {at, text.end};
        placeholder->is_data = take_placeholder(&rest, PLACEHOLDER_DATA, &placeholder->address);
        if (placeholder->is_data ||
            take_placeholder(&rest, PLACEHOLDER_CODE, &placeholder->address)) {
            placeholder->text = span_between(at, rest.at);
            return true;
        }
    }
    return false;
}

static void take_build_id(struct span *text, struct place *place)
{
    struct span rest = *text;
    if (!span_skip(&rest, " (BuildId: "))
        return;
    struct span digits = {rest.at, rest.at};
    while (digits.end != rest.end && isxdigit((unsigned char)*digits.end))
        digits.end++;
    rest.at = digits.end;
    if (span_size(digits) % 2 == 0 && span_size(digits) <= 2 * BUILD_ID_MAX &&
        span_skip(&rest, ")")) {
        place->build_id = digits;
        *text = rest;
    }
}

/* Reads the module between `open`, its parenthesis, and `plus`, and all that follows it. */
static bool take_module_at(const char *open, const char *plus, struct span *text,
                           struct place *place)
{
    struct span rest = {plus + 1, text->end};
    if (plus == open + 1 || !span_take_hex(&rest, &place->offset) || !span_skip(&rest, ")"))
        return false;
    place->module = span_between(open + 1, plus);
    take_build_id(&rest, place);
    text->at = rest.at;
    return true;
}

bool line_take_module(struct span *text, struct place *place)
{
    if (!span_starts(*text, "("))
        return false;
    struct span near = {text->at, span_size(*text) > PATH_MAX ? text->at + PATH_MAX : text->end};
    for (const char *plus; (plus = span_find_char(near, '+')); near.at = plus + 1)
        if (take_module_at(text->at, plus, text, place))
            return true;
    return false;
}

/* The parenthesis that is open at the end of `text`. A path may hold pairs of them. */
static const char *find_open_parenthesis(struct span text)
{
    size_t depth = 0;
    for (const char *at = text.end; at != text.at;) {
        if (*--at == ')')
            depth++;
        else if (*at == '(' && !depth--)
            return at;
    }
    return span_find_last(text, "(/");
}

bool line_find_module(struct span text, struct place *place, struct span *found)
{
    const char *plus = span_find_last(text, "+0x");
    const char *open = plus ? find_open_parenthesis(span_between(text.at, plus)) : NULL;
    if (!open || !take_module_at(open, plus, &text, place))
        return false;
    *found = span_between(open, text.at);
    return true;
}

/* A prefix can hold a number too, as in BuildKit's "#12 0.5     #0 ...". The frame's is the first
 * that is indented, or the last if the log has lost its indentation. */
static bool take_frame_number(struct span *line, struct frame_line *frame)
{
    static const char *const other_lines[] = {"SUMMARY: ", "Location is global '",
                                              ": note: ", ": runtime error: "};
    const char *start = line->at;
    bool found = false;
    struct span rest = *line;
    for (const char *mark; (mark = span_find_char(rest, '#'));) {
        rest.at = mark + 1;
        uint64_t number;
        if (!span_take_decimal(&rest, &number) || !span_starts(rest, " "))
            continue;
        found = true;
        frame->prefix = span_between(start, mark);
        frame->prefix.end -= span_ends(frame->prefix, INDENTATION) ? strlen(INDENTATION) : 0;
        frame->number = number;
        frame->number_text = span_between(mark + 1, rest.at);
        line->at = rest.at + 1;
        if (span_ends(span_between(start, mark), "  "))
            return true;
    }
    for (size_t i = 0; found && i < COUNT_OF(other_lines); i++)
        found = !span_find(*line, other_lines[i]);
    return found;
}

static bool take_frame_module(struct span rest, const char *names, struct frame_line *frame)
{
    const char *open = rest.at;
    if (!line_take_module(&rest, &frame->place))
        return false;
    frame->names = span_between(names, rest.at);
    const char *close = span_find_char(span_between(frame->place.module.end, rest.at), ')');
    frame->module_text = span_between(open, close + 1);
    return true;
}

static void read_common_frame(struct span rest, struct frame_line *frame)
{
    const char *names = rest.at;
    struct span after = rest;
    uint64_t address;
    frame->place.has_address = true;
    if (span_skip(&after, "in ") && take_placeholder(&after, PLACEHOLDER_CODE, &address)) {
        if (span_skip(&after, " ") && take_frame_module(after, names, frame))
            frame->naming = NAMING_PLACEHOLDER;
        return;
    }
    span_skip(&rest, " ");
    struct span found;
    if (take_frame_module(rest, names, frame))
        frame->naming = NAMING_RAW;
    else
        line_find_module(rest, &frame->place, &found);
}

static bool read_thread_frame(struct span rest, struct frame_line *frame)
{
    struct place *place = &frame->place;
    struct span after = rest, found;
    frame->thread_layout = true;
    place->has_address = take_placeholder(&after, PLACEHOLDER_CODE, &place->address);
    bool nameless = place->has_address || span_skip(&after, "<null>");
    if (nameless && span_skip(&after, " <null> ") && take_frame_module(after, rest.at, frame)) {
        frame->naming = place->has_address ? NAMING_PLACEHOLDER : NAMING_RAW;
        return true;
    }
    if (line_find_module(rest, place, &found) || place->has_address)
        return true;
    /* Code that is in no module. */
    if (!span_skip_past(&rest, " <null> ("))
        return false;
    place->has_address = span_take_hex(&rest, &place->address);
    return place->has_address;
}

bool line_read_frame(struct span line, struct frame_line *frame)
{
    *frame = (struct frame_line){.naming = NAMING_DONE};
    if (!take_frame_number(&line, frame))
        return false;
    struct span rest = line;
    if (!span_take_hex(&rest, &frame->place.address) || !span_skip(&rest, " "))
        return read_thread_frame(line, frame);
    read_common_frame(rest, frame);
    return true;
}

/* Reads "TOOL: ", or a sanitizer's name at the start of a sentence. */
static bool take_tool(struct span *text, struct span *tool)
{
    *tool = span_between(text->at, text->at);
    while (tool->end != text->end && isalpha((unsigned char)*tool->end))
        tool->end++;
    struct span rest = {tool->end, text->end};
    bool is_sanitizer = span_ends(*tool, "Sanitizer");
    if (!(is_sanitizer || span_is(*tool, "libFuzzer")) ||
        !(span_skip(&rest, ": ") || (is_sanitizer && span_skip(&rest, " "))))
        return false;
    *text = rest;
    return true;
}

bool line_read_summary(struct span line, struct summary_line *summary)
{
    *summary = (struct summary_line){.start = span_find(line, "SUMMARY: "), .naming = NAMING_DONE};
    if (!span_skip_past(&line, "SUMMARY: ") || !take_tool(&line, &summary->tool))
        return false;
    summary->rest = line;
    struct place *place = &summary->place;
    if (!line_find_module(line, place, &summary->names))
        return true;
    line.at = summary->names.end;
    if (!span_skip(&line, " in ")) {
        span_skip(&line, " ");
        summary->naming = NAMING_RAW;
    } else if (take_placeholder(&line, PLACEHOLDER_CODE, &place->address)) {
        place->has_address = true;
        summary->naming = NAMING_PLACEHOLDER;
    }
    summary->names.end = line.at;
    return true;
}

/* Moves the header's start back over "==PID==", or libFuzzer's "==PID== ". */
static void read_pid_mark(struct span line, struct header_line *header)
{
    struct span before = {line.at, header->start};
    if (span_ends(before, "== "))
        before.end--;
    if (!span_ends(before, "=="))
        return;
    struct span digits = {before.end - 2, before.end - 2};
    while (digits.at != line.at && is_digit(digits.at[-1]))
        digits.at--;
    before.end = digits.at;
    if (span_ends(before, "==") && span_take_decimal(&digits, &header->pid))
        header->start = before.end - 2;
}

static bool read_tool_header(struct span line, const char *level, struct header_line *header)
{
    header->start = span_find(line, level);
    if (!header->start)
        return false;
    header->message = span_between(header->start + strlen(level), line.end);
    if (!take_tool(&header->message, &header->tool))
        return false;
    read_pid_mark(line, header);
    return true;
}

/* Most warnings are no findings. */
static bool read_warning(struct span line, struct header_line *header)
{
    if (!read_tool_header(line, "WARNING: ", header))
        return false;
    struct span rest = header->message;
    if (!span_skip_past(&rest, " (pid=") || !span_take_decimal(&rest, &header->pid))
        return span_starts(header->message, "use-of-uninitialized-value");
    header->form = HEADER_THREAD;
    return true;
}

/* The words follow the tool's name, which has no level before it. */
static bool read_bare_header(struct span line, const char *words, struct header_line *header)
{
    const char *start = span_find(line, "Sanitizer");
    while (start && start != line.at && isalpha((unsigned char)start[-1]))
        start--;
    header->start = start;
    header->message = span_between(start ?: line.end, line.end);
    if (!take_tool(&header->message, &header->tool) || !span_starts(header->message, words))
        return false;
    read_pid_mark(line, header);
    return true;
}

static bool read_undefined(struct span line, struct header_line *header)
{
    const char *mark = span_find(line, ": runtime error: ");
    struct span file;
    if (!mark)
        return false;
    const char *space = span_find_last(span_between(line.at, mark), " ");
    *header = (struct header_line){.start = space ? space + 1 : line.at,
                                   .form = HEADER_UNDEFINED,
                                   .tool = span_of("UndefinedBehaviorSanitizer"),
                                   .message = line};
    header->location = span_between(header->start, mark);
    span_skip_past(&header->message, ": runtime error: ");
    /* Go's panics have the same words, after no location. */
    return span_split_location(header->location, &file) || span_ends(header->location, ")") ||
           span_ends(header->location, ">");
}

bool line_read_header(struct span line, struct header_line *header)
{
    *header = (struct header_line){.form = HEADER_ERROR};
    return span_find_char(line, ':') &&
           (read_tool_header(line, "ERROR: ", header) || read_warning(line, header) ||
            read_undefined(line, header) || read_tool_header(line, "FATAL: ", header) ||
            read_bare_header(line, "CHECK failed", header));
}

bool line_read_remark(struct span line, struct header_line *header)
{
    *header = (struct header_line){.form = HEADER_ERROR};
    return !span_find(line, "SUMMARY: ") && read_bare_header(line, "", header);
}

bool line_read_minimal(struct span line, struct span *kind, uint64_t *return_address)
{
    *return_address = 0;
    if (!span_skip(&line, "ubsan: "))
        return false;
    *kind = span_before(line, " ");
    if (span_skip_past(&line, " by "))
        span_take_hex(&line, return_address);
    return true;
}

bool line_read_thread_global(struct span line, struct thread_global_line *global)
{
    *global = (struct thread_global_line){.naming = NAMING_DONE};
    if (!span_skip_past(&line, "Location is global '"))
        return false;
    const char *quote = span_find_last(line, "' of size ");
    quote = quote ? quote : span_find_last(line, "' at 0x");
    if (!quote)
        return false;
    global->name = span_between(line.at, quote);
    line.at = quote + 1;
    struct place *place = &global->place;
    if ((span_skip(&line, " of size ") && !span_take_decimal(&line, &global->size)) ||
        !span_skip(&line, " at ") || !span_take_hex(&line, &global->start) ||
        !span_skip(&line, " ") || !line_take_module(&line, place))
        return false;
    global->names = span_between(global->name.at - 1, line.at);
    if (span_is(place->module, "<null>"))
        place->module.end = place->module.at;

    struct span name = global->name;
    if (take_placeholder(&name, PLACEHOLDER_DATA, &place->address)) {
        global->naming = NAMING_PLACEHOLDER;
    } else if (span_is(name, "<null>")) {
        global->naming = NAMING_RAW;
        place->address = global->start;
    }
    place->has_address = place->address != 0;
    return true;
}

bool line_read_address_global(struct span line, struct address_global_line *global)
{
    if (!span_skip_past(&line, " global variable '"))
        return false;
    global->name = span_before(line, "' defined in '");
    const char *end = span_find_last(line, "' (0x");
    if (!span_skip_past(&line, "' defined in '") || !end || end < line.at)
        return false;
    global->definition = span_between(line.at, end);
    line.at = end;
    return span_skip(&line, "' (") && span_take_hex(&line, &global->start) &&
           span_skip(&line, ") of size ") && span_take_decimal(&line, &global->size);
}

bool line_read_diagnostic(struct span line, struct place *place, struct span *found)
{
    const char *end = span_find(line, "): note: ");
    end = end ? end : span_find(line, "): runtime error: ");
    return end && line_find_module(span_between(line.at, end + 1), place, found);
}
