/* symctl import */
#include <fnmatch.h>
#include <inttypes.h>

#include "client/cli/common/command.h"
#include "client/cli/common/daemon_link.h"
#include "client/cli/stored/resolver.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/config/settings.h"
#include "lib/finish/text.h"
#include "lib/input/input.h"
#include "lib/store/catalog_files.h"
#include "lib/store/run_files.h"
#include "lib/store/store.h"
#include "lib/store/sync.h"

enum {
    /* Reports are read without the store's lock, and published when there are so many. */
    TURN_REPORTS = 128,
    TURN_BYTES = 16 * 1024 * 1024,
    READ_SIZE = 256 * 1024,
    /* A file that starts with so many bad lines is no export. */
    BAD_START_LINES = 20,
};

struct import {
    char **paths;
    struct store store;
    struct resolver resolver;
    bool keeps_bare;
    uint64_t per_bug;
    struct store_item items[TURN_REPORTS];
    int item_outcomes[TURN_REPORTS];
    size_t count, bytes;
    uint64_t outcomes[STORE_COUNTED + 1], skipped, resolved;
    /* Also those that were known, since the user may remove the source next. */
    struct sync_group unsynced;
    struct run_import runs;
    bool is_incomplete;
    int error; /* of the store; it ends the import */
};

static const char help[] =
    "Take in the reports and the runs of other stores, or of exports. Each counts once, however "
    "often "
    "it comes. Frames without names are looked up, as `symctl resolve` does.\vPATH is a " ENV_DIR
    ", a folder of those, JSON Lines from `symctl export` "
    "(plain, gzip or zstd), or - for standard input. A damaged report is named and skipped, "
    "and the exit status is then 1.\n\nExamples:\n"
    "  symctl import shard-*\n"
    "  ssh builder symctl export --with-runs | symctl import -";

static int publish_items(struct store *store, void *context)
{
    struct import *import = context;
    for (size_t i = 0; i < import->count; i++) {
        struct store_item *item = &import->items[i];
        item->may_be_old = true;
        bool is_known = !item->is_placed && store_has_whole(store, item->entry.fields[CATALOG_ID]);
        int outcome = is_known ? STORE_KNOWN : store_publish(store, item, import->per_bug);
        if (outcome < 0)
            return outcome;
        import->item_outcomes[i] = outcome;
    }
    return 0;
}

static void take_turn(struct import *import)
{
    if (import->count && !import->error)
        import->error = store_write(&import->store, publish_items, import);
    for (size_t i = 0; i < import->count; i++) {
        import->outcomes[import->item_outcomes[i]]++;
        if (import->item_outcomes[i] != STORE_COUNTED)
            sync_group_add(&import->unsynced, import->items[i].entry.fields[CATALOG_ID]);
    }
    while (import->count)
        store_item_deinit(&import->items[--import->count]);
    import->bytes = 0;
}

/* The next source may have better copies of this one's reports. */
static void end_source(struct import *import)
{
    take_turn(import);
    import->is_incomplete |= resolver_flush(&import->resolver) < 0;
}

static void count_known(struct import *import, const char *id)
{
    import->outcomes[STORE_KNOWN]++;
    sync_group_add(&import->unsynced, id);
}

/* Takes the item after the last, from which `report` was parsed. It is resolved before it is
 * stored, so no follower of the store meets it without the names. */
static void take_report(struct import *import, struct report *report)
{
    struct store_item *item = &import->items[import->count];
    int is_known = resolver_offer(&import->resolver, report, item);
    if (is_known) {
        import->is_incomplete |= is_known < 0;
        count_known(import, item->entry.fields[CATALOG_ID]);
        store_item_deinit(item);
        return;
    }
    import->resolved += resolver_improve(&import->resolver, report, item);
    import->bytes += item->text.size + item->json.size;
    if (++import->count == TURN_REPORTS || import->bytes > TURN_BYTES)
        take_turn(import);
}

