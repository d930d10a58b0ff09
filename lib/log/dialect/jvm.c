/* The error log of a HotSpot JVM, hs_err_pid77.log:
 *
 *     #  SIGSEGV (0xb) at pc=0x00007f32a1441105, pid=77, tid=78
 *     # C  [libshop.so+0x1105]                               the problematic frame
 *     Native frames: (J=compiled Java code, j=interpreted, Vv=VM code, C=native code)
 *     C  [libshop.so+0x1105]
 *     V  [libjvm.so+0x8a1d52]  JavaCalls::call_helper(JavaValue*, Thread*)+0x302
 *     j  Shop.serve()I+0
 *
 * All native frames but the first have return addresses. */
#include "lib/log/dialect/dialects.h"

static bool read_signal(struct log_line *line)
{
    struct span rest;
    uint64_t pid = 0;
    if (!line_start_at(line, "#  SIG", &rest))
        return false;
    struct span name = span_before(span_between(rest.at - strlen("SIG"), rest.end), " ");
    if (span_skip_past(&rest, ", pid="))
        span_take_decimal(&rest, &pid);
    line->header = (struct header_line){FORM_TRACE, (uint32_t)pid, .title = name,
                                        .kind = dialect_signal_kind(name)};
    return true;
}

static bool read_list_start(struct log_line *line)
{
    struct span rest;
    line->header.form = FORM_TRACE;
    return line_start_at(line, "Native frames: (", &rest);
}

static bool read_native_frame(struct log_line *line)
{
    struct place *place = &line->place;
    struct span rest;
    if (!line_start_at(line, "C  [", &rest) && !line_start_at(line, "V  [", &rest))
        return false;
    struct span before = {line->text.at, line->start};
    place->module = span_before(rest, "+0x");
    rest.at = place->module.end;
    if (dialect_last_word(before) != before.end || span_is_empty(place->module) ||
        !span_skip(&rest, "+") || !span_take_hex(&rest, &place->offset) || !span_skip(&rest, "]"))
        return false;
    line_add_names_at(line, rest.at, span_trim(line->text).end);
    place->function = span_before(span_trim(span_before(rest, " in ")), "+0x");
    line->frame.is_fault = span_ends(before, "# ");
    line->start -= line->frame.is_fault ? strlen("# ") : 0;
    /* With no signal, the list starts in the function that writes it. */
    place->is_exact = line->frame.is_fault || (line->follows_header && !line->frames_before &&
                                               !span_starts(place->function, "VMError::"));
    place->is_return = !place->is_exact;
    return true;
}

/* A frame of Java's, of a stub, or in no module. It holds its place between the native ones. */
static bool read_other_frame(struct log_line *line)
{
    static const char *const starts[] = {"j  ", "J ", "v  ~", "C  0x"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        struct span rest;
        if (line_start_at(line, starts[i], &rest) &&
            dialect_last_word(span_between(line->text.at, line->start)) == line->start &&
            !dialect_ends_with_prose(span_between(line->text.at, line->start)))
            return true;
    }
    return false;
}

const struct dialect jvm_dialect = {
    "JVM", (const struct line_rule[]){{LINE_HEADER, read_signal, {") at pc=0x"}},
                                      {LINE_HEADER, read_list_start, {"Native frames: ("}},
                                      {LINE_FRAME, read_native_frame, {"C  [", "V  ["}},
                                      {LINE_FRAME, read_other_frame, {0}},
                                      {0}}};
