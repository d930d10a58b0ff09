/* Lines that hold several: a message in which syslog has put #012 for each line ending, and a
 * header of Seastar's with its frames after it. */
#pragma once

#include "lib/log/dialect/line.h"
#include "lib/log/editor.h"

/* Writes a line for each part, after the prefix of the first. Returns false, and writes nothing, if
 * the line holds no frames in that way. `editor` is at its start. */
bool unfold(const struct log_line *line, struct editor *editor);
