/* The statements of a source file, each known by hashes of its tokens, so that neither its layout
 * nor its place in the file counts.
 *
 * This is no parser. A statement ends at a semicolon or a brace, and the head of an `if` or a loop
 * is one of its own. A function is an outermost block whose head has parentheses. Users keep
 * signatures in baselines, so a change to any of these hashes takes a new signature version. */
#pragma once

#include "lib/base/span.h"

enum {
    OUTLINE_STATEMENTS_MAX = 1000000,
    STATEMENT_NAMES_MAX = 12,
};

struct statement {
    uint64_t text;
    uint64_t shape;    /* the text without the names of the functions that it calls */
    uint64_t function; /* its name; 0 outside any */
    /* It is number `rank`, from 1, of so many `copies` of its text in functions of that name. */
    uint32_t rank, copies;
    bool is_unique;                      /* the file has no other statement of this shape */
    uint32_t variable;                   /* the one that it assigns to or through, or 0 */
    uint32_t names[STATEMENT_NAMES_MAX]; /* the first variables that it names; 0 after the last */
    bool is_head;                        /* of its function */
    bool is_return;
    bool is_macro;      /* it starts with a name in capitals */
    bool is_assignment; /* to `variable` itself, and not to a member or through a pointer */
    bool names_parameter;
    bool fills_parameter; /* it assigns to what a parameter points to */
    bool is_returned;     /* its function returns its value, as a pointer */
    bool is_released; /* its function is sure to pass the first of its `names` to a destructor */
    /* Of its function. */
    bool returns_untyped; /* a `void *` */
    bool has_parameters, has_branches, is_short;
};

/* All zero is an empty one. */
struct outline {
    struct outline_entry *entries;
    size_t count, capacity;
    bool failed; /* for want of memory */
};

/* With `by_lines`, for a language without semicolons, each line is a statement. Returns 0, -ENOMEM,
 * or -E2BIG past the limit. The outline must be ended in each case. */
int outline_read(struct outline *outline, struct span text, bool by_lines);
void outline_deinit(struct outline *outline);

/* The bytes that it holds. */
size_t outline_size(const struct outline *outline);

/* The line in which a function's definition has its name, or 0 unless there is just one. `name` is
 * the hash of the name without its scopes. */
uint32_t outline_find_function(const struct outline *outline, uint64_t name);

/* The statement at that position, or the first in that line if `column` is 0. Unless `variable` is
 * 0, it is the first from there that names it. False if the line has none. */
bool outline_find(struct outline *outline, uint32_t line, uint32_t column, uint32_t variable,
                  struct statement *statement);

/* The number by which statements know a variable. It is not 0. */
uint32_t outline_variable(struct span name);

bool statement_names(const struct statement *statement, uint32_t variable);
