/* A module with its debug files, open, and ready to be indexed in part or as a whole. */
#pragma once

#include "daemon/indexer/dwarf/claims.h"
#include "daemon/indexer/dwarf/decoder.h"

struct module {
    struct build_request request;
    struct index_info info; /* all that is known before symbols and units are read */
    const char *unusable;   /* why it cannot be indexed at all, or NULL */
    struct image image, debug_image, alternate_image;
    bytes_vector code;
    bool linker_can_fold;
    struct search_log log;
    const char *missing_alternate; /* the name of the dwz file, if it was not found */
    struct debug_file dwarf, alternate;
    struct split_files split_files;
    struct decoder_input input;
    struct claims claims; /* of the units so far */
    bool is_inflated;     /* a part has paid for that */
};

/* Copies the request's paths. `fd` can be closed afterwards. It opens files only to read them, so
 * it can run in the sandbox. If memory runs out, it logs that and ends the process. */
struct module *module_open(const struct build_request *request, int fd);

/* Accepts NULL. */
void module_close(struct module *module);

/* Whether each place that was searched for debug info is still as it was. */
bool module_is_current(const struct module *module);

/* The claims of all its units, which are read once. */
const struct claims *module_claims(struct module *module);

/* Whether its whole index costs about as little as a part. */
bool module_is_small(struct module *module);
