/* The first line of a sanitizer's report, and the others that hold its words:
 *
 *     ==77==ERROR: TOOL: MESSAGE                  also MemorySanitizer's WARNING, a failed CHECK
 *     WARNING: ThreadSanitizer: MESSAGE (pid=77)
 *     LOCATION: runtime error: MESSAGE
 *     ubsan: add-overflow by 0x4011d6             UBSan's minimal runtime
 *     SUMMARY: TOOL: KIND (/PATH+0x11d6) (BuildId: HEX) in FUNCTION
 *
 * While a header is being read, its title is all of the message. */
#include <ctype.h>

#include "lib/log/dialect/sanitizer.h"
#include "lib/log/dialect/sanitizer_kind.h"
#include "proto/places.h"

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

bool sanitizer_read_summary(struct log_line *line)
{
    struct place *place = &line->place;
    struct span rest, tool;
    if (!line_start_at(line, "SUMMARY: ", &rest) || !take_tool(&rest, &tool))
        return false;
    line->summary_kind = span_before(rest, " ");
    if (!sanitizer_find_module(rest, place, &line->names))
        return true;
    rest.at = line->names.end;
    if (!span_skip(&rest, " in ")) {
        span_skip(&rest, " ");
        line->naming = NAMING_RAW;
    } else if (sanitizer_take_placeholder(&rest, PLACEHOLDER_CODE, &place->address)) {
        place->has_address = true;
        line->naming = NAMING_PLACEHOLDER;
    }
    line->names.end = rest.at;
    return true;
}

/* Where UBSan has no source location, it starts the line with "(MODULE+0x11d6)". */
static bool read_module_before(struct log_line *line, const char *mark)
{
    const char *end = span_find(line->text, mark);
    line->place.is_short = true;
    if (end &&
        sanitizer_find_module(span_between(line->text.at, end + 1), &line->place, &line->names))
        line->naming = NAMING_RAW;
    return line->naming == NAMING_RAW;
}

bool sanitizer_read_note(struct log_line *line)
{
    return read_module_before(line, "): note: ");
}

/* Moves the start back over "==PID==", or libFuzzer's "==PID== ". */
static void read_pid_mark(struct log_line *line)
{
    struct span before = {line->text.at, line->start};
    if (span_ends(before, "== "))
        before.end--;
    if (!span_ends(before, "=="))
        return;
    struct span digits = {before.end - 2, before.end - 2};
    while (digits.at != before.at && is_digit(digits.at[-1]))
        digits.at--;
    before.end = digits.at;
    uint64_t pid;
    if (span_ends(before, "==") && span_take_decimal(&digits, &pid)) {
        line->start = before.end - 2;
        line->header.pid = pid <= UINT32_MAX ? (uint32_t)pid : 0;
    }
}

static bool read_after_level(struct log_line *line, const char *level)
{
    struct header_line *header = &line->header;
    if (!line_start_at(line, level, &header->title) || !take_tool(&header->title, &header->tool))
        return false;
    read_pid_mark(line);
    return true;
}

/* Most warnings are no findings. */
static bool read_warning(struct log_line *line)
{
    struct header_line *header = &line->header;
    if (!read_after_level(line, "WARNING: "))
        return false;
    struct span rest = header->title;
    uint64_t pid;
    if (!span_skip_past(&rest, " (pid=") || !span_take_decimal(&rest, &pid))
        return span_starts(header->title, "use-of-uninitialized-value") ||
               (span_is(header->tool, "NumericalStabilitySanitizer") &&
                header->title.at[-2] == ':');
    header->form = FORM_THREAD;
    header->pid = pid <= UINT32_MAX ? (uint32_t)pid : 0;
    return true;
}

/* The words follow the tool's name, which has no level before it. */
static bool read_after_tool(struct log_line *line, const char *words)
{
    struct header_line *header = &line->header;
    if (!line_start_at(line, "Sanitizer", &header->title))
        return false;
    while (line->start != line->text.at && isalpha((unsigned char)line->start[-1]))
        line->start--;
    header->title.at = line->start;
    if (!take_tool(&header->title, &header->tool) || !span_starts(header->title, words))
        return false;
    read_pid_mark(line);
    return true;
}

static bool read_undefined(struct log_line *line)
{
    struct span message, file;
    if (!line_start_at(line, ": runtime error: ", &message))
        return false;
    const char *space = span_find_last(span_between(line->text.at, line->start), " ");
    struct span location = {space ? space + 1 : line->text.at, line->start};
    /* Go's panics have the same words, after no location. */
    if (!span_split_location(location, &file) && !span_ends(location, ")") &&
        !span_ends(location, ">"))
        return false;
    line->start = location.at;
    line->header = (struct header_line){FORM_UNDEFINED, .title = message, .location = location};
    read_module_before(line, "): runtime error: ");
    return true;
}

bool sanitizer_read_header(struct log_line *line)
{
    line->header.form = FORM_ERROR;
    if (!read_after_level(line, "ERROR: ") && !read_warning(line) && !read_undefined(line) &&
        !read_after_level(line, "FATAL: ") && !read_after_tool(line, "CHECK failed"))
        return false;
    line->header.is_of_signal = span_find(line->header.title, " (pc ");
    sanitizer_classify(&line->header);
    return true;
}

/* Any words after a sanitizer's name. */
bool sanitizer_read_remark(struct log_line *line)
{
    line->header.form = FORM_ERROR;
    if (!read_after_tool(line, ""))
        return false;
    sanitizer_classify(&line->header);
    return true;
}

bool sanitizer_read_minimal(struct log_line *line)
{
    struct span rest = span_trim(line->text);
    if (!span_skip(&rest, "ubsan: ") || span_starts(rest, "too many errors"))
        return false;
    struct span kind = span_before(rest, " ");
    line->header = (struct header_line){FORM_ONE_LINE, .title = kind, .kind = kind};
    line->place.has_address = line->place.is_return =
        span_skip_past(&rest, " by ") && span_take_hex(&rest, &line->place.address);
    return true;
}
