/* What stands in for the modules and names of a trace whose files are not at hand. */
#pragma once

#include "lib/log/dialect/line.h"
#include "lib/report/report.h"

/* The report's program, or a label for one that it does not name. */
struct span missing_program_name(const struct report *report);

/* Gives the place a module, and an offset that is the same in every run, but need not be a
 * link-time address. False if it lies in a library that the log does not name. */
bool missing_give_module(const struct report *report, struct place *place);

/* The function as the log names it, demangled, in the report's memory. */
const char *missing_function_name(struct report *report, struct span function);
