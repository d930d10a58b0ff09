#include "lib/store/run_files.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/store/sync.h"

#define SUFFIX ".jsonl"

enum {
    NAME_SIZE = RUN_ID_TEXT_SIZE + sizeof SUFFIX,
    FILE_SIZE_MAX = 256 * 1024 * 1024,
};

void run_list_deinit(struct run_list *list)
{
    arena_deinit(&list->arena);
    *list = (struct run_list){0};
}

int run_list_find_last(struct run_list *list, const char ***ids, size_t *count)
{
    AUTO_TABLE struct table by_id = {0}, by_origin = {0};
    struct run_record *own = NULL;
    int error = 0;
    for (size_t i = 0; i < list->count; i++)
        error |= table_put(&by_id, list->records[i].id, strlen(list->records[i].id), list);
    for (size_t i = 0; i < list->count; i++)
        if (!list->records[i].imported && !run_is_inside_any(list->records[i].id, &by_id))
            own = &list->records[i];
    *ids = NULL;
    *count = 0;
    for (size_t i = list->count; i-- > 0;) {
        struct run_record *record = &list->records[i];
        /* A record that was damaged has lost its origin. */
        const char *origin = *record->origin ? record->origin : record->id;
        if (record->imported <= (own ? own->started : 0) || run_is_inside_any(record->id, &by_id) ||
            table_get_text(&by_origin, origin))
            continue;
        error |= table_put(&by_origin, origin, strlen(origin), record);
        arena_append_text(&list->arena, ids, count, record->id);
    }
    if (own && !*count)
        arena_append_text(&list->arena, ids, count, own->id);
    return error || list->arena.failed ? -ENOMEM : 0;
}

static const char *name_of(const char *id, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%s" SUFFIX, id);
    return name;
}

static bool id_of(const char *name, char id[NAME_SIZE])
{
    if (!file_has_suffix(name, SUFFIX))
        return false;
    snprintf(id, NAME_SIZE, "%.*s", (int)(strlen(name) - strlen(SUFFIX)), name);
    return run_is_id(id);
}

