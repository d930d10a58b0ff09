/* Finds the files of the modules that a log names, and remembers their symbols. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/span.h"
#include "lib/base/table.h"
#include "lib/local/local_cache.h"

enum {
    EXAMINED_COUNT = 512,
    OPEN_FILES_MAX = 16,
};

struct found_module {
    const char *name;          /* as the log has it */
    const char *path;          /* of its file; NULL if there is none, or only an index */
    struct build_id build_id;  /* as the log has it */
    struct local_module local; /* its symbols are NULL, or have an index */
    struct index_info info;    /* of that, without its strings */
    struct table functions;    /* what offsets.c has found out about names in it */
    /* What machine_code.c has found at some addresses. */
    struct examined {
        uint64_t address;
        int finding;
    } *examined;           /* EXAMINED_COUNT of them, or NULL */
    struct finder *finder; /* that has it */
    uint64_t checked_feed;
    const char *problem;   /* why it has no symbols, until that is logged */
    bool is_missing;       /* no file of its name was seen */
    bool has_misfit;       /* some frame did not fit it, and that was logged */
    bool needs_no_warning; /* of its age: it has had one, or has fitted a trace */
    /* Whether the last trace that had evidence was of another build, and where it was loaded. */
    bool was_refused;
    uint64_t refused_bias;
};

/* Set the first group of fields, and leave the rest zero. One finder can serve many logs. */
struct finder {
    struct cache *cache;
    const char *sysroot; /* NULL for none */
    const char *program; /* a path that is not under it, or NULL */
    const char **folders;
    size_t folder_count;
    uint64_t log_modified_ns; /* of the present log's file; 0 for a pipe */

    uint64_t feed_count; /* grows with each piece of a log, before which a file may have changed */
    uint64_t generation; /* grows when the modules are forgotten */
    struct table modules;
    /* The files that were opened last, to read their code. */
    struct open_file {
        const struct found_module *module; /* NULL in a free slot */
        int fd;
    } open_files[OPEN_FILES_MAX];
    size_t open_count; /* of all that were ever opened */

    struct arena arena;
    bool walked;
    struct table files; /* of the search folders, by base name */
    struct arena file_arena;
};

#define AUTO_FINDER __attribute__((cleanup(finder_deinit)))

void finder_deinit(struct finder *finder);

/* `name` is a path or a base name, and `build_id` is in hex, or empty. If there is one, only a
 * file that has it counts. Logs, once, why a module has no symbols. Returns NULL if memory ran out;
 * a module is valid until `generation` changes. */
struct found_module *finder_get(struct finder *finder, struct span name, struct span build_id);

/* The same with no message, for a name that may be none. */
struct found_module *finder_try(struct finder *finder, struct span name, struct span build_id);

/* False if another file has taken the place of the module's. */
bool finder_is_current(struct found_module *module);

/* A descriptor of the module's file, which stays the finder's; negative if that has changed. */
int finder_open_file(const struct found_module *module);

/* Has all modules found again, as after a rebuild. */
void finder_forget(struct finder *finder);
