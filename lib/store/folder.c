#include "lib/store/folder.h"

#include <limits.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"
#include "lib/base/secrets.h"
#include "lib/base/span.h"
#include "lib/report/mask.h"
#include "lib/report/reproduce.h"

/* Only the holder of the lock uses these. */
#define PROBE_NAME "probe"
#define INCOMING_NAME "incoming"

enum {
    DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
    SMALL_REPORT_SIZE = 16 * 1024,
};

int store_init(struct store *store, const char *state_directory, bool create)
{
    *store = STORE_CLOSED;
    store->path = state_directory;
    AUTO_CLOSE int directory = open(state_directory, DIRECTORY_FLAGS);
    if (directory < 0)
        directory = create ? file_make_directory(state_directory) : negative_errno();
    int error = directory < 0 ? directory : 0;
    if (error == 0 && create && mkdirat(directory, STORE_REPORTS_NAME, 0700) < 0 && errno != EEXIST)
        error = negative_errno();
    if (error == 0 && (store->reports = openat(directory, STORE_REPORTS_NAME, DIRECTORY_FLAGS)) < 0)
        error = negative_errno();
    if (error == 0)
        store->directory = take_fd(&directory);
    else if (create)
        return log_error(error, "cannot keep reports in %s (" ENV_DIR " names another folder)",
                         state_directory);
    else if (error != -ENOENT)
        return log_error(error, "cannot open the reports in %s", state_directory);
    return 0;
}

void store_deinit(struct store *store)
{
    catalog_close(&store->catalog);
    cleanup_close(&store->directory);
    cleanup_close(&store->reports);
    cleanup_close(&store->lock);
}

bool store_is_gone(const struct store *store)
{
    struct stat status;
    return fstat(store->reports, &status) < 0 || status.st_nlink == 0;
}

bool store_is_in_place(const struct store *store)
{
    struct stat named, held;
    if (fstat(store->reports, &held) < 0)
        return false;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" STORE_REPORTS_NAME, store->path);
    if (stat(path, &named) < 0)
        return errno != ENOENT;
    return named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

bool store_has(const struct store *store, const char *id)
{
    return faccessat(store->reports, id, F_OK, 0) == 0;
}

int store_read(const struct store *store, const char *id, const char *name, struct buffer *out)
{
    size_t before = out->size;
    AUTO_CLOSE int folder = openat(store->reports, id, DIRECTORY_FLAGS | O_NOFOLLOW);
    int error = folder < 0 ? negative_errno() : file_load(folder, name, REPORT_JSON_INPUT_MAX, out);
    /* A power cut can leave a file without the end that every report has. */
    if (error == 0 && (out->size == before || out->data[out->size - 1] != '\n'))
        error = -EBADMSG;
    if (error == -EBADMSG)
        log_message("%s/" STORE_REPORTS_NAME "/%s/%s is damaged: it is cut short", store->path, id,
                    name);
    else if (error < 0)
        log_error(error, "cannot read %s/" STORE_REPORTS_NAME "/%s/%s", store->path, id, name);
    return error;
}

int store_load(const struct store *store, const char *id, enum report_form form,
               struct report *report)
{
    AUTO_BUFFER struct buffer json = {0};
    int error = store_read(store, id, STORE_JSON_NAME, &json);
    if (error == 0 && (error = report_from_json(report, buffer_bytes(&json), form)) < 0)
        log_message("cannot read report %s: %s", id, report->error);
    return error;
}

int store_load_item(const struct store *store, const char *id, struct store_item *item)
{
    AUTO_REPORT struct report report = report_empty();
    int error = store_read(store, id, STORE_JSON_NAME, &item->json)
                    ?: store_read(store, id, STORE_TEXT_NAME, &item->text);
    if (error < 0)
        return error;
    if (store_item_parse(item, &report) == 0 && strcmp(item->entry.fields[CATALOG_ID], id) != 0)
        report_fail(&report, -EINVAL, "it has another id than its folder");
    if (report_check(&report) < 0)
        log_message("cannot read %s/" STORE_REPORTS_NAME "/%s: %s", store->path, id, report.error);
    return report_check(&report);
}

static bool is_signature(const char *text)
{
    struct span rest = span_of(text);
    uint64_t number;
    return span_skip(&rest, "v") && span_take_decimal(&rest, &number) && span_skip(&rest, "-") &&
           span_take_hex_digits(&rest, &number) && span_is_empty(rest);
}

int store_item_parse(struct store_item *item, struct report *report)
{
    if (report_from_json(report, buffer_bytes(&item->json), REPORT_FINISHED) < 0)
        return report_check(report);
    if (!is_signature(report->signature))
        return report_fail(report, -EINVAL, "it has no valid \"signature\"");
    /* The item may be from an earlier release, which stored secrets. */
    report_mask_json(&item->json);
    secrets_mask_buffer(&item->text, SECRETS_IN_PROSE);
    report->arena.failed |= item->json.failed || item->text.failed;
    /* The first release stored no test. */
    report_name_test(report);
    report->arena.failed |= store_item_describe(item, report) < 0;
    return report_check(report);
}

int store_item_describe(struct store_item *item, const struct report *report)
{
    return catalog_entry_describe(&item->entry, report, &item->fields);
}

void store_item_deinit(struct store_item *item)
{
    buffer_deinit(&item->text);
    buffer_deinit(&item->json);
    buffer_deinit(&item->fields);
    *item = (struct store_item){0};
}

int store_place(const struct store *store, const struct store_item *item)
{
    if (mkdirat(store->directory, INCOMING_NAME, 0700) < 0 && errno != EEXIST)
        return negative_errno();
    /* In a store that was unpacked from elsewhere, the name may be a link. */
    AUTO_CLOSE int folder = openat(store->directory, INCOMING_NAME, DIRECTORY_FLAGS | O_NOFOLLOW);
    int error = folder < 0 ? negative_errno()
                           : file_save(folder, STORE_TEXT_NAME, item->text.data, item->text.size);
    error = error ?: file_save(folder, STORE_JSON_NAME, item->json.data, item->json.size);
    if (error == 0 && renameat(store->directory, INCOMING_NAME, store->reports,
                               item->entry.fields[CATALOG_ID]) < 0)
        error = negative_errno();
    if (error < 0 && file_remove_directory(store->directory, INCOMING_NAME) < 0)
        unlinkat(store->directory, INCOMING_NAME, 0);
    return error == -ENOTEMPTY ? -EEXIST : error;
}

bool store_blames_size(const struct store *store, int error)
{
    static const char filler[SMALL_REPORT_SIZE];
    if ((error != -EFBIG && error != -ENOSPC && error != -EDQUOT) || store->catalog.database.error)
        return false;
    bool fits = file_save(store->directory, PROBE_NAME, filler, sizeof filler) == 0;
    unlinkat(store->directory, PROBE_NAME, 0);
    return fits;
}
