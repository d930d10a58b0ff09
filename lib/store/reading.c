#include "lib/store/reading.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/span.h"

enum {
    NAME_SIZE = 96,
    COPIES_MAX = 16, /* that may replace each other while a report is read */
    DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW,
};

/* 0 if there is no such name. */
static uint64_t inode_at(int directory, const char *name)
{
    struct stat status;
    return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_ino : 0;
}

/* A power cut can leave a file without the end that every report has, or with zeros in it. */
static bool looks_whole(const char *name, const char *data, size_t size)
{
    return size && data[size - 1] == '\n' && !memchr(data, '\0', size) &&
           (strcmp(name, STORE_JSON_NAME) != 0 || memchr(data, '}', size));
}

struct wanted_file {
    const char *name;
    struct buffer *out;
};

static int explain(const struct store *store, const char *id, const char *name, int error,
                   struct buffer *why)
{
    buffer_printf(why, "cannot read %s/" STORE_REPORTS_NAME "/%s/%s: %s", store->path, id, name,
                  error < 0 ? strerror(-error) : "it is damaged or cut short");
    bool is_no_file = error == -ENOENT || error == -ENOTDIR || error == -EISDIR ||
                      error == -ENODEV || error == -ELOOP;
    return error == 0 || is_no_file ? -EBADMSG : error;
}

/* A folder leaves the store before its files are removed, or used for another report. */
static bool has_left(const struct store *store, const char *id, int folder)
{
    struct stat status;
    return fstat(folder, &status) == 0 && status.st_ino != inode_at(store->reports, id);
}

/* Appends files that are all of one copy of the report. -EAGAIN if that has left meanwhile. */
static int read_copy(const struct store *store, const char *id, const struct wanted_file *files,
                     size_t count, struct buffer *why)
{
    AUTO_CLOSE int folder = openat(store->reports, id, DIRECTORY_FLAGS);
    if (folder < 0)
        return errno == ENOENT ? STORE_REMOVED
                               : explain(store, id, files->name, negative_errno(), why);
    for (const struct wanted_file *file = files; file < files + count; file++) {
        size_t before = file->out->size;
        int error = file_load(folder, file->name, REPORT_JSON_INPUT_MAX, file->out);
        if (has_left(store, id, folder))
            return -EAGAIN;
        if (error < 0 ||
            !looks_whole(file->name, file->out->data + before, file->out->size - before))
            return explain(store, id, file->name, error, why);
    }
    return 0;
}

/* Reads one file, or two. If the report is replaced meanwhile, it reads the new copy. */
static int read_files(const struct store *store, const char *id, const struct wanted_file *files,
                      size_t count, struct buffer *why)
{
    size_t before = files->out->size;
    int error = -EAGAIN;
    for (int i = 0; error == -EAGAIN && i < COPIES_MAX; i++) {
        files->out->size = before;
        error = read_copy(store, id, files, count, why);
    }
    return error == -EAGAIN ? STORE_REMOVED : error;
}

/* A later release can read such a one, so it is not damaged. */
static bool is_of_later_version(struct span json)
{
    uint64_t version;
    return span_skip(&json, "{\"version\":") && span_take_decimal(&json, &version) &&
           version > REPORT_JSON_VERSION;
}

int store_examine(const struct store *store, const char *id, struct store_item *item,
                  struct report *report, struct buffer *why)
{
    const struct wanted_file files[] = {{STORE_JSON_NAME, &item->json},
                                        {STORE_TEXT_NAME, &item->text}};
    int error = read_files(store, id, files, COUNT_OF(files), why);
    if (error < 0)
        return error;
    if (store_item_parse(item, report) == 0 && strcmp(item->entry.fields[CATALOG_ID], id) != 0)
        report_fail(report, -EINVAL, "it has another id than its folder");
    if ((error = report_check(report)) == 0)
        return 0;
    buffer_printf(why, "cannot read %s/" STORE_REPORTS_NAME "/%s: %s", store->path, id,
                  report->error);
    return error == -EINVAL && !is_of_later_version(buffer_span(&item->json)) ? -EBADMSG : error;
}

static int find_fault(const struct store *store, const char *id, struct buffer *why)
{
    AUTO_ITEM struct store_item item = {0};
    AUTO_REPORT struct report report = report_empty();
    return store_examine(store, id, &item, &report, why);
}

bool store_has_whole(const struct store *store, const char *id)
{
    AUTO_BUFFER struct buffer why = {0};
    return store_has(store, id) && find_fault(store, id, &why) == 0;
}

/* This takes no lock, so a whole copy may have taken the place of the folder that was examined.
 * That one is put back. Returns 1 or 0. */
static int move_aside(const struct store *store, const char *id, uint64_t inode, const char *name)
{
    if (mkdirat(store->directory, STORE_SET_ASIDE_NAME, 0700) < 0 && errno != EEXIST)
        return negative_errno();
    AUTO_CLOSE int aside = openat(store->directory, STORE_SET_ASIDE_NAME, DIRECTORY_FLAGS);
    if (aside < 0)
        return negative_errno();
    if (renameat(store->reports, id, aside, name) < 0)
        return errno == ENOENT ? 0 : negative_errno();
    bool is_the_one = inode_at(aside, name) == inode;
    if (!is_the_one)
        renameat(aside, name, store->reports, id);
    store_note_change(store);
    return is_the_one;
}

int store_set_aside(const struct store *store, const char *id)
{
    uint64_t inode = inode_at(store->reports, id);
    AUTO_BUFFER struct buffer why = {0};
    if (find_fault(store, id, &why) != -EBADMSG)
        return 0;
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s-%" PRIx64, id, inode);
    int moved = move_aside(store, id, inode, name);
    if (moved < 0)
        log_error(moved, "%s, and the report cannot be set aside", buffer_text(&why));
    else if (moved)
        log_message("%s. The report is now in " STORE_SET_ASIDE_NAME "/%s", buffer_text(&why),
                    name);
    return moved < 0 ? -EBADMSG : moved;
}

int store_read(const struct store *store, const char *id, const char *name, struct buffer *out)
{
    AUTO_BUFFER struct buffer why = {0};
    int error = read_files(store, id, &(struct wanted_file){name, out}, 1, &why);
    if (error == 0 || error == STORE_REMOVED)
        return error;
    if (error != -EBADMSG || !store_set_aside(store, id))
        log_message("%s", buffer_text(&why));
    return error;
}

int store_load(const struct store *store, const char *id, enum report_form form,
               struct report *report)
{
    AUTO_BUFFER struct buffer json = {0};
    int error = store_read(store, id, STORE_JSON_NAME, &json);
    if (error < 0 || (error = report_from_json(report, buffer_bytes(&json), form)) == 0)
        return error;
    if (store_set_aside(store, id))
        return -EBADMSG;
    log_message("cannot read report %s: %s", id, report->error);
    return error;
}
