/* How the cache and the indexer program talk. The settings are on the command line. The program
 * then answers one request after another, a packet each, until its socket is closed. */
#pragma once

#include <limits.h>
#include <stddef.h>

#include "proto/identity.h"

#define INDEXER_PROGRAM "libexec/symd/symd-indexer"
#define FETCHER_PROGRAM "libexec/symd/symd-fetch"
#define ENV_DEBUGINFOD "DEBUGINFOD_URLS"

#define INDEXER_DEFAULT_MEMORY_LIMIT (UINT64_C(16) << 30)

enum {
    INDEXER_CHANNEL_FD = 3,
    INDEXER_DEFAULT_SECONDS_LIMIT = 300,
    INDEXER_DEFAULT_SMALL_SIZE = 256 << 10,
    INDEXER_PROBLEM_SIZE = 256,
    INDEXER_ADDRESSES_MAX = 4096,
    KEY_TEXT_SIZE = 33,
};

/* The name of an index in the cache folder: 32 hex digits. */
struct cache_key {
    char text[KEY_TEXT_SIZE];
};

/* Why something failed, in one line that names no module. */
struct indexer_problem {
    char text[INDEXER_PROBLEM_SIZE];
};

/* A module can have an index of each kind, so that nobody pays for what only others ask. */
enum index_kind {
    INDEX_PLAIN,       /* functions, lines and variables by address */
    INDEX_WITH_LOCALS, /* the same, and local variables */
    INDEX_WITH_STARTS, /* the plain one, and where each function and inlined call starts */
    INDEX_OF_NAMES,    /* only symbols and sections by name; it reads no DWARF, and is whole */
    INDEX_OF_FIELDS,   /* only the members of globals at the addresses asked for; never whole */
};

/* The first is quick: it takes no lock, and downloads nothing. */
enum indexer_task {
    INDEXER_PART, /* an index that covers the addresses; for a small module, the whole one */
    INDEXER_WHOLE,
    INDEXER_DOWNLOAD,
};

/* The module's descriptor comes with it, unless it is for a download. */
struct indexer_request {
    enum indexer_task task;
    enum index_kind kind;
    bool is_background; /* nobody waits for it, so it gets one thread */
    struct cache_key key;
    struct file_stamp stamp; /* of the module, as it is in the key */
    /* If the caller has a part already, its index_fingerprint, and otherwise 0. With that to go by,
     * the file may have been renamed or linked since it had `stamp`. */
    uint64_t fingerprint;
    struct build_id download;
    char label[PATH_MAX]; /* for messages */
    char directory[PATH_MAX];
    char real_path[PATH_MAX]; /* the indexer sets this for its worker */
    size_t address_count;
    uint64_t addresses[INDEXER_ADDRESSES_MAX];
};

enum indexer_outcome {
    INDEXER_BUILT,
    INDEXER_REUSED,      /* another process had built it */
    INDEXER_NEEDS_WHOLE, /* no part can answer */
    INDEXER_CHANGED,     /* the module is no longer the file that was asked for */
    INDEXER_FAILED,
};

/* The file of indexes comes with the reply, as a descriptor. So whoever asked can use it, although
 * it may be evicted already, or could not be stored at all. */
struct indexer_reply {
    enum indexer_outcome outcome;
    bool stored;     /* it is the file in the cache folder */
    bool is_partial; /* so the indexer is likely to have the module still open */
    uint64_t size;   /* how much of it is sound; others may be adding to it */
    struct indexer_problem problem;
};
