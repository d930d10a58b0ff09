/* The C++ exception that a thread had in hand when it aborted. */
#pragma once

#include <ucontext.h>

#include "client/shim/draft.h"

/* Adds a note with its type and what(), if there is one. This calls the program's code, which may
 * fault or block, so it must run in a child that has the thread's own thread pointer. */
void exception_add(struct symd_report *report, const ucontext_t *context);
