/* Signatures of version 1, which name three functions. Baselines hold them, so each new report gets
 * one beside its own, and these rules must not change. Version 2 shares those below the first. */
#pragma once

#include "lib/report/origin.h"

#define STACK_OVERFLOW "stack-overflow"

/* Appends the facts that such a signature is the hash of, one a line. */
void signature_add_facts_v1(const struct report *report, struct buffer *out);

/* The kind, less the differences that come from the compiler's layout or from timing. */
const char *signature_stable_kind(const struct report *report);
void signature_add_kind(const struct report *report, struct buffer *out);

/* Appends the top three functions of the stack. */
void signature_add_functions(const struct report *report, const struct report_stack *stack,
                             struct buffer *out);

/* Appends the functions that recur in a stack that ran out. */
void signature_add_recursion(const struct report *report, const struct report_stack *stack,
                             struct buffer *out);

/* Appends the condition of the assertion or the CHECK that failed, if the report has it. */
void signature_add_assertion(const struct report *report, struct buffer *out);

/* Puts # for each address, and with `all_numbers` for each run of digits. */
void signature_add_masked(const char *text, bool all_numbers, struct buffer *out);

/* These take a stack's title. */
bool signature_is_access(const char *title);
bool signature_is_lock(const char *title);

/* A race from the C API, whose stacks may have any titles. */
bool signature_is_called_race(const struct report *report);

/* These take a function's plain name. */
bool signature_is_initializer(const char *name);
bool signature_is_numbered_test(const char *name);
