#include "client/preload/sanitizer/framing.h"

/* Sets of kinds of line. */
#define ON(kind) (1U << LINE_##kind)
#define ON_ANY (~0U)

enum fatality {
    NOT_FATAL,
    FATAL_UNLESS_IT_RECOVERS,
    FATAL,
};

/* By a report's header: how it ends if the process goes on, and whether the process does. */
static const struct {
    enum ending ending;
    enum fatality fatality;
} headers[LINE_KIND_COUNT] = {
    [LINE_REMARK] = {ENDS_AFTER_STACK, NOT_FATAL},
    [LINE_FRAME] = {ENDS_WITH_STACK, NOT_FATAL},
    [LINE_ADDRESS_ERROR] = {ENDS_WITH_EXIT, FATAL_UNLESS_IT_RECOVERS},
    [LINE_DEADLY_SIGNAL] = {ENDS_WITH_EXIT, FATAL},
    [LINE_OTHER_ERROR] = {ENDS_UNKNOWN, NOT_FATAL},
    [LINE_FAILED_CHECK] = {ENDS_AFTER_STACK, NOT_FATAL},
    [LINE_UNINITIALIZED] = {ENDS_WITH_SUMMARY, FATAL_UNLESS_IT_RECOVERS},
    [LINE_UNDEFINED] = {ENDS_WITH_SUMMARY, NOT_FATAL},
    [LINE_MINIMAL] = {ENDS_WITH_HEADER, NOT_FATAL},
    [LINE_LEAKS] = {ENDS_WITH_SUMMARY, NOT_FATAL},
    [LINE_THREADS] = {ENDS_WITH_RULE, NOT_FATAL},
};

/* By a report's ending: the lines that lead to OUTSIDE, and those that lead to WHOLE. */
static const struct {
    unsigned ends, completes;
} endings[] = {
    [ENDS_UNKNOWN] = {ON(EXIT), ON(SUMMARY)},
    [ENDS_WITH_HEADER] = {ON_ANY, 0},
    [ENDS_AFTER_HEADER] = {ON(EXIT) | ON(SUMMARY), ON_ANY},
    [ENDS_WITH_STACK] = {ON(EXIT) | ON(SUMMARY) | ON(BLANK), 0},
    [ENDS_AFTER_STACK] = {ON(EXIT) | ON(SUMMARY), ON(BLANK)},
    [ENDS_WITH_SUMMARY] = {ON(EXIT) | ON(SUMMARY), 0},
    [ENDS_WITH_RULE] = {ON(EXIT) | ON(RULE), 0},
    [ENDS_WITH_EXIT] = {ON(EXIT), 0},
};

/* By a state outside a report: the lines that continue a lead-in. */
static const unsigned lead_ins[OPEN] = {
    [OUTSIDE] = ON(RULE), /* LSan prints a blank line in one piece with its rule */
    [AFTER_REMARK] = ON(OTHER) | ON(FRAME) | ON(SUMMARY),
    [AFTER_PREAMBLE] = ~ON(REMARK),
};

/* The table's ending, unless this runtime will not print it. */
static enum ending ending_of(struct runtime *runtime, enum line_kind header)
{
    const struct runtime_options *options = &runtime->options;
    enum ending ending = headers[header].ending;
    if (header == LINE_UNDEFINED && (options->no_summary || runtime_is_gcc(runtime)))
        return options->undefined_prints_stack ? ENDS_AFTER_STACK : ENDS_AFTER_HEADER;
    if ((ending == ENDS_WITH_SUMMARY && options->no_summary) ||
        (ending == ENDS_WITH_EXIT && !runtime_calls_after_error(runtime)))
        return ENDS_UNKNOWN;
    return ending;
}

struct framing framing_of(struct runtime *runtime, enum line_kind header)
{
    const struct runtime_options *options = &runtime->options;
    enum fatality fatality = headers[header].fatality;
    /* An MSan report that will have no SUMMARY is not counted on to be fatal. */
    bool may_go_on = options->recovers || (header == LINE_UNINITIALIZED && options->no_summary);
    bool is_fatal = fatality == FATAL || (fatality == FATAL_UNLESS_IT_RECOVERS && !may_go_on);
    return (struct framing){header, is_fatal ? ENDS_WITH_EXIT : ending_of(runtime, header),
                            is_fatal};
}

bool framing_continues_lead_in(enum framing_state state, enum line_kind line)
{
    return lead_ins[state] >> line & 1;
}

enum framing_state framing_after(const struct framing *framing, enum framing_state state,
                                 enum line_kind line)
{
    if (endings[framing->ending].ends >> line & 1)
        return OUTSIDE;
    return endings[framing->ending].completes >> line & 1 ? WHOLE : state;
}
