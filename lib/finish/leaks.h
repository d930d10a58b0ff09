/* The bugs in one report of LeakSanitizer's.
 *
 * The report is stored whole, and signed as its first leak. Each further bug becomes a report of
 * its own, a part, which has only that bug's stacks. */
#pragma once

#include "lib/finish/site.h"

/* A part has this note. Its value is the id of the whole report. */
#define PART_NOTE "part_of"
/* It has this one too, with the whole report's signature of version 1. */
#define WHOLE_SIGNATURE_NOTE "whole_signature"

/* Whether its first bug is an indirect leak. LeakSanitizer lists the direct ones first. */
bool leaks_are_indirect(const struct report *report);

/* Appends the facts of the report's first bug, and sets `leak_count`, and each stack's `leak` and
 * `allocation`. */
void leaks_add_facts(struct report *report, struct facts *facts);

/* Calls `take` with a SUBMIT message for each part of a signed report, until it gives an error. A
 * part's id follows from the report's. The descriptors stay the report's. */
int leaks_make_parts(struct report *report,
                     int (*take)(void *context, struct bytes message, const int *fds,
                                 size_t fd_count),
                     void *context);
