/* The sanitizers of gcc and clang. Their addresses are moved back already. A frame is one of these:
 *
 *     #0 0x4011d6 in FUNCTION FILE:LINE                      most runtimes
 *     #0 0x4011d6  (/PATH+0x11d6) (BuildId: HEX)             the same, with symbolize=0
 *     #0 FUNCTION FILE:LINE (NAME+0x11d6) (BuildId: HEX)     ThreadSanitizer */
#include "lib/log/dialect/sanitizer.h"

#include "lib/base/cleanup.h"
#include "proto/places.h"

#define INDENTATION "    "

/* A prefix can hold a number too, as in BuildKit's "#12 0.5     #0 ...". The frame's is the first
 * that is indented, or the last if the log has lost its indentation. */
static bool take_frame_number(struct span *text, struct log_line *line)
{
    static const char *const other_lines[] = {"SUMMARY: ", "Location is global '",
                                              ": note: ", ": runtime error: "};
    struct frame_line *frame = &line->frame;
    struct span rest = *text;
    for (const char *mark; (mark = span_find_char(rest, '#'));) {
        rest.at = mark + 1;
        uint64_t number;
        if (!span_take_decimal(&rest, &number) || !span_starts(rest, " "))
            continue;
        struct span before = {line->text.at, mark};
        line->start = mark - (span_ends(before, INDENTATION) ? strlen(INDENTATION) : 0);
        *frame = (struct frame_line){
            .is_numbered = true, .number = number, .number_text = {mark + 1, rest.at}};
        text->at = rest.at + 1;
        if (span_ends(before, "  "))
            return true;
    }
    for (size_t i = 0; frame->is_numbered && i < COUNT_OF(other_lines); i++)
        if (span_find(*text, other_lines[i]))
            return false;
    return frame->is_numbered;
}

static bool take_frame_module(struct span rest, const char *names, struct log_line *line)
{
    const char *open = rest.at;
    if (!sanitizer_take_module(&rest, &line->place))
        return false;
    line->names = span_between(names, rest.at);
    const char *close = span_find_char(span_between(line->place.module.end, rest.at), ')');
    line->frame.module_text = span_between(open, close + 1);
    return true;
}

static void read_common_frame(struct span rest, struct log_line *line)
{
    const char *names = rest.at;
    struct span after = rest;
    uint64_t address;
    line->place.has_address = true;
    if (span_skip(&after, "in ") &&
        sanitizer_take_placeholder(&after, PLACEHOLDER_CODE, &address)) {
        if (span_skip(&after, " ") && take_frame_module(after, names, line))
            line->naming = NAMING_PLACEHOLDER;
        return;
    }
    span_skip(&rest, " ");
    struct span found;
    if (take_frame_module(rest, names, line))
        line->naming = NAMING_RAW;
    else
        sanitizer_find_module(rest, &line->place, &found);
}

static bool read_thread_frame(struct span rest, struct log_line *line)
{
    struct place *place = &line->place;
    struct span after = rest, found;
    line->frame.has_thread_layout = true;
    place->has_address = sanitizer_take_placeholder(&after, PLACEHOLDER_CODE, &place->address);
    bool nameless = place->has_address || span_skip(&after, "<null>");
    if (nameless && span_skip(&after, " <null> ") && take_frame_module(after, rest.at, line)) {
        line->naming = place->has_address ? NAMING_PLACEHOLDER : NAMING_RAW;
        return true;
    }
    if (sanitizer_find_module(rest, place, &found) || place->has_address)
        return true;
    /* Code that is in no module. */
    if (!span_skip_past(&rest, " <null> ("))
        return false;
    place->has_address = span_take_hex(&rest, &place->address);
    return place->has_address;
}

static bool read_frame(struct log_line *line)
{
    struct span text = line->text;
    if (!take_frame_number(&text, line))
        return false;
    struct span rest = text;
    if (!span_take_hex(&rest, &line->place.address) || !span_skip(&rest, " "))
        return read_thread_frame(text, line);
    read_common_frame(rest, line);
    return true;
}

