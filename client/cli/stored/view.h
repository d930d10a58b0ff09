/* The user's store as a command reads it, with no daemon. These log their errors. */
#pragma once

#include "client/cli/stored/selection.h"
#include "lib/base/paths.h"
#include "lib/store/store.h"

struct view {
    struct paths paths;
    struct store store;
    struct selection selection;
    struct run_list runs; /* all, after view_read_runs */
    bool has_read_runs;
    bool met_damage; /* in a report that it would have shown for its bug */
};

#define AUTO_VIEW __attribute__((cleanup(view_deinit)))

/* The view must be ended even after an error. It holds no reports until view_read. */
int view_init(struct view *view);
void view_deinit(struct view *view);

/* Waits until the reports that the daemon or the spool holds are stored; with "" for
 * WIRE_SELECT_ID, all of them. With no daemon, one is started only if the spool gives it something
 * to do. */
int view_wait(const struct view *view, enum wire_selector_kind kind, const char *value);

/* Takes the reports that are stored by now, and completes `view->selection`. */
int view_read(struct view *view);

/* Takes the records of the runs, unless it has done so. */
int view_read_runs(struct view *view);

/* Says so if reports wait in the spool. */
void view_mention_spool(const struct view *view);

/* As catalog_visit, but if the catalog proves damaged it goes on with a new one. */
int view_query(struct view *view, const struct catalog_query *query, uint64_t limit,
               catalog_visitor *visit, void *context);

/* Calls `visit` for the newest `limit` selected reports that are stored, oldest first, until it
 * gives an error. */
int view_visit(struct view *view, uint64_t limit, catalog_visitor *visit, void *context);

/* Passes on the result of reading the catalog, after logging it if the catalog is at fault. */
int view_check(struct view *view, int result);
