/* Android's tombstones, and their copies in logcat:
 *
 *     *** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
 *     pid: 77, tid: 78, name: worker  >>> /system/bin/app <<<
 *     signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0
 *     backtrace:
 *           #00 pc 00000000000011d6  /system/bin/app (peek+12) (BuildId: 4f1c09be)
 *           #01 pc 0000000000002a40  /data/app/base.apk!libshop.so (offset 0x1000)
 *
 * Each is a link-time address, which the unwinder has moved back where it is a return address. */
#include "lib/log/dialect/dialects.h"

static bool read_header(struct log_line *line)
{
    struct header_line *header = &line->header;
    struct span rest;
    uint64_t number;
    header->form = FORM_TRACE;
    if (line_start_at(line, "Abort message: ", &header->title) ||
        line_start_at(line, "*** *** *** *** ", &rest))
        return true;
    if (!line_start_at(line, "signal ", &rest) || !span_take_decimal(&rest, &number) ||
        !span_skip(&rest, " ("))
        return false;
    header->title = span_between(line->start, rest.end);
    header->kind = dialect_signal_kind(span_before(rest, ")"));
    return span_find(rest, "), code ");
}

static bool read_thread(struct log_line *line)
{
    struct thread_line *thread = &line->thread;
    struct span rest;
    *thread = (struct thread_line){.parent = WIRE_NO_THREAD, .owns_next_stack = true};
    if (!line_start_at(line, "pid: ", &rest) || !span_skip_past(&rest, ", tid: ") ||
        !span_take_decimal(&rest, &thread->id) || !span_skip(&rest, ", name: "))
        return false;
    thread->name = span_before(rest, "  >>> ");
    return span_find(rest, ">>> ");
}

/* Where the notes in parentheses start. The path can have parentheses too. */
static const char *find_notes(struct span text)
{
    const char *end = span_before(span_before(text, " (BuildId: "), " (deleted)").end;
    text.end = end;
    const char *offset = span_find(text, " (offset 0x");
    if (offset)
        return offset;
    const char *open = dialect_last_parentheses(text);
    return open && span_ends(span_between(text.at, open), " ") ? open - 1 : end;
}

/* The NAME of " (NAME+12)", among the notes. */
static struct span find_function(struct span notes)
{
    notes = span_before(notes, " (BuildId: ");
    if (span_starts(notes, " (offset 0x") || span_starts(notes, " (deleted)"))
        span_skip_past(&notes, ")");
    const char *plus = span_find_last(notes, "+");
    return plus && span_skip(&notes, " (") ? span_between(notes.at, plus) : span_of("");
}

static bool read_frame(struct log_line *line)
{
    struct place *place = &line->place;
    struct span rest;
    line_start_at(line, " pc ", &rest);
    /* Android 4 has two spaces before "pc", and the Play Console also "0x" after it. */
    line->start = dialect_last_word(span_trim(span_between(line->text.at, line->start)));
    span_skip(&rest, "0x");
    struct span number = {line->start, rest.at};
    if (!span_skip(&number, "#") || !span_take_decimal(&number, &line->frame.number) ||
        !span_take_hex_digits(&rest, &place->offset) || !span_starts(rest, " "))
        return false;
    line->frame.is_numbered = true;
    place->is_exact = !line->frame.number;
    rest = span_trim(rest);
    const char *end = rest.end;
    rest = dialect_before_names(rest);
    line_add_names_at(line, rest.end, end);
    struct span module = {rest.at, find_notes(rest)};
    place->function = find_function(span_between(module.end, rest.end));
    /* The others are no files, as "<anonymous:7f32a1400000>" and "[vdso]" are not. */
    if (span_starts(module, "<") || span_starts(module, "["))
        return true;
    span_skip_past(&module, "!");
    place->module = module;
    /* A last note with no offset may be the end of the file's name. */
    struct span whole = {module.at, span_before(rest, " (BuildId: ").end};
    if (span_is_empty(place->function) && !span_find(whole, " (offset 0x"))
        place->label = whole;
    rest.at = span_find(rest, " (BuildId: ") ?: rest.end;
    dialect_take_build_id(&rest, place);
    return true;
}

const struct dialect tombstone_dialect = {
    "Android",
    (const struct line_rule[]){{LINE_HEADER, read_header, {"*** *** ", "(SIG", "Abort message: "}},
                               {LINE_THREAD, read_thread, {"tid: "}},
                               {LINE_FRAME, read_frame, {" pc "}},
                               {0}}};
