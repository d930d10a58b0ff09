/* A folder has these files. IMAGE is a random id in hex, for one exec of a sanitized program.
 *
 *     IMAGE                wire records about the program; locked while a process of it lives
 *     IMAGE-N.PID          a log, or a link to one
 *     IMAGE-N.PID.about    wire records about its process and modules
 *     IMAGE-N.PID.done     three u64, of which the second is how much of the log was submitted */
#include "client/cli/run/leftovers.h"

#include <limits.h>
#include <sys/file.h>

#include "client/cli/present/excerpt.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/log/split.h"
#include "lib/report/message.h"

enum {
    IMAGE_LENGTH = 2 * WIRE_ID_SIZE,
    FILE_SIZE_MAX = 1024 * 1024 * 1024,
    /* A record with a u64 size of the log: the modules that follow hold from there on. */
    RECORD_POSITION = 1000,
};

struct described_module {
    struct bytes record;
    uint64_t start, end;
};

struct description {
    struct bytes process, note;
    struct described_module *modules;
    size_t module_count;
    struct arena arena;
};

/* A module takes the place of those that it overlaps. */
static void add_module(struct description *description, struct bytes record, struct cursor fields)
{
    struct wire_module module;
    wire_get_module(&fields, &module);
    struct described_module fresh = {record, module.start, module.end}, *place = NULL;
    for (size_t i = 0; i < description->module_count; i++) {
        struct described_module *old = &description->modules[i];
        if (old->start < fresh.end && fresh.start < old->end)
            *old = (struct described_module){0};
        if (!old->record.size)
            place = old;
    }
    if (!place && description->module_count < WIRE_MODULES_MAX)
        place = arena_append(&description->arena, &description->modules, &description->module_count,
                             sizeof *place);
    if (place)
        *place = fresh;
}

/* `end` is where the report ends in the log. A library that was loaded after that may lie where one
 * of the report's lay. */
static int describe(struct report *report, struct bytes records, uint64_t end)
{
    struct description description = {0};
    struct cursor rest = cursor_over(records), fields;
    uint64_t position = 0;
    uint16_t type;
    for (const uint8_t *start = rest.at; wire_next_record(&rest, &type, &fields); start = rest.at) {
        struct bytes record = {start, (size_t)(rest.at - start)};
        if (type == RECORD_POSITION)
            position = cursor_u64(&fields);
        else if (type == WIRE_PROCESS)
            description.process = record;
        else if (type == WIRE_NOTE)
            description.note = record;
        else if (type == WIRE_MODULE && position < end)
            add_module(&description, record, fields);
    }
    report_from_records(report, description.process, NULL, 0);
    report_from_records(report, description.note, NULL, 0);
    for (size_t i = 0; i < description.module_count; i++)
        report_from_records(report, description.modules[i].record, NULL, 0);
    arena_deinit(&description.arena);
    return report_check(report);
}

static void load_beside(int folder, const char *log, int length, const char *suffix,
                        struct buffer *out)
{
    AUTO_BUFFER struct buffer name = {0};
    buffer_printf(&name, "%.*s%s", length, log, suffix);
    file_load(folder, buffer_text(&name), FILE_SIZE_MAX, out);
}

/* A damaged description costs the report its names, but not its text. */
static bool submit_report(struct daemon_link *link, struct bytes description, struct bytes text,
                          uint64_t end)
{
    AUTO_REPORT struct report report = report_empty();
    if (describe(&report, description, end) < 0)
        report_deinit(&report); /* which leaves it empty */
    report_set_log(&report, text);
    excerpt_note_line(&report);
    daemon_link_open_modules(&report, WIRE_DESCRIPTORS_MAX);
    return daemon_link_submit(link, &report) >= 0;
}

/* False if the log must stay. A link may lead nowhere, or to what an earlier process wrote. */
static bool submit_log(struct daemon_link *link, int folder, const char *name)
{
    AUTO_BUFFER struct buffer log = {0}, description = {0}, done = {0}, image = {0};
    buffer_add(&image, name, IMAGE_LENGTH);
    struct stat status, started;
    AUTO_CLOSE int fd = file_open_regular(folder, name, 0);
    if (fd < 0 || fstat(fd, &status) < 0 ||
        (fstatat(folder, buffer_text(&image), &started, 0) == 0 &&
         file_stamp_of(&status).modified_ns < file_stamp_of(&started).modified_ns))
        return true;
    if (file_read_all(fd, FILE_SIZE_MAX, &log) < 0)
        return false;
    load_beside(folder, name, IMAGE_LENGTH, "", &description);
    load_beside(folder, name, NAME_MAX, ".about", &description);
    load_beside(folder, name, NAME_MAX, ".done", &done);
    uint64_t progress[3] = {0};
    memcpy(progress, buffer_text(&done), done.size < sizeof progress ? done.size : sizeof progress);

    bool is_taken = true;
    struct cursor left = cursor_over(buffer_bytes(&log));
    for (cursor_bytes(&left, progress[1]); cursor_left(&left);) {
        struct bytes rest = {left.at, cursor_left(&left)};
        struct bytes text = cursor_bytes(&left, split_first_report(rest, false) ?: rest.size);
        if (split_has_report(text))
            is_taken &= submit_report(link, buffer_bytes(&description), text,
                                      log.size - cursor_left(&left));
    }
    return is_taken;
}

static bool is_log(const char *name)
{
    return strlen(name) > IMAGE_LENGTH && name[IMAGE_LENGTH] == '-' &&
           strchr(name, '.') == strrchr(name, '.');
}

static bool is_in_use(int folder, DIR *entries)
{
    for (struct dirent *entry; (entry = readdir(entries));) {
        AUTO_CLOSE int image = strlen(entry->d_name) == IMAGE_LENGTH
                                   ? file_open_regular(folder, entry->d_name, 0)
                                   : -1;
        if (image >= 0 && flock(image, LOCK_EX | LOCK_NB) < 0)
            return true;
    }
    rewinddir(entries);
    return false;
}

/* A run that is still at work holds the lock on its folder. */
static void submit_folder(struct daemon_link *link, int parent, const char *name)
{
    AUTO_DIRECTORY DIR *entries = NULL;
    if (*name == '.' || file_list_directory(parent, name, &entries) < 0)
        return;
    int folder = dirfd(entries);
    if (folder < 0 || faccessat(folder, "collector", F_OK, 0) < 0 ||
        flock(folder, LOCK_EX | LOCK_NB) < 0 || is_in_use(folder, entries))
        return;
    bool is_empty = true;
    for (struct dirent *entry; (entry = readdir(entries));) {
        if (is_log(entry->d_name) && submit_log(link, folder, entry->d_name))
            unlinkat(folder, entry->d_name, 0);
        else
            is_empty &= !is_log(entry->d_name);
    }
    if (is_empty)
        file_remove_directory(parent, name);
}

void leftovers_submit(struct daemon_link *link)
{
    struct paths own;
    if (paths_init(&own, PATHS_USER) < 0)
        return;
    AUTO_DIRECTORY DIR *entries = NULL;
    file_list_directory(AT_FDCWD, arena_printf(&own.arena, "%s/runs", own.state), &entries);
    for (struct dirent *entry; entries && (entry = readdir(entries));)
        submit_folder(link, dirfd(entries), entry->d_name);
    paths_deinit(&own);
}
