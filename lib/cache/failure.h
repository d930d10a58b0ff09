/* Failures on record in the cache folder, so that no other process repeats them at once. */
#pragma once

#include "lib/base/hex.h"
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

/* The last download that a server failed to answer, within the hour, unless that build has had an
 * answer since. That no server has a file is an answer. */
struct server_failure {
    uint64_t time;
    char build_id[BUILD_ID_TEXT_SIZE];
    struct indexer_problem problem;
};

/* `problem` is NULL for an answer. */
void failure_note_server(const char *folder, const struct build_id *id, const char *problem);
bool failure_of_server(const char *folder, struct server_failure *failure);

/* Removes a download that turned out not to have `id`, and puts that on record. */
void failure_reject_download(const char *folder, const struct build_id *id, const char *path);
