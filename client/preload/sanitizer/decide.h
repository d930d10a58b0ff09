/* Whether a runtime's question may go without an answer for now. Names must be real wherever they
 * can decide a verdict, and wherever the text does not pass through the collector. */
#pragma once

#include "client/preload/sanitizer/capture.h"

/* True if the answer is for text that goes to the log, and `mode` lets it be a placeholder. */
bool decide_may_defer(struct runtime *runtime, enum defer_mode mode, enum line_kind landmark);

/* True if whoever reads stderr is known to act on the names: GoogleTest matches the output of a
 * death test, and a fuzzer compares DEDUP_TOKEN lines. */
bool decide_reader_needs_names(const struct runtime *runtime);

/* True if ASan is in a report from which it will not return. */
bool decide_is_dying(const struct runtime *runtime);
