/* Which of a report's words may leave the host. A failed check quotes its condition, which is
 * source text, and a log may hold anything. So an event has only the fields that are named for it.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/report/report.h"

/* A name or a path as a JSON string, cut to `size` bytes. */
json_t *disclose_name(const char *name, size_t size);

/* The same for other text, on one line and with its secrets masked. */
json_t *disclose_text(const char *text, size_t size);

/* The report's kind, or words that stand in for it. */
const char *disclose_kind(const struct report *report);

/* The title of the report or of one of its stacks, or "" if that may hold source text. */
const char *disclose_title(const struct report *report, const char *title);

/* An object with the notes that symd itself has worded. */
json_t *disclose_notes(const struct report *report, size_t size);
