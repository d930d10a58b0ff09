/* Turning one module and its debug files into an index. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The exit status of a process in which indexer_build ran out of memory. */
enum {
    INDEXER_EXIT_NO_MEMORY = 12
};

struct build_request {
    int module_fd;         /* an executable, a library, or a file of debug info alone */
    const char *real_path; /* where that file is, with links resolved; "" if unknown */
    const char *directory; /* the folder it was named in, which differs if it is a symbolic link */
    const char *const *debug_roots; /* laid out like /usr/lib/debug, in search order */
    size_t debug_root_count;
    const char *package_path; /* a .dwp file to try first, or NULL */
    bool with_locals;
    unsigned threads;
    bool reverse; /* visit units and symbols backwards, which must not change the result */
};

/* Writes the index to `output_fd`, an empty regular file. Opens files only to read them, so it can
 * run in the sandbox. A module that is damaged, or is not ELF, still gives an index, whose
 * `problem` says so. Returns a negative errno only if the index could not be made or written.
 * If memory runs out, it may instead log that and end the process. */
int indexer_build(const struct build_request *request, int output_fd);
