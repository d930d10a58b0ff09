/* The way into the cache for a module that is gone: a file per build-id, listing its indexes. */
#pragma once

#include "lib/cache/folder.h"

enum {
    BUILD_ID_LINKS_MAX = 16
};

struct build_id_link {
    struct cache_key key;
    uint8_t kind;            /* an enum index_kind */
    struct file_stamp stamp; /* of the file that was indexed */
};

/* Stored as it is, since a cache never leaves its machine. */
struct build_id_links {
    uint64_t version;
    uint64_t code_sample, code_checksum; /* as in struct index_info; each 0 until one is known */
    uint32_t ambiguous;                  /* files with different code have had this build-id */
    uint32_t count;
    struct build_id_link links[BUILD_ID_LINKS_MAX]; /* the newest first */
};

/* A missing or damaged list reads as an empty one. A link is a hint: check the index it leads to.
 */
void build_id_links_read(const char *folder, const struct build_id *id,
                         struct build_id_links *links);

void build_id_links_add(const char *folder, const struct index_info *info,
                        const struct build_id_link *link);
