/* Turns what the hooks left about a process into the process and the modules of its reports. */
#pragma once

#include "client/cli/run/held_files.h"
#include "daemon/report/report.h"

/* `records` are those of the image's file and then of the log's. `end` is where the report ends in
 * the log: a library that was loaded after that may lie where one of the report's lay. */
int description_apply(struct report *report, struct bytes records, uint64_t end);

/* Gives each module the descriptor that its process passed, or else the file at its path if that is
 * still the same. */
void description_open_modules(struct report *report, const struct held_files *held,
                              const uint8_t image[WIRE_ID_SIZE]);
