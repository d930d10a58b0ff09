/* The stacks that are being rebuilt. The lines of several processes may be mixed, so each frame
 * is matched to the stack that it continues. */
#pragma once

#include "lib/log/dialect/line.h"
#include "lib/log/prefix.h"

enum {
    STACKS_MAX = 512
};

/* The runtimes differ in the frame that their SUMMARY names. */
enum summary_rule {
    SUMMARY_PAST_INTERCEPTORS, /* ThreadSanitizer's own reports, in gcc and before clang 18 */
    SUMMARY_PAST_LIBRARY,      /* every report from clang 18 on: the C++ library is skipped too */
    SUMMARY_RULE_COUNT,
};

struct summary_choice {
    bool made;
    struct buffer text; /* empty if the SUMMARY's own frame will do */
};

struct open_stack {
    struct prefix_key key;
    uint64_t last_used;
    bool closed;
    uint64_t next_read, next_written; /* frame numbers */
    uint64_t module_hash, bias;       /* of the last frame */
    unsigned maker;                   /* an enum runtime_maker, as its frames have shown so far */

    /* A line that ThreadSanitizer leaves out if it is the stack's last. */
    struct buffer held;
    bool after_main;

    /* For the first stack of a report, until its SUMMARY. */
    bool awaits_summary;
    enum log_form form;
    uint64_t first_offset;
    unsigned clang_version;
    struct summary_choice choices[SUMMARY_RULE_COUNT];
};

/* All zero is empty. */
struct stacks {
    struct open_stack *items;
    size_t count;
    uint64_t clock;
};

void stacks_deinit(struct stacks *stacks);

/* Notes a header: the next stack with that prefix is the report's first. */
bool stacks_expect(struct stacks *stacks, const struct prefix_key *key, enum log_form form);

/* The stack of this frame, valid until the next call, or NULL if memory ran out. */
struct open_stack *stacks_continue(struct stacks *stacks, const struct prefix_key *key,
                                   const struct log_line *line);

/* Notes a line that is no frame. */
void stacks_interrupt(struct stacks *stacks, struct span line);

/* The stack that a SUMMARY line is about, or NULL. */
struct open_stack *stacks_take_summarized(struct stacks *stacks, const struct prefix_key *key,
                                          const struct log_line *summary);
