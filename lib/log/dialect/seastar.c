/* Seastar:
 *
 *     Segmentation fault on shard 0.
 *     Backtrace:
 *       0x11d5                                        in the program
 *       /lib/x86_64-linux-gnu/libc.so.6+0x3c04f
 *     Reactor stalled for 66 ms on shard 0. Backtrace: 0x11d5 /lib/libc.so.6+0x3c04f
 *     ERROR [shard 0] table - an internal error's message, at: 0x11d5 /lib/libc.so.6+0x3c04f
 *     WARN [shard 0] table - a message (its cause Backtrace: 0x11d5 0x12a9 (BuildId: 4f1c09be))
 *
 * Each is the link-time address of the byte before a return address. The build-id after the last
 * frame is the program's, whichever module that frame is in. */
#include "lib/log/dialect/dialects.h"

enum {
    LEADS_MAX = 16 /* words in one line after which a trace is looked for */
};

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

bool seastar_take_frame(struct span *frames, struct span *frame)
{
    struct span rest = span_trim(*frames);
    const char *start = rest.at;
    uint64_t offset;
    if (!span_starts(rest, "0x")) {
        /* Only a path that is plainly one can have spaces. */
        bool is_path = span_starts(rest, "/") || span_starts(rest, ".");
        struct span module = span_before(is_path ? rest : span_before(rest, " "), "+0x");
        rest.at = module.end;
        if (span_is_empty(module) || !span_skip(&rest, "+"))
            return false;
    }
    if (!span_take_hex(&rest, &offset) || !(span_is_empty(rest) || strchr(" )", *rest.at)))
        return false;
    dialect_take_build_id(&rest, &(struct place){0});
    *frame = span_between(start, rest.at);
    frames->at = rest.at;
    return true;
}

/* Whether `text` is a trace of `least` frames or more, up to its end or to that of a parenthesis.
 */
static bool read_frames_in_line(struct log_line *line, struct span text, size_t least)
{
    struct span rest = text, frame;
    size_t count = 0;
    while (seastar_take_frame(&rest, &frame))
        count++;
    if (count < least || !(span_is_empty(span_trim(rest)) || span_starts(rest, ")")))
        return false;
    line->header.frames_in_line = span_between(text.at, rest.at);
    return true;
}

static bool read_backtrace(struct log_line *line)
{
    line->header.form = FORM_TRACE;
    bool has_cause = read_cause(line);
    struct span rest = line->text;
    if (!span_skip_past(&rest, "acktrace:"))
        return has_cause;
    bool has_frames = read_frames_in_line(line, rest, 1);
    if (has_cause)
        return true;
    const char *word = dialect_last_word(span_between(line->text.at, rest.at));
    const char *logged = span_find(span_between(line->text.at, word), "[shard ");
    line->start = logged ? logged : word;
    /* Its frames will get the same prefix, and a sentence is none. */
    if (!logged && has_frames && dialect_ends_with_prose(span_between(line->text.at, word)))
        line->start = line->text.at;
    return has_frames || (span_is_empty(span_trim(rest)) && (logged || *word == 'B'));
}

/* A logger's message that ends with "at" and a trace. One address is a trace only in those that are
 * known to have one. */
static bool read_message(struct log_line *line)
{
    static const char *const kinds[][2] = {{", at:", "internal error"},
                                           {"oversized allocation: ", "oversized allocation"},
                                           {"Failed to allocate ", "failed allocation"}};
    struct span rest;
    line_start_at(line, "[shard ", &rest);
    line->header.form = FORM_TRACE;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (span_find(rest, kinds[i][0]))
            line->header.kind = span_of(kinds[i][1]);
    size_t least = span_is_empty(line->header.kind) ? 2 : 1;
    for (int i = 0; i < LEADS_MAX && span_skip_past(&rest, " at"); i++) {
        span_skip(&rest, ":");
        if (span_is_empty(span_trim(rest)) ||
            (span_starts(rest, " ") && read_frames_in_line(line, rest, least)))
            return true;
    }
    return false;
}

static void take_build_id(struct log_line *line, struct span *text)
{
    struct place program = {0};
    dialect_take_build_id(text, &program);
    line->program_build_id = program.build_id;
}

static bool read_frame(struct log_line *line)
{
    struct place *place = &line->place;
    const char *plus = span_find(line->text, "+0x");
    const char *digits = plus ? plus + 1 : span_find(line->text, "0x");
    if (!digits)
        return false;
    struct span rest = {digits, line->text.end};
    place->is_in_program = !plus;
    if (plus)
        dialect_read_path(line, span_between(line->text.at, plus));
    else
        line->start = dialect_last_word(span_between(line->text.at, digits));
    /* A word before a deeply indented frame is its logger's, as in "WARN". */
    struct span before = {line->text.at, line->start};
    if (!span_take_hex(&rest, &place->offset) || (!plus && line->start != digits) ||
        (dialect_ends_with_prose(before) && !span_ends(before, "   ")))
        return false;
    /* This undoes Seastar's step back, which is wrong for an instruction that a signal interrupted.
     */
    place->offset++;
    place->is_return = true;
    take_build_id(line, &rest);
    line_add_names_at(line, rest.at, rest.at);
    return span_is_empty(span_trim(rest)) || span_starts(rest, " in ") || span_starts(rest, ")");
}

static bool read_build_id(struct log_line *line)
{
    struct span rest;
    if (!line_start_at(line, " (BuildId: ", &rest))
        return false;
    rest.at = line->start;
    take_build_id(line, &rest);
    return !span_is_empty(line->program_build_id) && !span_find(line->text, "0x");
}

const struct dialect seastar_dialect = {
    "Seastar", (const struct line_rule[]){
                   {LINE_HEADER, read_backtrace, {"shard ", "Backtrace:", "backtrace: "}},
                   {LINE_HEADER, read_message, {"[shard "}},
                   {LINE_FRAME, read_frame, {0}},
                   {LINE_MODULE, read_build_id, {0}},
                   {0}}};
