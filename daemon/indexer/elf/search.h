/* Finding the files that hold a module's debug info, and logging each place that was tried. */
#pragma once

#include "daemon/indexer/elf/build_request.h"
#include "daemon/indexer/elf/image.h"
#include "lib/index/index.h"

/* All zero is an empty log. */
struct search_log {
    VECTOR(struct index_search) steps;
    struct arena arena;
};

/* One search, which ends at the first file that is accepted. */
struct search {
    struct search_log *log;
    const char *what;
    struct build_id wanted;
    /* Returns NULL to accept a file, or why not. */
    const char *(*check)(struct search *search, struct image *candidate);
    void *context;
    struct image found;
    const char *found_path; /* lives as long as the log */
};

void search_log_deinit(struct search_log *log);

/* Tries one path, unless a file has been found. */
void search_try(struct search *search, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* How much of `path` lies before its last slash. */
int search_directory_length(const char *path);

/* Looks by build-id and then by debug link, in gdb's order. A file with symbols alone is taken if
 * there is none with DWARF. Returns its path, or NULL. */
const char *search_debug_file(const struct build_request *request, struct image *module,
                              struct search_log *log, struct image *found);

/* Looks for the dwz file that `owner` refers to. Returns its name if it is wanted but not found,
 * or NULL. */
const char *search_alternate_file(const struct build_request *request, struct image *owner,
                                  const char *owner_path, struct search_log *log,
                                  struct image *found);
