/* How to read a module, and where its debug files may be. */
#pragma once

#include "proto/indexer.h"

struct build_request {
    const char *real_path; /* where its file is, with links resolved; "" if unknown */
    const char *directory; /* the folder it was named in, which differs if it is a symbolic link */
    const char **debug_roots; /* laid out like /usr/lib/debug, in search order */
    size_t debug_root_count;
    const char *package_path; /* a .dwp file to try first, or NULL */
    uint64_t small_size;      /* a module with less DWARF and symbols is never indexed in part */
    enum index_kind kind;
    unsigned threads;
    bool reverse; /* visit units and symbols backwards, which must not change the result */
};
