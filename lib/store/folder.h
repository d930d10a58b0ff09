/* A store's files, without its catalog:
 *
 *     reports/ID/report.txt, reports/ID/report.json
 *
 * A report's folder appears whole, by rename, and leaves by rename too. Its files never change, but
 * replacements.h can exchange it for another. */
#pragma once

#include "lib/report/json.h"
#include "lib/store/catalog.h"

#define STORE_REPORTS_NAME "reports"
#define STORE_SET_ASIDE_NAME "set-aside"
#define STORE_TEXT_NAME "report.txt"
#define STORE_JSON_NAME "report.json"

enum {
    /* How long a lock is waited for before its holder counts as suspended, and from then on. */
    STORE_PATIENCE_MS = 3000,
    STORE_SHORT_PATIENCE_MS = 40,
};

/* One thread at a time uses a store. */
struct store {
    const char *path;
    int directory, reports; /* both -1 in a store that does not exist yet */
    int lock;
    struct catalog catalog; /* empty until store_refresh or store_lock */
    uint64_t catalog_inode;
    /* Of the writer's present turn. */
    uint64_t links_before, count_before; /* of the reports' folder, and of stored entries */
    uint64_t changes_before;             /* see store_note_change */
    bool has_changed_folder;
    bool is_bypassing; /* it has neither the lock nor the catalog */
    /* These outlast a turn. */
    bool is_held_up;   /* the last wait for a lock was in vain */
    bool lacks_counts; /* the catalog stands in for a file that may have counted more reports */
    bool has_checked;  /* the files of all listed reports have been looked at */
    bool needs_survey; /* whatever the folder's stamp says */
};

#define STORE_CLOSED ((struct store){.directory = -1, .reports = -1, .lock = -1})

static inline unsigned store_patience_ms(const struct store *store)
{
    return store->is_held_up ? STORE_SHORT_PATIENCE_MS : STORE_PATIENCE_MS;
}

/* A finished report, ready to be published. */
struct store_item {
    struct catalog_entry entry;
    struct buffer text, json, fields;
    bool is_placed;    /* its folder is there, though the catalog may have failed to take it */
    bool may_be_old;   /* it may have been stored long ago, so the latest entries do not tell */
    bool is_too_large; /* it could not be stored, but others can */
};

#define AUTO_ITEM __attribute__((cleanup(store_item_deinit)))

/* Without `create`, a store that does not exist opens as an empty one. `state_directory` must
 * outlive the store. Logs its errors. */
int store_init(struct store *store, const char *state_directory, bool create);
void store_deinit(struct store *store);

/* Whether its folder of reports has been removed, or was never there. */
bool store_is_gone(const struct store *store);
/* Whether its path still leads to that folder. */
bool store_is_in_place(const struct store *store);
bool store_has(const struct store *store, const char *id);

/* The size of a report's two files together, or 0 if one is missing or empty. */
uint64_t store_measure(const struct store *store, const char *id);

/* Whoever changes the folders outside a turn calls the first afterwards, so that the next turn
 * takes stock of them. The second counts those calls. */
void store_note_change(const struct store *store);
uint64_t store_count_changes(const struct store *store);

/* Reads the item's JSON, which may come from elsewhere, into an empty report, and describes that.
 * After an error the report has the cause. */
int store_item_parse(struct store_item *item, struct report *report);

/* Sets the entry of an item. Returns 0 or -ENOMEM. */
int store_item_describe(struct store_item *item, const struct report *report);
void store_item_deinit(struct store_item *item);

/* Writes the item's files into the empty folder `name`. */
int store_item_save(const struct store_item *item, int directory, const char *name);

/* Makes the item's folder. It needs a writer's turn. -EEXIST if the folder is there. */
int store_place(const struct store *store, const struct store_item *item);

/* After `error` from that: whether a small report would fit, so that only this one is too large for
 * the disk, the quota or the limit on a file. */
bool store_blames_size(const struct store *store, int error);

/* Removes all of a report's folder, or nothing. */
int store_remove_folder(const struct store *store, const char *id);

/* Removes what was left by those who were killed while they placed or removed a report. */
void store_sweep(const struct store *store);
