/* Making the catalog agree with the reports. */
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/store/store.h"

struct found {
    uint64_t received, bytes;
    const char *line;
};

struct survey {
    struct arena arena;
    struct found *reports;
    size_t count;
};

static int compare_found(const void *left, const void *right)
{
    const struct found *a = left, *b = right;
    return a->received != b->received ? (a->received < b->received ? -1 : 1)
                                      : strcmp(a->line, b->line);
}

/* A report that cannot be read is logged, and stays on disk unlisted. */
static int survey_report(struct survey *survey, const struct store *store, const char *id)
{
    AUTO_REPORT struct report report;
    report_init(&report);
    struct store_item item = {0};
    int error = store_load(store, id, REPORT_FINISHED, &report);
    if (error == 0)
        error = store_read(store, id, STORE_TEXT_NAME, &item.text);
    if (error == 0)
        error = store_read(store, id, STORE_JSON_NAME, &item.json);
    if (error == 0)
        error = store_item_describe(&item, &report);
    if (error == 0 && strcmp(item.id, id) == 0) {
        struct found *found =
            arena_append(&survey->arena, &survey->reports, &survey->count, sizeof *found);
        if (found)
            *found =
                (struct found){report.received, item.text.size + item.json.size,
                               arena_copy_text(&survey->arena, item.line.data, item.line.size)};
    }
    store_item_deinit(&item);
    if (survey->arena.failed)
        return -ENOMEM;
    return error_is_shortage(error) ? error : 0;
}

static int survey_reports(struct survey *survey, const struct store *store)
{
    AUTO_DIRECTORY DIR *folders = NULL;
    int error = file_list_directory(store->reports, ".", &folders);
    for (struct dirent *entry; error == 0 && (entry = readdir(folders));)
        if (strlen(entry->d_name) == REPORT_ID_TEXT_SIZE - 1)
            error = survey_report(survey, store, entry->d_name);
    return error;
}

int store_rebuild_catalog(struct store *store)
{
    struct survey survey = {0};
    int error = survey_reports(&survey, store);
    if (error == 0) {
        if (survey.count)
            qsort(survey.reports, survey.count, sizeof *survey.reports, compare_found);
        /* The old sequence is lost. The clock is ahead of it, as no report takes under 1 µs. */
        struct catalog_totals totals = {0};
        AUTO_BUFFER struct buffer content = {0};
        catalog_begin(&content, clock_real());
        for (size_t i = 0; i < survey.count; i++) {
            const struct found *found = &survey.reports[i];
            totals.sequence = found->received;
            catalog_append(&content,
                           (struct bytes){(const uint8_t *)found->line, strlen(found->line)},
                           found->bytes, &totals);
        }
        error = store_replace_catalog(store, &content);
    }
    arena_deinit(&survey.arena);
    return error;
}

int store_forget_removed(struct store *store)
{
    struct catalog catalog;
    int error = catalog_open(&catalog, store->directory);
    if (error < 0)
        return error;
    AUTO_BUFFER struct buffer content = {0};
    catalog_begin(&content, store->totals.sequence);
    struct catalog_totals totals = {0};
    struct catalog_entry entry;
    for (size_t position = catalog.start; catalog_next(&catalog, &position, &entry);) {
        totals.sequence = entry.totals.sequence;
        if (store_has(store, entry.fields[CATALOG_ID]) || errno != ENOENT)
            catalog_append(&content, entry.line, entry.bytes, &totals);
    }
    catalog_close(&catalog);
    return totals.count == store->totals.count ? 0 : store_replace_catalog(store, &content);
}
