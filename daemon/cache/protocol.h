/* How the cache and the indexer program talk. The request is on the command line. */
#pragma once

#include <stdint.h>

#define INDEXER_PROGRAM "libexec/symd/symd-indexer"
#define FETCHER_PROGRAM "libexec/symd/symd-fetch"
#define ENV_DEBUGINFOD "DEBUGINFOD_URLS"

#define INDEXER_DEFAULT_MEMORY_LIMIT (UINT64_C(16) << 30)

enum {
    INDEXER_MODULE_FD = 3,
    INDEXER_REPLY_FD = 4, /* a socket, for one packet */
    INDEXER_DEFAULT_SECONDS_LIMIT = 300,
    INDEXER_PROBLEM_SIZE = 256,
};

/* Why something failed, in one line that names no module. */
struct indexer_problem {
    char text[INDEXER_PROBLEM_SIZE];
};

enum indexer_outcome {
    INDEXER_BUILT,
    INDEXER_REUSED,  /* another process had built it */
    INDEXER_CHANGED, /* the module is no longer the file that was asked for */
    INDEXER_FAILED,
};

/* An index comes with the reply, as a descriptor. So whoever asked can use it, although it may be
 * evicted already, or could not be stored at all. */
struct indexer_reply {
    uint32_t outcome;
    uint32_t stored; /* the index was put in the cache folder */
    char problem[INDEXER_PROBLEM_SIZE];
};