int run_files_open(const char *path)
{
    AUTO_CLOSE int store = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (store < 0 || (mkdirat(store, STORE_RUNS_NAME, 0700) < 0 && errno != EEXIST))
        return negative_errno();
    int folder = openat(store, STORE_RUNS_NAME, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    return folder < 0 ? negative_errno() : folder;
}

/* Machines that start from one image have the same names and inodes, but not the same times. */
void run_files_name_origin(int folder, char origin[RUN_ORIGIN_SIZE])
{
    struct statx status = {0};
    struct utsname system = {0};
    statx(folder, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status);
    uname(&system);
    uint64_t facts[] = {status.stx_ino, (uint64_t)status.stx_btime.tv_sec, status.stx_btime.tv_nsec,
                        hash_bytes(system.nodename, strlen(system.nodename))};
    snprintf(origin, RUN_ORIGIN_SIZE, "%016" PRIx64, hash_bytes(facts, sizeof facts));
}

static bool ends_inside_line(int file)
{
    char last = '\n';
    off_t size = lseek(file, 0, SEEK_END);
    return size > 0 && pread(file, &last, 1, size - 1) == 1 && last != '\n';
}

int run_files_add(int folder, const struct run_record *record)
{
    char name[NAME_SIZE];
    AUTO_CLOSE int file =
        openat(folder, name_of(record->id, name),
               O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (file < 0)
        return negative_errno();
    AUTO_JSON json_t *object = run_record_to_json(record);
    AUTO_BUFFER struct buffer line = {0};
    buffer_add_text(&line, ends_inside_line(file) ? "\n" : "");
    json_add_dumped(&line, object, JSON_ENSURE_ASCII);
    buffer_add_char(&line, '\n');
    return line.failed ? -ENOMEM : file_write_all(file, line.data, line.size);
}

int run_files_sync(int folder, const char *id)
{
    char name[NAME_SIZE];
    int error = sync_path(folder, name_of(id, name));
    return error < 0 ? error : sync_folder_and_parents(folder);
}

static int read_last_line(int folder, const char *name, struct arena *arena,
                          struct run_record *record)
{
    AUTO_BUFFER struct buffer text = {0};
    int error = file_load(folder, name, FILE_SIZE_MAX, &text);
    if (error < 0)
        return error;
    struct span rest = buffer_span(&text), line, last = span_of("");
    while (span_take_line(&rest, &line))
        if (!span_is_empty(span_trim(line)))
            last = line;
    return run_record_parse(last, arena, record);
}

static const char *reason_for(int error, struct arena *arena)
{
    if (error == -EPROTONOSUPPORT)
        return "its record is of a later release of symd";
    if (error == -ENOMSG || error == -EBADMSG)
        return "its record is damaged";
    return arena_printf(arena, "its record cannot be read: %s", strerror(-error));
}

int run_files_read(int folder, const char *id, struct arena *arena, struct run_record *record)
{
    char name[NAME_SIZE];
    int error = read_last_line(folder, name_of(id, name), arena, record);
    if (error == 0 && strcmp(record->id, id) != 0)
        error = -EBADMSG;
    if (error == 0 || error == -ENOENT || error_is_shortage(error))
        return error;
    struct stat status = {0};
    fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW);
    *record = (struct run_record){.id = arena_copy_string(arena, id),
                                  .command = "",
                                  .origin = "",
                                  .started = file_stamp_of(&status).modified_ns / 1000,
                                  .status = RUN_UNFINISHED};
    run_record_add_blind(record, arena, reason_for(error, arena));
    return arena->failed ? -ENOMEM : 0;
}

int run_files_remove(int folder, const char *id)
{
    char name[NAME_SIZE];
    return unlinkat(folder, name_of(id, name), 0) < 0 && errno != ENOENT ? negative_errno() : 0;
}

static int compare_starts(const void *left, const void *right)
{
    const struct run_record *a = left, *b = right;
    if (a->started != b->started)
        return a->started < b->started ? -1 : 1;
    return strcmp(a->id, b->id);
}

static int list_folder(const char *path, DIR **files)
{
    AUTO_BUFFER struct buffer folder = {0};
    buffer_printf(&folder, "%s/" STORE_RUNS_NAME, path);
    return folder.failed ? -ENOMEM : file_list_directory(AT_FDCWD, buffer_text(&folder), files);
}

static int read_all(DIR *files, struct run_list *list)
{
    char id[NAME_SIZE];
    int folder = dirfd(files);
    if (folder < 0)
        return negative_errno();
    for (struct dirent *file; (file = readdir(files));) {
        if (!id_of(file->d_name, id))
            continue;
        struct run_record *record =
            arena_append(&list->arena, &list->records, &list->count, sizeof *record);
        int error = record ? run_files_read(folder, id, &list->arena, record) : -ENOMEM;
        if (error == -ENOENT)
            list->count--;
        else if (error < 0)
            return error;
    }
    if (list->count)
        qsort(list->records, list->count, sizeof *list->records, compare_starts);
    return 0;
}

int run_files_list(const char *path, struct run_list *list)
{
    AUTO_DIRECTORY DIR *files = NULL;
    int error = list_folder(path, &files);
    if (error == -ENOENT)
        return 0;
    if (error == 0)
        error = read_all(files, list);
    return error < 0 ? log_error(error, "cannot read the runs in %s", path) : 0;
}

static size_t count_records(DIR *files)
{
    char id[NAME_SIZE];
    size_t count = 0;
    for (struct dirent *file; (file = readdir(files));)
        count += id_of(file->d_name, id);
    rewinddir(files);
    return count;
}

/* Returns how many of the `excess` are left to remove. */
static size_t remove_oldest(int folder, const struct run_list *list, bool clean, size_t excess)
{
    for (size_t i = 0; i < list->count && excess; i++) {
        const struct run_record *record = &list->records[i];
        if ((run_record_is_whole(record) && !record->bug_count) == clean)
            excess -= run_files_remove(folder, record->id) == 0;
    }
    return excess;
}

void run_files_trim(const char *path, size_t limit)
{
    AUTO_DIRECTORY DIR *files = NULL;
    AUTO_RUN_LIST struct run_list list = {0};
    if (list_folder(path, &files) < 0 || count_records(files) <= limit ||
        read_all(files, &list) < 0 || list.count <= limit)
        return;
    size_t excess = list.count - (limit - limit / 10);
    /* The newest are what `--run last` and a merge job ask about, so they stay in any case. */
    list.count -= limit / 10;
    int folder = dirfd(files);
    if (folder >= 0)
        remove_oldest(folder, &list, false, remove_oldest(folder, &list, true, excess));
}

/* A damaged record has no origin, and one of a run that went on when it was copied has no end. */
static int completeness(const struct run_record *record)
{
    return (*record->origin != '\0') + (record->ended != 0);
}

int run_import_add(struct run_import *import, const char *path, const struct run_record *record)
{
    AUTO_CLOSE int folder = run_files_open(path);
    if (folder < 0)
        return folder;
    buffer_add(&import->unsynced, record->id, strlen(record->id) + 1);
    AUTO_ARENA struct arena arena = {0};
    struct run_record copy;
    bool is_known = run_files_read(folder, record->id, &arena, &copy) == 0 &&
                    completeness(&copy) >= completeness(record);
    if (is_known) {
        import->known++;
        return 0;
    }
    import->added++;
    copy = *record;
    copy.imported = clock_real();
    return run_files_add(folder, &copy);
}

static int sync_all(const char *path, const struct buffer *ids)
{
    AUTO_CLOSE int folder = run_files_open(path);
    if (folder < 0)
        return folder;
    char name[NAME_SIZE];
    int error = ids->failed ? -ENOMEM : 0;
    for (size_t at = 0; at < ids->size && error == 0; at += strlen(ids->data + at) + 1)
        error = sync_path(folder, name_of(ids->data + at, name));
    return error < 0 ? error : sync_folder_and_parents(folder);
}

int run_import_finish(struct run_import *import, const char *path)
{
    int error = import->added || import->known ? sync_all(path, &import->unsynced) : 0;
    buffer_deinit(&import->unsynced);
    run_files_trim(path, RUN_FILES_MAX);
    return error;
}