static int take_report_line(struct import *import, struct span line, const char *name,
                            size_t number)
{
    struct store_item *item = &import->items[import->count];
    AUTO_REPORT struct report report = report_empty();
    buffer_add_span(&item->json, line);
    buffer_add_char(&item->json, '\n');
    if (store_item_parse(item, &report) == 0)
        report_to_text(&report, &item->text);
    report.arena.failed |= item->json.failed || item->text.failed;
    int error = report_check(&report);
    if (error < 0) {
        log_message("%s:%zu: %s", name, number, report.error);
        store_item_deinit(item);
        import->skipped++;
    } else {
        take_report(import, &report);
    }
    return error;
}

static void take_run(struct import *import, const struct run_record *record)
{
    if (!import->error)
        import->error = run_import_add(&import->runs, import->store.path, record);
}

struct lines {
    const char *name;
    size_t number, good, bad;
};

/* -ENOMSG if the line is no run's record. */
static int take_run_line(struct import *import, const struct lines *lines, struct span line)
{
    AUTO_ARENA struct arena arena = {0};
    struct run_record record;
    int error = run_record_parse(line, &arena, &record);
    if (error == 0)
        take_run(import, &record);
    if (error == 0 || error == -ENOMSG)
        return error;
    log_message("%s:%zu: the record of a run is %s", lines->name, lines->number,
                error == -EPROTONOSUPPORT ? "of a later release of symd" : "damaged");
    import->skipped++;
    return error;
}

static int take_line(struct import *import, struct lines *lines, struct span line)
{
    lines->number++;
    span_skip(&line, BYTE_ORDER_MARK);
    if (span_is_empty(line = span_trim(line)))
        return 0;
    int error = take_run_line(import, lines, line);
    if (error == -ENOMSG)
        error = take_report_line(import, line, lines->name, lines->number);
    ++*(error < 0 ? &lines->bad : &lines->good);
    if (lines->good || lines->bad < BAD_START_LINES)
        return import->error;
    return log_failure(-EINVAL,
                       "%s is not JSON Lines in UTF-8, as `symctl export` writes by default",
                       lines->name);
}

static int import_lines(struct import *import, struct input *input)
{
    AUTO_BUFFER struct buffer held = {0};
    struct lines lines = {.name = input->name};
    ssize_t got = 1;
    int error = 0;
    while (got > 0 && error == 0) {
        if (held.size > REPORT_JSON_INPUT_MAX || !buffer_reserve(&held, READ_SIZE))
            return log_error(held.failed ? -ENOMEM : -EFBIG, "%s:%zu", lines.name,
                             lines.number + 1);
        if ((got = input->read(input, held.data + held.size, READ_SIZE, INPUT_NO_TIMEOUT)) < 0)
            return (int)got;
        const char *last = memrchr(held.data + held.size, '\n', (size_t)got);
        held.size += (size_t)got;
        size_t whole = got == 0 ? held.size : last ? (size_t)(last + 1 - held.data) : 0;
        struct span rest = span_between(held.data, held.data + whole), line;
        while (error == 0 && span_take_line(&rest, &line))
            error = take_line(import, &lines, line);
        if (whole)
            memmove(held.data, held.data + whole, held.size -= whole);
    }
    return error;
}

static int import_file(struct import *import, const char *path)
{
    const char *name;
    AUTO_CLOSE int fd = file_open_argument(path, &name);
    struct file_input file = input_from_file(name, fd);
    AUTO_INPUT struct input *input = &file.input;
    int error = fd < 0 ? fd : input_unpack(&input);
    if (error == 0)
        error = import_lines(import, input);
    end_source(import);
    return error;
}

