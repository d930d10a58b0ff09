#include "client/cli/run/survivors.h"

#include <limits.h>
#include <stdio.h>

#include "client/cli/run/blind.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/raw/phrase.h"
#include "lib/snapshot/task_status.h"
#include "proto/places.h"

enum {
    TEXT_SIZE_MAX = 64 * 1024 * 1024,
    /* In less time than this, the pids cannot have gone all the way round. */
    SHORT_RUN_MS = 500,
};

static const char *const runtime_libraries[] = {"/libasan.so", "/libubsan.so",  "/liblsan.so",
                                                "/libtsan.so", "/libhwasan.so", "/libclang_rt."};

static bool has_text(const struct buffer *whole, const char *text, size_t size)
{
    return whole->size && memmem(whole->data, whole->size, text, size);
}

/* An empty folder takes a process out of the run. */
static bool has_run_in_environment(int thread, const char *run_id)
{
    static const char opted_out[] = ENV_RUN_FOLDER "=";
    AUTO_BUFFER struct buffer variables = {0}, wanted = {0};
    file_load(thread, "environ", TEXT_SIZE_MAX, &variables);
    buffer_printf(&wanted, ENV_RUN "=%s", run_id);
    return has_text(&variables, buffer_text(&wanted), wanted.size) &&
           !has_text(&variables, opted_out, sizeof opted_out);
}

static bool is_sanitized_file(int folder, const char *path)
{
    AUTO_CLOSE int file = file_open_regular(folder, path, 0);
    return file >= 0 && blind_has_sanitizer(file);
}

/* Of a process that is not dumpable, as after a change of user, only the status and the arguments
 * can be read. It is taken to be the run's if somebody has the mailbox. */
static bool is_hidden_survivor(const struct survivor_search *search, int thread,
                               const struct task_status *status)
{
    if (!search->is_mailbox_held)
        return false;
    AUTO_BUFFER struct buffer arguments = {0};
    file_load(thread, "cmdline", TEXT_SIZE_MAX, &arguments);
    return task_has_shadow_memory(status) || is_sanitized_file(AT_FDCWD, buffer_text(&arguments));
}

static bool is_survivor(const struct survivor_search *search, int thread,
                        const struct task_status *status)
{
    AUTO_BUFFER struct buffer maps = {0};
    if (file_load(thread, "maps", TEXT_SIZE_MAX, &maps) == -EACCES)
        return is_hidden_survivor(search, thread, status);
    const char *folder = file_base_name(search->folder);
    if (!has_text(&maps, folder, strlen(folder)) && !has_run_in_environment(thread, search->run_id))
        return false;
    for (size_t i = 0; i < COUNT_OF(runtime_libraries); i++)
        if (has_text(&maps, runtime_libraries[i], strlen(runtime_libraries[i])))
            return true;
    return is_sanitized_file(thread, "exe");
}

/* Most runs are short and leave nothing behind. They need not read the status of each process on
 * the machine, since theirs have higher pids than the collector. */
static int highest_older_pid(const struct survivor_search *search, uint64_t start_ms)
{
    AUTO_BUFFER struct buffer load = {0};
    if (search->is_mailbox_held ||
        clock_microseconds(CLOCK_BOOTTIME) / 1000 - start_ms > SHORT_RUN_MS ||
        file_load(AT_FDCWD, "/proc/loadavg", TEXT_SIZE_MAX, &load) < 0)
        return 0;
    const char *latest_pid = strrchr(buffer_text(&load), ' ');
    return latest_pid && strtol(latest_pid, NULL, 10) >= getpid() ? getpid() : 0;
}

/* symctl holds the names of the sanitizers' runtimes, and so looks like one. */
static bool is_own_program(const struct task_status *status)
{
    return phrase_equals(status->name, "symctl") || phrase_after(status->name, "symd-");
}

int survivor_find(const struct survivor_search *search, int after, struct buffer *program)
{
    struct task_status own = {0}, status;
    task_status_read(getpid(), &own);
    if (!after)
        after = highest_older_pid(search, own.start_ms);
    AUTO_DIRECTORY DIR *folder = NULL;
    file_list_directory(AT_FDCWD, "/proc", &folder);
    for (int pid; (pid = task_next_id(folder));) {
        if (pid <= after || !task_status_read(pid, &status) || status.start_ms < own.start_ms ||
            is_own_program(&status))
            continue;
        AUTO_CLOSE int thread = task_open(task_find_live_thread(pid), "", O_PATH);
        if (thread < 0 || !is_survivor(search, thread, &status))
            continue;
        char path[PATH_MAX] = "";
        bool has_path = readlinkat(thread, "exe", path, sizeof path - 1) > 0;
        buffer_add_text(program, has_path ? path : status.name);
        return pid;
    }
    return 0;
}

bool survivor_is_alive(int pid)
{
    struct task_status status;
    return task_status_read(pid, &status) && task_is_alive(pid, &status);
}
