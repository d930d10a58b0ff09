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
    line_add_names_at(line, rest.at, rest.end);
    struct span module = span_before(span_before(rest, " ("), " in ");
    /* The others are no files, as "<anonymous:7f32a1400000>" and "[vdso]" are not. */
    if (span_starts(module, "<") || span_starts(module, "["))
        return true;
    span_skip_past(&module, "!");
    place->module = module;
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