static void take_folder(struct import *import, const struct store *source, const char *id)
{
    struct store_item *item = &import->items[import->count];
    AUTO_REPORT struct report report = report_empty();
    AUTO_BUFFER struct buffer why = {0};
    int error = store_examine(source, id, item, &report, &why);
    if (error == 0) {
        take_report(import, &report);
        return;
    }
    store_item_deinit(item);
    if (store_has_whole(&import->store, id)) {
        count_known(import, id);
    } else if (error != STORE_REMOVED) {
        log_message("%s", buffer_text(&why));
        import->skipped++;
    }
}

static int import_reports(struct import *import, const struct store *source)
{
    AUTO_DIRECTORY DIR *folders = NULL;
    int error = file_list_directory(source->reports, ".", &folders);
    if (error < 0)
        return log_error(error, "cannot list the reports in %s", source->path);
    for (struct dirent *folder; !import->error && (folder = readdir(folders));) {
        const char *id = folder->d_name;
        if (*id == '.')
            continue;
        if (!catalog_is_id(id)) {
            log_message("%s/" STORE_REPORTS_NAME "/%s is no report", source->path, id);
            import->skipped++;
        } else {
            take_folder(import, source, id);
        }
    }
    end_source(import);
    return 0;
}

struct merging {
    const struct store *source;
    int64_t added; /* or the source's error */
};

static int merge_catalogs(struct store *store, void *context)
{
    struct merging *merging = context;
    merging->added = catalog_files_import(store, merging->source);
    return 0;
}

static int import_unstored(struct import *import, const struct store *source)
{
    struct merging merging = {.source = source};
    if (!import->error)
        import->error = store_write(&import->store, merge_catalogs, &merging);
    if (merging.added < 0)
        return (int)merging.added;
    import->outcomes[STORE_COUNTED] += (uint64_t)merging.added;
    return 0;
}

/* Those have no names yet, and their modules are on the machine that they come from. */
static int check_nothing_waits(const char *path)
{
    AUTO_BUFFER struct buffer spool = {0};
    buffer_printf(&spool, "%s/spool", path);
    size_t waiting = daemon_link_count_waiting(
        &(struct paths){.state = path, .socket = "", .spools = {buffer_text(&spool)}});
    if (waiting)
        log_message("%zu reports in %s are left out, since they wait in its spool or its journal: "
                    "run `symctl list --wait` with that " ENV_DIR " first",
                    waiting, path);
    return waiting ? -EAGAIN : 0;
}

static int import_runs(struct import *import, const char *path)
{
    AUTO_RUN_LIST struct run_list list = {0};
    int error = run_files_list(path, &list);
    for (size_t i = 0; error == 0 && i < list.count; i++)
        take_run(import, &list.records[i]);
    return error;
}

static int import_store(struct import *import, const char *path)
{
    import->is_incomplete |= import_runs(import, path) < 0;
    struct store source;
    int error = store_init(&source, path, false);
    if (error == 0 && source.directory >= 0)
        error = import_reports(import, &source) ?: import_unstored(import, &source);
    store_deinit(&source);
    return check_nothing_waits(path) ?: error;
}

