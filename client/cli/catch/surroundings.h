/* What /proc says of a caught process, and its core does not. */
#pragma once

#include "lib/report/report.h"
#include "proto/catcher.h"

/* Whether it has a pid namespace of its own. */
static inline bool caught_is_contained(const struct caught *caught)
{
    return caught->pid != caught->inner_pid;
}

/* Adds the host, the working directory, the threads' names, and the unit and the container. */
void surroundings_add(const struct caught *caught, struct report *report);
