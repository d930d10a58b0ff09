/* A report's stacks and threads, as Sentry's interfaces for them. */
#pragma once

#include "lib/base/json.h"
#include "lib/report/report.h"

/* How much an event has. An inlined call counts as a frame. */
struct detail {
    size_t main_frames;
    size_t threads, thread_frames;
    size_t text; /* bytes of a name, a path or a note */
};

/* Gives `exception` the stack that has the top frame, and `event` all threads and other stacks.
 * Returns whether any frame or thread was left out. */
bool stacks_add(const struct report *report, const struct detail *detail, json_t *event,
                json_t *exception);