/* 'NAME' of size 8 at 0x404090 (MODULE+0x4090), where the offset is that of the access. */
static bool read_raced_global(struct log_line *line, struct span rest)
{
    struct location_line *global = &line->location;
    struct place *place = &line->place;
    const char *quote = span_find_last(rest, "' of size ") ?: span_find_last(rest, "' at 0x");
    if (!quote)
        return false;
    struct span name = global->name = span_between(rest.at, quote);
    rest.at = quote + 1;
    if ((span_skip(&rest, " of size ") && !span_take_decimal(&rest, &global->size)) ||
        !span_skip(&rest, " at ") || !span_take_hex(&rest, &global->start) ||
        !span_skip(&rest, " ") || !sanitizer_take_module(&rest, place))
        return false;
    line->names = span_between(name.at - 1, rest.at);
    if (span_is(place->module, "<null>"))
        place->module.end = place->module.at;
    if (sanitizer_take_placeholder(&name, PLACEHOLDER_DATA, &place->address)) {
        line->naming = NAMING_PLACEHOLDER;
    } else if (span_is(name, "<null>")) {
        line->naming = NAMING_RAW;
        place->address = global->start;
    } else if (span_is(name, "??")) {
        /* The symbolizer had no name, and then the address is not the variable's. */
        line->naming = NAMING_RAW;
    }
    place->has_address = place->address != 0;
    global->kind = line->naming == NAMING_DONE ? LOCATION_GLOBAL : LOCATION_PENDING;
    return true;
}

/* ThreadSanitizer's "Location is ...". */
static bool read_raced_location(struct log_line *line)
{
    struct location_line *location = &line->location;
    struct span rest;
    uint64_t descriptor;
    line_start_at(line, "Location is ", &rest);
    *location = (struct location_line){.is_raced = true, .thread = WIRE_NO_THREAD};
    if (span_skip(&rest, "global '"))
        return read_raced_global(line, rest);
    location->thread = sanitizer_find_thread(rest);
    if (span_skip(&rest, "heap block of size ")) {
        location->kind = LOCATION_HEAP;
        return span_take_decimal(&rest, &location->size) && span_skip(&rest, " at ") &&
               span_take_hex(&rest, &location->address);
    }
    if (span_skip(&rest, "file descriptor ") && span_take_decimal(&rest, &descriptor)) {
        *location = (struct location_line){LOCATION_FD, (int)(descriptor & INT32_MAX),
                                           .thread = location->thread};
        return true;
    }
    location->kind = span_starts(rest, "TLS of ") ? LOCATION_TLS : LOCATION_STACK;
    return location->kind == LOCATION_TLS || span_starts(rest, "stack of ");
}

/* 'NAME' defined in 'FILE' (0x404090) of size 8. From clang 15 on, ASan asks the symbolizer for the
 * file and the line, and without an answer prints the name of the unit. */
static bool read_global(struct log_line *line, struct span rest)
{
    struct location_line *global = &line->location;
    struct span file;
    global->name = span_before(rest, "' defined in '");
    const char *end = span_find_last(rest, "' (0x");
    if (!span_skip_past(&rest, "' defined in '") || !end || end < rest.at)
        return false;
    line->names = span_between(rest.at, end);
    line->naming = span_split_location(line->names, &file) ? NAMING_DONE : NAMING_RAW;
    rest.at = end + strlen("' (");
    if (!span_take_hex(&rest, &global->start) || !span_skip(&rest, ") of size ") ||
        !span_take_decimal(&rest, &global->size))
        return false;
    global->kind = LOCATION_GLOBAL;
    global->is_beside = global->address < global->start;
    global->address = global->is_beside ? global->start : global->address;
    line->place = (struct place){.has_address = true, .address = global->start};
    return true;
}