/* CI systems leave empty folders out of an artifact, so a store may have only some of these. */
static bool is_store(int directory, const char *path)
{
    static const char *const names[] = {
        STORE_REPORTS_NAME, STORE_LOCK_NAME, "journal", "spool", "cache", STORE_RUNS_NAME};
    AUTO_CLOSE int folder = openat(directory, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; folder >= 0 && i < COUNT_OF(names); i++)
        if (faccessat(folder, names[i], F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            return true;
    return false;
}

static bool is_export(const char *path)
{
    struct stat status;
    return fnmatch("*.jsonl?(.gz|.zst)", path, FNM_EXTMATCH) == 0 && lstat(path, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static int import_stores_in(struct import *import, const char *path, DIR *entries)
{
    size_t sources = 0, others = 0;
    for (struct dirent *entry; (entry = readdir(entries));) {
        if (*entry->d_name == '.')
            continue;
        AUTO_BUFFER struct buffer inner = {0};
        buffer_printf(&inner, "%s/%s", path, entry->d_name);
        const char *source = buffer_text(&inner);
        if (is_store(dirfd(entries), entry->d_name)) {
            import->is_incomplete |= import_store(import, source) < 0;
            sources++;
        } else if (is_export(source)) {
            import->is_incomplete |= import_file(import, source) < 0;
            sources++;
        } else {
            log_message("%s is left out, since it is not a " ENV_DIR " or a .jsonl file", source);
            others++;
        }
    }
    return sources || !others ? 0 : -ENOENT;
}

static bool has_lock(const char *path, const char *folder)
{
    AUTO_BUFFER struct buffer lock = {0};
    buffer_printf(&lock, "%s/%s/" STORE_LOCK_NAME, path, folder);
    return access(buffer_text(&lock), F_OK) == 0;
}

/* A folder of stores can have a "cache" or a "journal" of its own. */
static bool holds_stores(const char *path)
{
    AUTO_DIRECTORY DIR *entries = has_lock(path, ".") ? NULL : opendir(path);
    for (struct dirent *entry; entries && (entry = readdir(entries));)
        if (*entry->d_name != '.' && has_lock(path, entry->d_name))
            return true;
    return false;
}

static int import_path(struct import *import, const char *path)
{
    if (is_store(AT_FDCWD, path) && !holds_stores(path))
        return import_store(import, path);
    AUTO_DIRECTORY DIR *entries = opendir(path);
    return entries ? import_stores_in(import, path, entries) : import_file(import, path);
}

static int import_all(struct import *import, const struct paths *paths)
{
    struct settings settings;
    int error = settings_load(&settings, paths->config, SETTINGS_OPTIONAL, NULL)
                    ?: store_init(&import->store, paths->state, true);
    if (error < 0)
        return error;
    import->per_bug = settings.retention.per_bug;
    error = resolver_init(&import->resolver, &import->store, !import->keeps_bare);
    for (char **path = import->paths; error == 0 && *path && !import->error; path++)
        import->is_incomplete |= import_path(import, *path) < 0;
    if (resolver_finish(&import->resolver) < 0 || error < 0)
        import->is_incomplete = true;
    error = sync_group_finish(&import->unsynced, import->store.directory);
    if (!import->error)
        import->error = error;
    error = run_import_finish(&import->runs, paths->state);
    if (!import->error)
        import->error = error;
    if (import->error)
        return log_error(import->error, "cannot store the reports in %s", paths->state);
    printf("Reports: %" PRIu64 " stored, %" PRIu64 " counted, %" PRIu64 " known already, %" PRIu64
           " skipped\n",
           import->outcomes[STORE_WRITTEN], import->outcomes[STORE_COUNTED],
           import->outcomes[STORE_KNOWN], import->skipped);
    uint64_t resolved = import->resolved + import->resolver.batch.replaced;
    if (resolved)
        printf("Names:   %" PRIu64 " resolved\n", resolved);
    if (import->runs.added || import->runs.known)
        printf("Runs:    %zu stored, %zu known already\n", import->runs.added, import->runs.known);
    return import->is_incomplete || import->skipped ? -EBADMSG : 0;
}

int command_import(int argc, char **argv)
{
    struct import import = {.store = STORE_CLOSED};
    struct paths paths;
    const struct option_row rows[] = {{"no-resolve", 0, NULL,
                                       "look nothing up, and store the reports as they are",
                                       .given = &import.keeps_bare},
                                      {0}};
    struct command_line line = {
        "PATH...", help, rows, .rest = &import.paths,
        .missing = "name a store's folder, a file from `symctl export`, or - for standard input"};
    command_line_parse(&line, argc, argv);
    if (paths_init(&paths, PATHS_CLIENT) < 0)
        return EXIT_FAILURE;
    int error = import_all(&import, &paths);
    store_deinit(&import.store);
    paths_deinit(&paths);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
