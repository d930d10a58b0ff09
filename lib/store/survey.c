#include "lib/store/survey.h"

#include <time.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/table.h"

enum {
    /* A report that cannot be read and is younger than this may be in the middle of unpacking. */
    UNPACKING_SECONDS = 2
};

struct listed {
    char id[REPORT_ID_TEXT_SIZE];
    uint64_t sequence;
};

struct survey {
    struct arena arena;
    struct table unseen; /* the stored entries whose folders have not come yet */
};

static int note_entry(void *context, const struct catalog_entry *entry)
{
    struct survey *survey = context;
    struct listed *listed = arena_allocate(&survey->arena, 1, sizeof *listed);
    if (!listed)
        return -ENOMEM;
    listed->sequence = entry->sequence;
    memcpy(listed->id, entry->fields[CATALOG_ID], sizeof listed->id);
    return table_put(&survey->unseen, listed->id, sizeof listed->id, listed);
}

static int add_found(struct store *store, const char *id)
{
    struct store_item item = {0};
    struct stat status;
    int error = store_load_item(store, id, &item);
    item.entry.bytes = item.text.size + item.json.size;
    if (error == 0)
        catalog_add(&store->catalog, &item.entry);
    else if (fstatat(store->reports, id, &status, AT_SYMLINK_NOFOLLOW) == 0)
        store->needs_survey |= labs(time(NULL) - status.st_ctime) < UNPACKING_SECONDS;
    store_item_deinit(&item);
    return error_is_shortage(error) ? error : store->catalog.database.error;
}

static int compare_folders(struct store *store, struct survey *survey)
{
    AUTO_DIRECTORY DIR *folders = NULL;
    int error = file_list_directory(store->reports, ".", &folders);
    for (struct dirent *folder; error == 0 && (folder = readdir(folders));) {
        if (!catalog_is_id(folder->d_name))
            continue;
        if (table_get(&survey->unseen, folder->d_name, REPORT_ID_TEXT_SIZE))
            table_remove(&survey->unseen, folder->d_name, REPORT_ID_TEXT_SIZE);
        else
            error = add_found(store, folder->d_name);
    }
    return error;
}

int survey_reports(struct store *store)
{
    struct survey survey = {0};
    struct catalog *catalog = &store->catalog;
    struct catalog_query stored = {.range = CATALOG_NEWEST_FIRST, .fields = CATALOG_FIELD(ID)};
    store->needs_survey = false;
    store->has_surveyed = true;
    int error =
        catalog_scan(catalog, &stored, note_entry, &survey) ?: compare_folders(store, &survey);
    AUTO_BUFFER struct buffer fields = {0};
    size_t position = 0;
    for (struct listed *gone; error >= 0 && (gone = table_next(&survey.unseen, &position));) {
        struct catalog_entry entry;
        if ((error = catalog_get(catalog, gone->sequence, &entry, &fields)) > 0)
            catalog_mark_pruned(catalog, &entry);
    }
    table_deinit(&survey.unseen);
    arena_deinit(&survey.arena);
    /* Half a survey must not be committed. */
    return catalog->database.error = catalog->database.error ?: error < 0 ? error : 0;
}
