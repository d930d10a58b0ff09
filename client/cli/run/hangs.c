#include "client/cli/run/hangs.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "client/cli/common/daemon_link.h"
#include "client/cli/stack/walk.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

enum {
    /* A process that is old enough can lose its last child at any time. */
    OLD_PARENT_LOOK_MS = 500,
    LOOK_MS_MIN = 20,
    ANCESTORS_MAX = 4096,
};

/* Pids are used again. */
struct process_key {
    uint64_t pid, start_ms;
};

struct process {
    struct process_key key;
    struct task_status status;
    bool has_child;
};

struct processes {
    struct process *items; /* in the order of their pids, as /proc lists them */
    size_t count;
    struct arena arena;
};

static uint64_t now_ms(void)
{
    return clock_microseconds(CLOCK_BOOTTIME) / 1000;
}

void hang_watch_start(struct hang_watch *watch, const char *run_id, const char *socket)
{
    if (!watch->seconds)
        return;
    watch->run_id = run_id;
    watch->socket = arena_printf(&watch->arena, "%s", socket);
    watch->next_look_ms = now_ms() + watch->seconds * 1000;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void hang_watch_deinit(struct hang_watch *watch)
{
    table_deinit(&watch->reported);
    arena_deinit(&watch->arena);
}

static bool is_helper(const struct hang_watch *watch, pid_t pid)
{
    for (size_t i = 0; i < COUNT_OF(watch->processes.helpers); i++)
        if (watch->processes.helpers[i] == pid)
            return true;
    return false;
}

static void reap_orphans(const struct hang_watch *watch)
{
    for (;;) {
        siginfo_t ended = {0};
        waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT);
        if (!ended.si_pid || ended.si_pid == watch->processes.command ||
            is_helper(watch, ended.si_pid))
            return;
        waitpid(ended.si_pid, NULL, WNOHANG);
    }
}

/* A process whose first thread has ended looks like a zombie. */
static bool is_alive(int pid, const struct task_status *status)
{
    AUTO_CLOSE int threads = status->state == 'Z' ? task_open(pid, "task", O_PATH) : -1;
    struct stat folder;
    return status->state != 'Z' || (fstat(threads, &folder) == 0 && folder.st_nlink > 3);
}

/* symd's own processes are left out, so they are nobody's children and nobody's parents. */
static void list_processes(const struct hang_watch *watch, struct processes *all)
{
    struct task_status command = {0}, status;
    task_status_read(watch->processes.command, &command);
    AUTO_DIRECTORY DIR *folder = NULL;
    file_list_directory(AT_FDCWD, "/proc", &folder);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        if (!pid || is_helper(watch, pid) || !task_status_read(pid, &status) ||
            status.start_ms < command.start_ms || !is_alive(pid, &status) ||
            (pid != watch->processes.command &&
             (phrase_after(status.name, "symd-") || phrase_equals(status.name, "symd"))))
            continue;
        struct process *process =
            arena_append(&all->arena, &all->items, &all->count, sizeof *process);
        if (process)
            *process = (struct process){{(uint64_t)pid, status.start_ms}, status, false};
    }
}

static int compare_with_pid(const void *pid, const void *item)
{
    return *(const int *)pid - (int)((const struct process *)item)->key.pid;
}

static struct process *parent_of(const struct processes *all, const struct process *process)
{
    return bsearch(&process->status.parent, all->items, all->count, sizeof *process,
                   compare_with_pid);
}

static bool is_of_run(const struct processes *all, const struct process *process)
{
    pid_t own = getpid();
    for (int i = 0; process && i < ANCESTORS_MAX; i++, process = parent_of(all, process))
        if (process->status.parent == own)
            return true;
    return false;
}

static void report_hang(const struct hang_watch *watch, int pid)
{
    AUTO_REPORT struct report report = report_empty();
    AUTO_SNAPSHOT struct snapshot snapshot;
    if (snapshot_take(&snapshot, pid, &report) < 0)
        return;
    pid_t child = fork();
    if (child < 0)
        log_error(negative_errno(), "cannot report the hang of process %d", pid);
    if (child != 0)
        return;
    /* What kills the command and symctl, as a runner soon will, must not lose the report. */
    setsid();
    prctl(PR_SET_NAME, "symd-hang");
    struct daemon_link link = {.paths.socket = watch->socket, .lifeline = -1};
    if (walk_snapshot(&snapshot, watch->seconds, &report) == 0) {
        report.run = watch->run_id;
        daemon_link_submit(&link, &report);
    }
    _exit(EXIT_SUCCESS);
}

static void report_once(struct hang_watch *watch, const struct process *process)
{
    if (table_get(&watch->reported, &process->key, sizeof process->key))
        return;
    struct process_key *key = arena_allocate(&watch->arena, 1, sizeof *key);
    if (key &&
        table_put(&watch->reported, memcpy(key, &process->key, sizeof *key), sizeof *key, key) == 0)
        report_hang(watch, (int)key->pid);
}

/* Returns when to look next. A process that starts from now on is due no earlier than that. */
static uint64_t report_due(struct hang_watch *watch, uint64_t now)
{
    struct processes all = {0};
    list_processes(watch, &all);
    for (size_t i = 0; i < all.count; i++) {
        struct process *parent = parent_of(&all, &all.items[i]);
        if (parent)
            parent->has_child = true;
    }
    uint64_t next = now + watch->seconds * 1000;
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        uint64_t due = process->key.start_ms + watch->seconds * 1000;
        if (!is_of_run(&all, process))
            continue;
        if (due <= now && process->has_child)
            due = now + OLD_PARENT_LOOK_MS;
        if (due <= now)
            report_once(watch, process);
        else if (due < next)
            next = due;
    }
    arena_deinit(&all.arena);
    return next > now + LOOK_MS_MIN ? next : now + LOOK_MS_MIN;
}

int hang_watch_look(struct hang_watch *watch)
{
    if (!watch->seconds)
        return -1;
    reap_orphans(watch);
    if (now_ms() >= watch->next_look_ms)
        watch->next_look_ms = report_due(watch, now_ms());
    uint64_t now = now_ms(), left = watch->next_look_ms > now ? watch->next_look_ms - now : 0;
    return left < INT_MAX ? (int)left : INT_MAX;
}
