/* A runtime asks about one frame at a time, and a round trip costs more than dozens of look-ups. So
 * the first question of a report takes along those that are likely to follow. */
#pragma once

#include "client/preload/sanitizer/answers.h"

/* Puts those that have no answer yet in `next`, and returns how many. */
size_t prefetch_questions(const struct answers *answers, const struct question *asked,
                          struct question *next, size_t capacity);
