/* Where reports begin and end in a runtime's output: a state machine that moves with each line.
 *
 *   OUTSIDE ──rule, preamble──▶ AFTER_PREAMBLE ─┐
 *      │    ──remark──────────▶ AFTER_REMARK ───┤ a header or a stack
 *      └────────────────────────────────────────┴──▶ OPEN ──▶ WHOLE ──▶ OUTSIDE
 *                                                     └──its last line──▶
 *
 * Which lines make a report whole, or end it, depends on its header and on the runtime's options.
 */
#pragma once

#include "client/preload/sanitizer/lines.h"
#include "client/preload/sanitizer/runtime.h"

enum framing_state {
    OUTSIDE,
    AFTER_REMARK,   /* the lines so far are a report's lead-in if a stack or a death follows */
    AFTER_PREAMBLE, /* they are the lead-in of the header that comes next */
    OPEN,           /* in a report, of which more must follow */
    WHOLE,          /* nothing is missing, but a note or a dump may follow */
};

/* What a report is known to end with. */
enum ending {
    ENDS_UNKNOWN,
    ENDS_WITH_HEADER, /* that one line is all */
    ENDS_AFTER_HEADER,
    ENDS_WITH_STACK, /* that one stack is all */
    ENDS_AFTER_STACK,
    ENDS_WITH_SUMMARY,
    ENDS_WITH_RULE,
    ENDS_WITH_EXIT, /* or with ASan's callback, if the process goes on */
};

/* What the first line tells of a report. */
struct framing {
    enum line_kind header; /* LINE_REMARK or LINE_FRAME if it has none */
    enum ending ending;
    bool is_fatal;
};

struct framing framing_of(struct runtime *runtime, enum line_kind header);

/* Outside a report: whether the lines before this one can still be part of the next report. */
bool framing_continues_lead_in(enum framing_state state, enum line_kind line);

/* Inside a report: the state after one of its lines. OUTSIDE says that this was the last. */
enum framing_state framing_after(const struct framing *framing, enum framing_state state,
                                 enum line_kind line);