/* ASan's "0x602000000010 is located ...". */
static bool read_location(struct log_line *line)
{
    struct location_line *location = &line->location;
    struct span rest;
    uint64_t end;
    line_start_at(line, " is located ", &rest);
    struct span address = {dialect_last_word(span_between(line->text.at, line->start)),
                           line->start};
    *location = (struct location_line){.kind = LOCATION_STACK, .thread = WIRE_NO_THREAD};
    if (!span_take_hex(&address, &location->address))
        return false;
    if (span_skip_past(&rest, " global variable '"))
        return read_global(line, rest);
    location->thread = sanitizer_find_thread(rest);
    if (span_starts(rest, "in stack of "))
        return true;
    if (!span_skip_past(&rest, "-byte region [") || !span_take_hex(&rest, &location->address) ||
        !span_skip(&rest, ",") || !span_take_hex(&rest, &end))
        return false;
    location->kind = LOCATION_HEAP;
    location->size = end - location->address;
    return true;
}

/*   Thread T1 (NAME) created by T0 here:
 *   Thread T1 'NAME' (tid=7, running) created by main thread at: */
static bool read_thread(struct log_line *line)
{
    struct thread_line *thread = &line->thread;
    struct span rest;
    if (!line_start_at(line, "Thread T", &rest) || !span_take_decimal(&rest, &thread->id) ||
        dialect_ends_with_prose(span_between(line->text.at, line->start)))
        return false;
    thread->parent = sanitizer_find_thread(rest);
    if (span_skip(&rest, " '"))
        thread->name = span_before(rest, "' (tid=");
    else if (!span_starts(rest, " (tid=") && span_skip(&rest, " ("))
        thread->name = span_before(rest, ") created by ");
    return true;
}

/* ThreadSanitizer's "  Previous write of size 8 at 0x404090 by main thread:" */
static bool read_access(struct log_line *line)
{
    struct span rest = line->text;
    uint64_t size;
    if (!span_skip_past(&rest, " of size ") || !span_take_decimal(&rest, &size) ||
        !span_skip(&rest, " at ") || !span_take_hex(&rest, &line->place.address))
        return false;
    line->start = span_find_last(span_between(line->text.at, rest.at), "  ") ?: line->text.at;
    return span_starts(rest, " by ");
}

static bool read_dedup_token(struct log_line *line)
{
    return line_start_at(line, "DEDUP_TOKEN: ", &line->names);
}

static bool read_placeholder(struct log_line *line)
{
    struct placeholder placeholder;
    if (!sanitizer_find_placeholder(line->text, &placeholder))
        return false;
    line->place.has_address = !placeholder.is_data && !span_find(line->text, ": note: ");
    line->place.address = placeholder.address;
    return true;
}

const struct dialect sanitizer_dialect = {
    "UndefinedBehaviorSanitizer", /* the others print their name */
    (const struct line_rule[]){
        {LINE_FRAME, read_frame, {" 0x", "+0x", "(0x", PLACEHOLDER_CODE}},
        {LINE_SUMMARY, sanitizer_read_summary, {"SUMMARY: "}},
        {LINE_HEADER, sanitizer_read_header, {"Sanitizer", "Fuzzer: ", "runtime error: "}},
        {LINE_HEADER, sanitizer_read_minimal, {"ubsan: "}},
        {LINE_LOCATION, read_raced_location, {"Location is "}},
        {LINE_LOCATION, read_location, {" is located "}},
        {LINE_THREAD, read_thread, {"Thread T"}},
        {LINE_ACCESS, read_access, {"of size "}},
        {LINE_NOTE, sanitizer_read_note, {"): note: "}},
        {LINE_DEDUP_TOKEN, read_dedup_token, {"DEDUP_TOKEN: "}},
        {LINE_PLACEHOLDER, read_placeholder, {PLACEHOLDER_CODE, PLACEHOLDER_DATA}},
        {LINE_REMARK, sanitizer_read_remark, {"Sanitizer"}},
        {0}}};
