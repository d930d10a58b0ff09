/* The whole indexer: symbols, compressed sections and split DWARF. The input is an ELF file, which
 * is also offered as its own DWARF package. */
#include <stdio.h>
#include <sys/mman.h>

#include "daemon/base/file.h"
#include "daemon/indexer/build.h"
#include "tests/fuzz/index_queries.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int module = memfd_create("module", MFD_CLOEXEC);
    AUTO_CLOSE int index = memfd_create("index", MFD_CLOEXEC);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", module);
    struct build_request request = {.module_fd = module,
                                    .real_path = "",
                                    .directory = "",
                                    .package_path = path,
                                    .with_locals = true,
                                    .threads = 1};
    if (file_write_all(module, data, size) < 0 || indexer_build(&request, index) < 0)
        abort();
    query_written_index(index);
    return 0;
}
