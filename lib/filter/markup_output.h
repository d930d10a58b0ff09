/* What takes the place of each markup element. The layout is llvm-symbolizer's. */
#pragma once

#include "lib/filter/state.h"

/* Appends the line with its elements replaced. Inside a sanitizer's report that gives the lines of
 * a raw report, unless the filter is `markup_only`. */
void markup_replace(struct filter *filter, struct editor *editor);

/* Ends the open module line, if there is one. */
void markup_end_module_line(struct filter *filter, struct buffer *out);
