/* In some dialects nothing marks where a module's name starts or ends. It can hold spaces, and for
 * the program glibc prints whatever title the process has given itself. The files that exist
 * decide. */
#pragma once

#include "lib/filter/filter.h"
#include "lib/log/dialect/line.h"

/* Corrects the module and the start of a frame that has a label. It becomes LINE_TEXT if it proves
 * to be none. */
void label_settle(const struct filter_options *options, struct log_line *line);
