/* The whole indexer: symbols, compressed sections and split DWARF. The input is an ELF file, which
 * is also offered as its own DWARF package. It is indexed in part, and then as a whole; its size
 * chooses the kind of index. */
#include <stdio.h>
#include <sys/mman.h>

#include "daemon/indexer/build.h"
#include "lib/base/file.h"
#include "tests/fuzz/index_queries.h"

/* An address in the middle of the last range of each sort. */
static size_t choose_addresses(const struct module *module, uint64_t addresses[2])
{
    const interval_vector *layouts[] = {&module->input.code, &module->input.data};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        const struct interval *last =
            layouts[i]->count ? &layouts[i]->items[layouts[i]->count - 1] : NULL;
        if (last)
            addresses[count++] = last->start + (last->end - last->start) / 2;
    }
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int file = memfd_create("module", MFD_CLOEXEC);
    AUTO_CLOSE int part = memfd_create("part", MFD_CLOEXEC);
    AUTO_CLOSE int whole = memfd_create("whole", MFD_CLOEXEC);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct build_request request = {.real_path = "",
                                    .directory = "",
                                    .package_path = path,
                                    .kind = (enum index_kind)(size / 8 % (INDEX_OF_NAMES + 1)),
                                    .threads = 1};
    if (file_write_all(file, data, size) < 0)
        abort();
    struct module *module = module_open(&request, file);
    AUTO_PARTS struct parts written = {0};
    uint64_t addresses[2];
    int error = request.kind == INDEX_OF_NAMES
                    ? -ERANGE
                    : build_part(module, addresses, choose_addresses(module, addresses), part);
    if (error == 0)
        query_written_index(part, &written);
    if ((error < 0 && error != -ERANGE) || build_whole(module, whole) < 0)
        abort();
    query_written_index(whole, &written);
    module_close(module);
    return 0;
}
