/* Why a program aborted, as far as its memory tells. */
#pragma once

#include "daemon/walker/modules.h"

enum {
    LAST_WORDS_SIZE = 2048,
    LAST_FRAMES_SEARCHED = 17,
};

/* Adds the notes to a report that has its stacks. */
void last_words_add(struct modules modules, struct report *report);

/* The part of that for an uncaught C++ exception. */
void exception_add(struct modules modules, struct report *report);
