/* The reader of indexes. The input is a file without its checksums, which are added here. */
#include <endian.h>

#include "lib/base/hash.h"
#include "lib/index/format.h"
#include "tests/fuzz/index_queries.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    query_index((struct bytes){data, size});
    if (!size)
        return 0;
    size_t pages = (size + INDEX_PAGE_SIZE - 1) / INDEX_PAGE_SIZE;
    AUTO_FREE uint8_t *file = malloc(size + pages * INDEX_CHECKSUM_SIZE);
    uint8_t *end = mempcpy(file, data, size);
    for (size_t at = 0; at < size; at += INDEX_PAGE_SIZE) {
        uint64_t checksum = htole64(
            hash_bytes(data + at, size - at < INDEX_PAGE_SIZE ? size - at : INDEX_PAGE_SIZE));
        end = mempcpy(end, &checksum, sizeof checksum);
    }
    query_index((struct bytes){file, (size_t)(end - file)});
    return 0;
}
