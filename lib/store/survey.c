#include "lib/store/survey.h"

#include <time.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/table.h"
#include "lib/store/reading.h"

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

/* The next turn looks at such a one again. */
static bool may_be_unpacking(struct store *store, const char *id)
{
    struct stat status;
    bool is_young = fstatat(store->reports, id, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                    labs(time(NULL) - status.st_ctime) < UNPACKING_SECONDS;
    store->needs_survey |= is_young;
    return is_young;
}

static int add_found(struct store *store, const char *id)
{
    AUTO_ITEM struct store_item item = {0};
    AUTO_REPORT struct report report = report_empty();
    AUTO_BUFFER struct buffer why = {0};
    int error = store_examine(store, id, &item, &report, &why);
    item.entry.bytes = item.text.size + item.json.size;
    if (error == 0)
        catalog_add(&store->catalog, &item.entry);
    else if (error == -EBADMSG && !may_be_unpacking(store, id))
        store_set_aside(store, id);
    else if (error != STORE_REMOVED)
        log_message("%s", buffer_text(&why));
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

/* Ends a survey, whose `unseen` entries have lost their reports. */
static int mark_unseen(struct catalog *catalog, struct survey *survey, int error)
{
    AUTO_BUFFER struct buffer fields = {0};
    size_t position = 0;
    for (struct listed *gone; error >= 0 && (gone = table_next(&survey->unseen, &position));) {
        struct catalog_entry entry;
        if ((error = catalog_get(catalog, gone->sequence, &entry, &fields)) > 0)
            catalog_mark_pruned(catalog, &entry);
    }
    table_deinit(&survey->unseen);
    arena_deinit(&survey->arena);
    /* Half a survey must not be committed. */
    if (error < 0 && !catalog->database.error)
        catalog->database.error = error;
    return catalog->database.error;
}

static const struct catalog_query stored_ids = {.range = CATALOG_NEWEST_FIRST,
                                                .fields = CATALOG_FIELD(ID)};

int survey_reports(struct store *store)
{
    struct survey survey = {0};
    store->needs_survey = false;
    int error = catalog_scan(&store->catalog, &stored_ids, note_entry, &survey);
    if (error == 0)
        error = compare_folders(store, &survey);
    return mark_unseen(&store->catalog, &survey, error);
}

struct check {
    struct store *store;
    struct survey survey; /* with the entries whose reports have changed */
};

/* Only a report whose size has changed is read. */
static int check_entry(void *context, const struct catalog_entry *entry)
{
    struct check *check = context;
    const char *id = entry->fields[CATALOG_ID];
    return store_measure(check->store, id) == entry->bytes ? 0 : note_entry(&check->survey, entry);
}

/* Returns whether the report is still there. A whole one has been replaced, and is described anew.
 */
static bool check_changed(struct store *store, const struct listed *changed, bool is_patient)
{
    AUTO_ITEM struct store_item item = {0};
    AUTO_REPORT struct report report = report_empty();
    AUTO_BUFFER struct buffer why = {0};
    bool is_young = is_patient && may_be_unpacking(store, changed->id);
    uint64_t size = store_measure(store, changed->id);
    if (store_examine(store, changed->id, &item, &report, &why) != 0)
        return is_young || store_set_aside(store, changed->id) == 0;
    item.entry.bytes = size;
    catalog_update_stored(&store->catalog, changed->sequence, &item.entry);
    return true;
}

int survey_check_reports(struct store *store, bool is_patient)
{
    struct check check = {.store = store};
    int error = catalog_scan(&store->catalog, &stored_ids, check_entry, &check);
    struct survey lost = {0};
    size_t position = 0;
    for (struct listed *changed;
         error == 0 && (changed = table_next(&check.survey.unseen, &position));)
        if (!check_changed(store, changed, is_patient))
            error = table_put(&lost.unseen, changed->id, sizeof changed->id, changed);
    store->has_checked |= error == 0 && !is_patient;
    error = mark_unseen(&store->catalog, &lost, error);
    table_deinit(&check.survey.unseen);
    arena_deinit(&check.survey.arena);
    return error;
}
