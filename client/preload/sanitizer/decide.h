/* Whether a runtime's question may go without an answer for now. Names must be real wherever they
 * can decide a verdict, and wherever the text does not pass through the collector. */
#pragma once

#include "client/preload/sanitizer/capture.h"

/* True if the answer is for text that goes to the log, and `mode` lets it be a placeholder. */
bool decide_may_defer(struct runtime *runtime, enum defer_mode mode, enum line_kind landmark);

/* True if stderr is where GoogleTest keeps the output of a death test, to match it. */
bool decide_is_death_test(void);

/* True if ASan is in a report from which it will not return. */
bool decide_is_dying(const struct runtime *runtime);
