/* The records of a store's runs, in runs/ID.jsonl.
 *
 * A run adds a line to its file as it starts and another as it ends, and the last line counts. That
 * needs no lock, no rename and no catalog. Whatever a kill, a full disk or a power cut leaves of a
 * file reads as a run that did not finish. */
#pragma once

#include "lib/store/run_record.h"

#define STORE_RUNS_NAME "runs"

enum {
    RUN_FILES_MAX = 10000,
    RUN_ORIGIN_SIZE = 17,
};

/* All zero is an empty list. */
struct run_list {
    struct run_record *records; /* by the time of their start */
    size_t count;
    struct arena arena;
};

#define AUTO_RUN_LIST __attribute__((cleanup(run_list_deinit)))

void run_list_deinit(struct run_list *list);

/* Gives the id of the last run that was made in this store. If runs have been imported since, it
 * gives the last of each origin among those, since shards have no order. Runs inside a listed one
 * do not count. Returns 0 or -ENOMEM. */
int run_list_find_last(struct run_list *list, const char ***ids, size_t *count);

/* Opens the folder of the records in the store at `path`, and makes it if the store has none. */
int run_files_open(const char *path);

/* A name for that folder, which no other is likely to have on any machine. */
void run_files_name_origin(int folder, char origin[RUN_ORIGIN_SIZE]);

/* Makes `record` its run's last line. It does not wait for the disk; the next does. */
int run_files_add(int folder, const struct run_record *record);
int run_files_sync(int folder, const char *id);

/* -ENOENT if the run has no file. One that cannot be read gives an unfinished run that says so. */
int run_files_read(int folder, const char *id, struct arena *arena, struct run_record *record);

int run_files_remove(int folder, const char *id);

/* Fills an empty list from the store at `path`, which need not exist. Logs its errors. */
int run_files_list(const char *path, struct run_list *list);

/* Records that come from other stores. All zero is the start. */
struct run_import {
    size_t added, known;
    struct buffer unsynced; /* ids, each with its NUL */
};

/* Adds the record to the store at `path`, unless that has the run already and knows as much. */
int run_import_add(struct run_import *import, const char *path, const struct run_record *record);

/* Waits until they are all on the disk, keeps the store within RUN_FILES_MAX, and frees `import`'s
 * memory. */
int run_import_finish(struct run_import *import, const char *path);

/* If the store has more than `limit` records, removes the oldest until a tenth of that is free.
 * Those of clean runs go first, since their loss cannot make a gate pass. */
void run_files_trim(const char *path, size_t limit);
