/* Reading a stored report, which may prove damaged, or be pruned at any moment. */
#pragma once

#include <errno.h>

#include "lib/store/folder.h"

enum {
    /* The error for a report that has been pruned since the catalog was read. It is no fault. */
    STORE_REMOVED = -EIDRM,
};

/* These two log their errors, but for STORE_REMOVED. -EBADMSG says that the report is damaged,
 * and they then set it aside. The first appends one of a report's files. */
int store_read(const struct store *store, const char *id, const char *name, struct buffer *out);
int store_load(const struct store *store, const char *id, enum report_form form,
               struct report *report);

/* Fills an empty item and an empty report, from files that may come from elsewhere. It appends the
 * cause of an error to `why`, and logs nothing. */
int store_examine(const struct store *store, const char *id, struct store_item *item,
                  struct report *report, struct buffer *why);

/* Whether the report is there, and reading it shows no damage. */
bool store_has_whole(const struct store *store, const char *id);

/* If the report is damaged, moves its folder out of the store, and says so. Returns 1 if it has
 * done that, 0 if the report is whole or gone, and -EBADMSG if it cannot be moved. */
int store_set_aside(const struct store *store, const char *id);
