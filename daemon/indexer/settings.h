/* What the indexer program was told on its command line, which holds for all requests. */
#pragma once

#include "daemon/indexer/elf/build_request.h"
#include "lib/cache/folder.h"

struct indexer_settings {
    struct build_request build; /* without what a request says */
    uint64_t memory_limit;
    unsigned seconds_limit;

    /* These are set when the cache is the caller. */
    const char *cache;
    const char *fetched_root; /* NULL if debuginfod is off */
    uint64_t size_limit;
};

/* Sets `problem` and returns `error`. */
int indexer_fail(struct indexer_problem *problem, int error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
