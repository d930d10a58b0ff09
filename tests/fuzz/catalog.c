/* A catalog's file, which may come from another machine, as it is read and as it is merged. */
#include "lib/store/catalog_files.h"
#include "tests/fuzz/scratch.h"

static int check_entry(void *count, const struct catalog_entry *entry)
{
    if (!catalog_is_id(entry->fields[CATALOG_ID]) ||
        strlen(entry->fields[CATALOG_KIND]) >= CATALOG_FIELD_MAX)
        abort();
    ++*(size_t *)count;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[32];
    int folder = scratch_open();
    snprintf(path, sizeof path, "/proc/self/fd/%d", folder);
    if (file_save(folder, "catalog2-0.db", data, size) < 0)
        abort();
    struct store store = {.path = path, .directory = folder, .reports = -1, .lock = -1};
    if (catalog_create(&store.catalog, ":memory:") < 0 || catalog_begin(&store.catalog) < 0)
        abort();
    /* What is wrong with the other file must not harm this catalog. */
    AUTO_BUFFER struct buffer merged = {0};
    catalog_files_merge(&store, &merged);
    size_t count = 0;
    if (catalog_commit(&store.catalog) < 0 ||
        catalog_visit(&store.catalog, &(struct catalog_query){0}, UINT64_MAX, check_entry, &count) <
            0 ||
        count != store.catalog.totals.unstored)
        abort();
    catalog_close(&store.catalog);
    if (catalog_files_open(&store) == 0)
        catalog_visit(&store.catalog, &(struct catalog_query){.range = CATALOG_NEWEST_FIRST}, 3,
                      check_entry, &count);
    catalog_close(&store.catalog);
    return 0;
}
