/* Statuses in the text format of Prometheus. */
#pragma once

#include <stdbool.h>

#include "lib/base/json.h"

/* `statuses` is a list of what `symctl status --format json` prints. The series of one that has a
 * "user" get that as a label. The text is valid whatever else they hold. */
void prometheus_print(const json_t *statuses);

/* Whether these arguments of `symctl status` ask for that format. Exits if they are bad. */
bool status_wants_prometheus(int argc, char **argv);
