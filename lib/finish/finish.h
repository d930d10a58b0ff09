/* The steps of a report that come before and after its modules' symbols are found. */
#pragma once

#include "lib/report/report.h"

/* Parses a sanitizer's log if there is one, and finds the module of each address. Returns
 * report_check(). */
int report_prepare(struct report *report);

/* Adjusts, looks up, fills and signs, then writes the text and the JSON to empty buffers, unless
 * they are NULL. Returns what report_resolve does. */
int report_finish(struct report *report, struct cache *cache, struct buffer *text,
                  struct buffer *json);

/* Its two steps after report_resolve, with the same results. The first signs the report, and finds
 * its test and its release. */
int report_identify(struct report *report, struct cache *cache);
int report_write(struct report *report, struct cache *cache, struct buffer *text,
                 struct buffer *json);

/* As report_finish, for tools that work without a daemon: it gets the symbols, and waits for the
 * indexer. */
int report_finish_now(struct report *report, struct cache *cache, struct buffer *text,
                      struct buffer *json);
