/* Failures on record in the cache folder, so that no other process repeats them at once. */
#pragma once

#include "lib/cache/folder.h"
#include "proto/indexer.h"

/* `conditions` are the settings that could have decided the outcome: under others, it is open. */
void failure_record(const char *folder, const struct cache_key *key, const char *conditions,
                    const char *problem);
bool failure_is_on_record(const char *folder, const struct cache_key *key, const char *conditions,
                          struct indexer_problem *problem);

/* The same for the download of a debug file from the servers that are set now. */
void failure_record_download(const char *folder, const struct build_id *id, const char *problem);
bool failure_of_download(const char *folder, const struct build_id *id,
                         struct indexer_problem *problem);
void failure_forget_download(const char *folder, const struct build_id *id);

/* Removes a download that turned out not to have `id`, and puts that on record. */
void failure_reject_download(const char *folder, const struct build_id *id, const char *path);
