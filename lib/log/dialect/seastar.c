/* Seastar:
 *
 *     Segmentation fault on shard 0.
 *     Backtrace:
 *       0x11d5                                        in the program
 *       /lib/x86_64-linux-gnu/libc.so.6+0x3c04f
 *     Reactor stalled for 66 ms on shard 0. Backtrace: 0x11d5 /lib/libc.so.6+0x3c04f
 *     ERROR [shard 0] table - an internal error's message, at: 0x11d5 /lib/libc.so.6+0x3c04f
 *
 * Each is the link-time address of the byte before a return address. */
#include "lib/log/dialect/dialects.h"

static bool read_cause(struct log_line *line)
{
    static const char *const causes[][2] = {
        {"Segmentation fault", "SEGV"}, {"Aborting", "ABRT"}, {"Reactor stalled", "reactor stall"}};
    struct span rest;
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++) {
        if (line_start_at(line, causes[i][0], &rest) && span_find(rest, " on shard ")) {
            line->header.title = span_before(span_between(line->start, rest.end), " on shard ");
            line->header.kind = span_of(causes[i][1]);
            return true;
        }
    }
    return false;
}

static bool has_only_frames(struct span text)
{
    uint64_t offset;
    while (!span_is_empty(text = span_trim(text))) {
        if (span_starts(text, "/"))
            text.at = span_before(text, "+0x").end;
        span_skip(&text, "+");
        if (!span_take_hex(&text, &offset))
            return false;
        dialect_take_build_id(&text, &(struct place){0});
    }
    return true;
}

static bool read_header(struct log_line *line)
{
    line->header.form = FORM_TRACE;
    bool has_cause = read_cause(line);
    struct span rest = line->text;
    if (!span_skip_past(&rest, "acktrace:"))
        return has_cause;
    if (!has_cause)
        line->start = dialect_last_word(span_between(line->text.at, rest.at));
    bool is_alone = span_is_empty(span_trim(rest));
    if (!is_alone && has_only_frames(rest))
        line->header.frames_in_line = rest;
    return has_cause || !span_is_empty(line->header.frames_in_line) ||
           (is_alone && *line->start == 'B');
}

/* Without the logger's prefix, this could be any message that ends with an address. */
static bool read_internal_error(struct log_line *line)
{
    struct span rest = line->text;
    const char *mark = span_find_last(rest, ", at:");
    if (!mark || !line_start_at(line, "[shard ", &rest))
        return false;
    line->header.form = FORM_TRACE;
    line->header.kind = span_of("internal error");
    rest.at = mark + strlen(", at:");
    if (!span_is_empty(span_trim(rest)))
        line->header.frames_in_line = rest;
    return has_only_frames(rest);
}

static bool read_frame(struct log_line *line)
{
    struct place *place = &line->place;
    const char *digits = span_find(line->text, "0x");
    if (!digits)
        return false;
    struct span before = {line->text.at, digits}, rest = {digits, line->text.end};
    line->start = dialect_last_word(before);
    place->is_in_program = line->start == digits;
    if (!place->is_in_program)
        place->module = span_between(line->start, digits - 1);
    if (!span_take_hex(&rest, &place->offset) ||
        !(place->is_in_program || span_ends(before, "+")) ||
        dialect_ends_with_prose(span_between(before.at, line->start)))
        return false;
    /* This undoes Seastar's step back, which is wrong for an instruction that a signal interrupted.
     */
    place->offset++;
    place->is_return = true;
    dialect_take_build_id(&rest, place);
    line_add_names_at(line, rest.at, rest.at);
    return span_is_empty(span_trim(rest)) || span_starts(rest, " in ");
}

const struct dialect seastar_dialect = {
    "Seastar",
    (const struct line_rule[]){{LINE_HEADER, read_internal_error, {", at:"}},
                               {LINE_HEADER, read_header, {"shard ", "Backtrace:", "backtrace: "}},
                               {LINE_FRAME, read_frame, {0}},
                               {0}}};
