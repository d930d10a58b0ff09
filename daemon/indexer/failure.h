/* Failures on record in the cache folder, so that no other process repeats them at once. */
#pragma once

#include "daemon/indexer/request.h"

/* `conditions` are the settings that could have decided the outcome: under others, it is open. */
void failure_record(const char *cache, const struct cache_key *key, const char *conditions,
                    const struct indexer_problem *problem);
bool failure_is_on_record(const char *cache, const struct cache_key *key, const char *conditions,
                          struct indexer_problem *problem);
