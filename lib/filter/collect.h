/* --store: cuts each process's reports out of the log, and submits them with their modules. */
#pragma once

#include "lib/filter/state.h"

void collect_line(struct filter *filter, const struct log_line *line);

/* Submits the process's report as far as it has come. */
void collect_finish(struct filter *filter, struct process *process);
