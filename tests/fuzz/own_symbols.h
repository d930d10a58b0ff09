/* Real names for the fuzzers of text: the index of the fuzzer's own executable. */
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include "daemon/base/cleanup.h"
#include "daemon/cache/internal.h"
#include "daemon/indexer/build.h"

/* Gives a new reference. */
static inline struct symbols *own_symbols(void)
{
    static struct symbols *symbols;
    if (!symbols) {
        AUTO_CLOSE int module = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
        AUTO_CLOSE int index = memfd_create("index", MFD_CLOEXEC);
        struct build_request request = {
            .module_fd = module, .real_path = "", .directory = "", .threads = 1};
        if (indexer_build(&request, index) < 0 || symbols_open(index, &symbols) < 0)
            abort();
    }
    symbols->references++;
    return symbols;
}
