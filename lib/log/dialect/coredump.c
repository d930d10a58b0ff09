/* The message of systemd-coredump, in the journal and in `coredumpctl info`:
 *
 *     Process 77 (app) of user 1000 dumped core.
 *     Module libc.so.6 with build-id 4f1c09be
 *     Stack trace of thread 78:
 *     #0  0x000055d0c3a1b1d6 peek (app + 0x11d6)
 *     #1  0x00007f32a144624a n/a (libc.so.6)          before systemd 245
 *
 * An offset counts from the module's first page. All frames but the first have return addresses. */
#include "lib/log/dialect/dialects.h"

static bool read_header(struct log_line *line)
{
    struct span rest;
    uint64_t pid;
    if (!line_start_at(line, "Process ", &rest) || !span_take_decimal(&rest, &pid))
        return false;
    line->header = (struct header_line){FORM_TRACE, (uint32_t)pid,
                                        .title = span_between(line->start, rest.end),
                                        .kind = span_of("core dump")};
    return true;
}

static bool read_module(struct log_line *line)
{
    struct span rest;
    if (!line_start_at(line, "Found module ", &rest) && !line_start_at(line, "Module ", &rest))
        return false;
    line->place.module = span_before(rest, " with build-id");
    rest.at = line->place.module.end;
    span_skip(&rest, " with build-id");
    span_skip(&rest, ":");
    line->place.build_id = span_trim(rest);
    return !span_is_empty(line->place.module);
}

static bool read_thread(struct log_line *line)
{
    struct span rest;
    line->thread = (struct thread_line){.parent = WIRE_NO_THREAD, .owns_next_stack = true};
    return line_start_at(line, "Stack trace of thread ", &rest) &&
           span_take_decimal(&rest, &line->thread.id);
}

static bool read_frame(struct log_line *line)
{
    struct place *place = &line->place;
    struct span before = span_trim(span_before(line->text, " 0x0")), rest = line->text;
    line->start = rest.at = dialect_last_word(before);
    if (!span_skip(&rest, "#") || !span_take_decimal(&rest, &line->frame.number))
        return false;
    rest = span_trim(rest);
    if (!span_take_hex(&rest, &place->address) || !span_skip(&rest, " "))
        return false;
    /* A sanitizer and gdb have "in" before their functions, and a raw frame has a second space. */
    struct span function = span_before(rest, " (");
    rest.at = function.end;
    if (span_is_empty(function) || span_starts(function, "in ") || span_is(function, "in") ||
        strchr("( ", *function.at) || !span_skip(&rest, " ("))
        return false;
    struct span module = span_before(rest, " + 0x");
    if (module.end == rest.end)
        module.end = span_find_last(dialect_before_names(rest), ")") ?: rest.end;
    rest.at = module.end;
    bool has_offset = span_skip(&rest, " + ") && span_take_hex(&rest, &place->offset);
    place->base = has_offset ? BASE_FIRST_PAGE : BASE_NONE;
    place->has_address = line->frame.is_numbered = true;
    place->is_exact = !line->frame.number;
    place->is_return = !place->is_exact;
    if (!span_is(module, "n/a"))
        place->module = module;
    if (!span_is(function, "n/a"))
        place->function = function;
    dialect_note_function(line, function);
    line_add_names_at(line, rest.at, rest.end);
    return span_starts(rest, ")");
}

const struct dialect coredump_dialect = {
    "systemd-coredump",
    (const struct line_rule[]){{LINE_HEADER, read_header, {"dumped core"}},
                               {LINE_MODULE, read_module, {"with build-id"}},
                               {LINE_THREAD, read_thread, {"Stack trace of thread "}},
                               {LINE_FRAME, read_frame, {" 0x0"}},
                               {0}}};
