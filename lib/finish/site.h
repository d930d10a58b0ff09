/* Sites: the places in the user's own code by which a bug is known. */
#pragma once

#include "lib/finish/sources.h"
#include "lib/report/origin.h"

/* What a signature is the hash of, one fact a line. */
struct facts {
    struct buffer stem;
    struct buffer names; /* the facts that change when a caller is renamed */
    bool needs_names;    /* another bug could have the same stem */
    uint64_t shapes;     /* a hash of its sites' files and statements, which no rename changes */
};

#define AUTO_FACTS __attribute__((cleanup(facts_deinit)))

void facts_deinit(struct facts *facts);

/* Appends facts whose order and repeats must not matter, and ends them. */
void facts_add_set(struct facts *facts, struct facts *members, size_t count);

struct site {
    struct stack_walk walk; /* which stands at it */
    struct source_frame position;
    enum source_state source;
    struct statement statement; /* all zero unless the source is found */
};

/* What happened in a stack. It decides which functions only act for their callers. */
enum site_role {
    SITE_ACCESS,
    SITE_FAILURE, /* the program gave up, or reported by itself */
    SITE_CHECK,   /* the same, and the report has the condition that failed */
    SITE_LOCK,
    SITE_BAD_CALL, /* of the allocator */
    SITE_MEMORY,   /* where the memory of a faulty access was allocated or freed */
    SITE_LEAK,
};

/* The top frame of the stack's best origin. False if it has no line number. */
bool site_find_top(const struct report *report, const struct report_stack *stack,
                   struct site *site);

/* Whether one of the stack's frames above the user's code has the word in its name. */
bool site_is_reached_through(const struct report *report, const struct report_stack *stack,
                             const char *word);

/* Moves to the next caller in the same sort of code that has a line. False, and stays, if there
 * is none. */
bool site_move_to_caller(struct site *site);

/* Appends the sites of a stack. `last` may be NULL. It gets the outermost site that counts, and has
 * a line of 0 if there is none. */
void site_add_stack(const struct report *report, const struct report_stack *stack,
                    enum site_role role, struct facts *facts, struct site *last);

/* Appends the declaration, at `line`, of a variable in the stack's top function. */
void site_add_declaration(const struct report *report, const struct report_stack *stack,
                          struct span name, uint32_t line, struct facts *facts);

/* Appends the position that UBSan names, for a report with no stack. */
void site_add_named_position(const struct report *report, struct facts *facts);
