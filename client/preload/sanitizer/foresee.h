/* A runtime asks about one frame at a time, and a round trip to the daemon costs more than dozens
 * of look-ups. This guesses what a fatal ASan report will ask next. */
#pragma once

#include "client/preload/sanitizer/ask.h"

/* Puts the questions that should follow `asked` in `next`, and returns how many. */
size_t foresee_questions(const struct question *asked, struct question *next, size_t capacity);
