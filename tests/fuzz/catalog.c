/* The catalog of stored reports, read from both ends. */
#include "lib/store/catalog.h"
#include "tests/fuzz/scratch.h"

static int count_entry(void *count, const struct catalog_entry *entry)
{
    (void)entry;
    ++*(size_t *)count;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int folder = scratch_open();
    if (file_save(folder, CATALOG_NAME, data, size) < 0)
        abort();
    struct catalog catalog;
    if (catalog_open(&catalog, folder) < 0)
        return 0;
    struct catalog_entry entry;
    char id[REPORT_ID_TEXT_SIZE];
    size_t forwards = 0, backwards = 0;
    for (size_t position = catalog.start; catalog_next(&catalog, &position, &entry); forwards++)
        catalog_find(&catalog, entry.fields[CATALOG_ID], id);
    for (size_t position = catalog.end; catalog_previous(&catalog, &position, &entry);)
        backwards++;
    if (forwards != backwards || catalog_find_latest(&catalog, id) != (forwards > 0))
        abort();
    size_t visited = 0;
    struct catalog_query query = {.limit = 3, .after = catalog_totals(&catalog).sequence / 2};
    if (catalog_visit(&catalog, &query, count_entry, &visited) != 0 || visited > query.limit)
        abort();
    catalog_close(&catalog);
    return 0;
}
