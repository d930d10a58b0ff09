/* glog and Abseil:
 *
 *     *** Aborted at 1767323045 (unix time) try "date -d @1767323045" if you are using GNU date ***
 *     PC: @     0x55d0c3a1b1d6 shop::peek()
 *     *** SIGSEGV (@0x0) received by PID 77 (TID 0x7f32a123ae40) from PID 0; stack trace: ***
 *         @     0x55d0c3a1b2aa main
 *         @     0x55d0c3a1b2aa (/srv/app+0x12a9)     glog, for a module with no symbol there
 *         @     0x55d0c3a1b2aa         64  main      Abseil, with the frame's size
 *
 * The addresses are return addresses, but for the PC. */
#include "lib/log/dialect/dialects.h"
#include "lib/symbols/symbols.h"

enum {
    SIGNAL_RETURN_DEPTH_MAX = 2,
};

static bool read_header(struct log_line *line)
{
    struct header_line *header = &line->header;
    struct span rest;
    uint64_t pid;
    header->form = FORM_TRACE;
    if (line_start_at(line, "*** SIG", &rest)) {
        header->kind = span_before(rest, " ");
        header->title = span_before(span_between(rest.at - strlen("SIG"), rest.end), " received ");
        bool is_received = span_skip_past(&rest, " received ");
        header->precedes_fault = span_starts(rest, "at time="); /* Abseil's order, and not glog's */
        if (span_skip(&rest, "by PID ") && span_take_decimal(&rest, &pid))
            header->pid = (uint32_t)pid;
        return is_received;
    }
    if (line_start_at(line, "Check failed: ", &rest)) {
        header->title = span_between(line->start, rest.end);
        header->kind = span_of("Check failed");
        return !dialect_ends_with_prose(span_between(line->text.at, line->start));
    }
    return line_start_at(line, "*** Aborted at ", &rest) ||
           line_start_at(line, "*** Check failure stack trace", &rest);
}

/* glog works out the offset from the address before the one that it prints. */
static bool read_module(struct span text, struct place *place)
{
    const char *plus = span_find_last(text, "+0x");
    if (!plus || !(span_starts(text, "(/") || span_starts(text, "(.")))
        return false;
    place->module = span_between(text.at + 1, plus);
    place->base = BASE_LINK;
    text.at = plus + 1;
    span_take_hex(&text, &place->offset);
    place->offset += (place->address - place->offset) % PAGE_SIZE_MIN == 1;
    return true;
}

static bool read_frame(struct log_line *line)
{
    struct place *place = &line->place;
    struct span rest;
    if (!line_start_at(line, "@  ", &rest) && !line_start_at(line, "@ 0x", &rest))
        return false;
    struct span before = {line->text.at, line->start};
    rest = span_trim(span_between(line->start + 1, rest.end));
    if (!span_take_hex(&rest, &place->address) || dialect_ends_with_prose(before))
        return false;
    line->frame.is_fault = place->is_exact = span_ends(before, "PC: ");
    /* A 32-bit address can fill its column, and is then told from other text by its header. */
    if (line->start[2] != ' ' && !line->follows_header)
        return false;
    line->start -= place->is_exact ? strlen("PC: ") : 0;
    place->is_return = !place->is_exact;
    place->has_address = place->address;
    place->base = BASE_NONE;
    rest = dialect_before_names(rest);
    line_add_names_at(line, rest.end, span_trim(line->text).end);

    uint64_t size;
    rest = span_trim(rest);
    if (span_skip(&rest, "(unknown)") || span_take_decimal(&rest, &size))
        rest = span_trim(rest);
    if (!span_is(rest, "(unknown)") && !read_module(rest, place))
        place->function = rest;
    dialect_note_function(line, place->function);
    /* Some builds print no PC. The handler's return into libc then shows by its place near the top,
     * and by the alignment that a function's start has and a return address mostly lacks. */
    line->frame.is_signal_return |=
        line->follows_header && !line->knows_fault && place->is_return &&
        line->frames_before < SIGNAL_RETURN_DEPTH_MAX && span_is_empty(place->function) &&
        place->address % SIGNAL_RETURN_ALIGNMENT == 0;
    return true;
}

const struct dialect glog_dialect = {
    "glog",
    (const struct line_rule[]){
        {LINE_HEADER, read_header, {"*** SIG", "*** Aborted at ", "*** Check ", "Check failed: "}},
        {LINE_FRAME, read_frame, {"@  ", "@ 0x"}},
        {0}}};
