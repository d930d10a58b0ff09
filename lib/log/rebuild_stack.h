/* A sanitizer's frames, and the SUMMARY line that names one of them. */
#pragma once

#include "lib/log/editor.h"
#include "lib/log/names.h"
#include "lib/log/stacks.h"

/* Writes all that takes the line's place. */
void rebuild_frame(struct names *names, struct stacks *stacks, const struct log_line *line,
                   const struct editor *start);

/* Edits the line up to the end of its names. */
void rebuild_summary(struct names *names, struct stacks *stacks, const struct log_line *line,
                     struct editor *editor);
