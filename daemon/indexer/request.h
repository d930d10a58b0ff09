/* What the indexer program was asked to do. */
#pragma once

#include "daemon/cache/folder.h"
#include "daemon/cache/protocol.h"
#include "daemon/indexer/build.h"

struct indexer_request {
    struct build_request build;
    const char *label;
    uint64_t memory_limit;
    unsigned seconds_limit;

    /* These are set when the cache is the caller. */
    const char *cache;
    struct cache_key key;
    struct file_stamp stamp;  /* of the module, as it is in the key */
    const char *fetched_root; /* NULL if debuginfod is off */
    uint64_t size_limit;
};

/* Sets `problem` and returns `error`. */
int indexer_fail(struct indexer_problem *problem, int error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
