/* Walking a resolved stack, and telling the user's own code from the rest. */
#pragma once

#include "lib/report/plain_name.h"
#include "lib/report/report.h"

/* In the order in which a reader cares for them. */
enum origin {
    ORIGIN_OWN,
    ORIGIN_LIBRARY, /* installed on the system, or a header of such a library */
    ORIGIN_RUNTIME, /* of a language, a sanitizer or a test framework */
    ORIGIN_UNKNOWN, /* in no module */
};

struct stack_walk {
    const struct report *report;
    const struct report_stack *stack;
    size_t next_frame, next_source;
    bool below_top; /* a frame has been passed that is not the runtime's */
    /* The present place. */
    struct report_place place;
    enum origin origin;
    bool is_logging; /* it is of a logging library that is built with the user's own code */
    char name[PLAIN_NAME_SIZE]; /* "" if it has none */
};

static inline struct stack_walk stack_walk_start(const struct report *report,
                                                 const struct report_stack *stack)
{
    return (struct stack_walk){.report = report, .stack = stack};
}

/* Moves to the next place, innermost first, inlined calls included. False after the last. */
bool stack_walk_next(struct stack_walk *walk);

/* The first place of the best origin that the stack has, and that origin. A logging library's place
 * is taken only if the user's code has no other. */
enum origin stack_top_place(const struct report *report, const struct report_stack *stack,
                            struct report_place *place);

/* The same, as a walk that stands at that place. */
enum origin stack_top_walk(const struct report *report, const struct report_stack *stack,
                           struct stack_walk *top);

/* Whether it is LeakSanitizer's list of leaks, and is signed as the first of them. */
bool report_is_of_leaks(const struct report *report);

/* Sets `top` in a resolved report. */
void report_find_top(struct report *report);
