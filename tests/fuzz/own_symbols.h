/* Real names for the fuzzers of text: the index of the fuzzer's own executable. */
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include "daemon/indexer/build.h"
#include "lib/base/cleanup.h"
#include "lib/cache/internal.h"

/* Gives a new reference. */
static inline struct symbols *own_symbols(enum index_kind kind)
{
    static struct symbols *known[INDEX_OF_NAMES + 1];
    struct symbols *symbols = known[kind];
    if (!symbols) {
        AUTO_CLOSE int module = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
        AUTO_CLOSE int index = memfd_create("index", MFD_CLOEXEC);
        struct build_request request = {
            .real_path = "", .directory = "", .kind = kind, .threads = 1};
        struct module *opened = module_open(&request, module);
        symbols = known[kind] = symbols_create();
        if (build_whole(opened, index) < 0 ||
            parts_load(&symbols->parts, index, (uint64_t)lseek(index, 0, SEEK_CUR), false) < 0)
            abort();
        module_close(opened);
    }
    symbols->references++;
    return symbols;
}
