/* Split DWARF: finding the DIEs of a skeleton unit in a package (.dwp) or in a .dwo file. */
#pragma once

#include "daemon/indexer/dwarf/unit.h"
#include "daemon/indexer/elf/search.h"

/* The packages of one module. They are looked for when the first skeleton is met, by any thread. */
struct split_files {
    const struct build_request *request;
    const char *debug_path; /* of the file with the skeletons */
    pthread_mutex_t lock;
    bool searched;
    VECTOR(struct package *) packages;
    struct search_log log;
};

struct split_unit {
    struct unit unit;
    struct unit_cache cache;
    struct debug_file file;
    struct image image;    /* closed if the unit is in a package */
    struct search_log log; /* the .dwo paths that were tried */
};

void split_files_init(struct split_files *files, const struct build_request *request,
                      const char *debug_path);

/* Once all units are done: logs as rejected the packages that held none of them. */
void split_files_finish(struct split_files *files);
void split_files_deinit(struct split_files *files);

/* Opens the unit that has the skeleton's id. It must be closed even if there is none. */
bool split_unit_open(struct split_unit *split, struct split_files *files, struct unit *skeleton);
void split_unit_close(struct split_unit *split);
