/* The store: a folder for each finished report, and the catalog of them.
 *
 *     reports/ID/report.txt, reports/ID/report.json, catalog
 *
 * A report's folder appears whole, by rename, and never changes. Writers in any number of
 * processes take turns under one lock; readers need none. One thread at a time uses a store. */
#pragma once

#include "lib/report/json.h"
#include "lib/store/catalog.h"

#define STORE_TEXT_NAME "report.txt"
#define STORE_JSON_NAME "report.json"

struct store {
    const char *path;
    int directory, reports; /* both -1 in a store that does not exist yet */
    int lock;
    /* The catalog as this writer left it. */
    int catalog;
    struct file_stamp catalog_stamp;
    struct catalog_totals totals;
    bool torn; /* its last line lacks its end */
};

/* A report ready to be published. */
struct store_item {
    char id[REPORT_ID_TEXT_SIZE];
    struct buffer text, json, line;
    bool is_too_large; /* it could not be stored, but others can */
};

/* Without `create`, a store that does not exist opens as an empty one. `state_directory` must
 * outlive the store. Logs its errors. */
int store_init(struct store *store, const char *state_directory, bool create);
void store_deinit(struct store *store);

/* Reading. These log their errors. */

/* Rebuilds the catalog first if it is missing or damaged, and drops the lines of removed reports.
 */
int store_open_catalog(struct store *store, struct catalog *catalog);
/* Appends one of a report's files. */
int store_read(const struct store *store, const char *id, const char *name, struct buffer *out);
int store_load(const struct store *store, const char *id, enum report_form form,
               struct report *report);

/* Whether its folder of reports has been removed, or was never there. */
bool store_is_gone(const struct store *store);
bool store_has(const struct store *store, const char *id);

/* Writing. */

/* Completes an item that has the report's text and JSON. Returns 0 or -ENOMEM. */
int store_item_describe(struct store_item *item, const struct report *report);
void store_item_deinit(struct store_item *item);

/* Takes the writers' lock, which the functions below need, and brings `totals` up to date. A store
 * that has been removed or moved away is made anew, under the same `directory` and `reports`. */
int store_lock(struct store *store);
void store_unlock(struct store *store);

/* Returns 1, or 0 if a report with this id was there already. After an error, or a crash, the same
 * item can be published again. */
int store_publish(struct store *store, const struct store_item *item);

/* After `error` from store_publish: whether a small report would fit, so that only this one is too
 * large for the disk, the quota or the limit on a file. */
bool store_blames_size(const struct store *store, int error);

/* Replaces the catalog with `content`. */
int store_replace_catalog(struct store *store, const struct buffer *content);
/* Makes the catalog anew from the reports. */
int store_rebuild_catalog(struct store *store);
/* Drops the lines whose reports are gone. */
int store_forget_removed(struct store *store);
