/* A store's files, without its catalog:
 *
 *     reports/ID/report.txt, reports/ID/report.json
 *
 * A report's folder appears whole, by rename, and never changes. */
#pragma once

#include "lib/report/json.h"
#include "lib/store/catalog.h"

#define STORE_REPORTS_NAME "reports"
#define STORE_TEXT_NAME "report.txt"
#define STORE_JSON_NAME "report.json"

/* One thread at a time uses a store. */
struct store {
    const char *path;
    int directory, reports; /* both -1 in a store that does not exist yet */
    int lock;
    struct catalog catalog; /* empty until store_refresh or store_lock */
    uint64_t catalog_inode;
    /* Of the writer's present turn. */
    uint64_t links_before, count_before; /* of the reports' folder, and of stored entries */
    bool has_surveyed, has_changed_folder;
    bool needs_survey; /* whatever the folder's stamp says */
};

#define STORE_CLOSED ((struct store){.directory = -1, .reports = -1, .lock = -1})

/* A finished report, ready to be published. */
struct store_item {
    struct catalog_entry entry;
    struct buffer text, json, fields;
    bool is_placed;    /* its folder is there, though the catalog may have failed to take it */
    bool may_be_old;   /* it may have been stored long ago, so the latest entries do not tell */
    bool is_too_large; /* it could not be stored, but others can */
};

/* Without `create`, a store that does not exist opens as an empty one. `state_directory` must
 * outlive the store. Logs its errors. */
int store_init(struct store *store, const char *state_directory, bool create);
void store_deinit(struct store *store);

/* Whether its folder of reports has been removed, or was never there. */
bool store_is_gone(const struct store *store);
/* Whether its path still leads to that folder. */
bool store_is_in_place(const struct store *store);
bool store_has(const struct store *store, const char *id);

/* These three log their errors. The first appends one of a report's files. */
int store_read(const struct store *store, const char *id, const char *name, struct buffer *out);
int store_load(const struct store *store, const char *id, enum report_form form,
               struct report *report);
/* Fills an empty item, from files that may come from elsewhere. */
int store_load_item(const struct store *store, const char *id, struct store_item *item);

/* Reads the item's JSON, which may come from elsewhere, into an empty report, and describes that.
 * After an error the report has the cause. */
int store_item_parse(struct store_item *item, struct report *report);

/* Sets the entry of an item. Returns 0 or -ENOMEM. */
int store_item_describe(struct store_item *item, const struct report *report);
void store_item_deinit(struct store_item *item);

/* Makes the item's folder. It needs the writers' lock. -EEXIST if the folder is there. */
int store_place(const struct store *store, const struct store_item *item);

/* After `error` from that: whether a small report would fit, so that only this one is too large for
 * the disk, the quota or the limit on a file. */
bool store_blames_size(const struct store *store, int error);
