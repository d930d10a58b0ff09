/* The package note that distributions and `ld --package-metadata` put in a module. */
#pragma once

#include "lib/report/report.h"

/* Gives a signed report that has no release the "version" in its program's note, or else in that of
 * the module of its top frame, if that is the user's own code. */
void report_take_package_release(struct report *report);
