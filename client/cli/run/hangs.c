#include "client/cli/run/hangs.h"

#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "client/cli/common/daemon_link.h"
#include "client/cli/stack/walk.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

enum {
    LOOKS_PER_LIMIT = 10,
    LOOK_MS_MAX = 2000,
    ANCESTORS_MAX = 4096,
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
    watch->last_look_ms = now_ms();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void hang_watch_deinit(struct hang_watch *watch)
{
    arena_deinit(&watch->last_look.arena);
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

/* symd's own processes are left out, so they are nobody's children and nobody's parents. */
static void list_processes(const struct hang_watch *watch, struct look *all)
{
    struct task_status command = {0}, status;
    task_status_read(watch->processes.command, &command);
    AUTO_DIRECTORY DIR *folder = NULL;
    file_list_directory(AT_FDCWD, "/proc", &folder);
    for (int pid; (pid = task_next_id(folder));) {
        if (is_helper(watch, pid) || !task_status_read(pid, &status) ||
            status.start_ms < command.start_ms || !task_is_alive(pid, &status) ||
            (pid != watch->processes.command &&
             (phrase_after(status.name, "symd-") || phrase_equals(status.name, "symd"))))
            continue;
        struct process *process =
            arena_append(&all->arena, &all->processes, &all->count, sizeof *process);
        if (process)
            *process = (struct process){.pid = pid, .status = status};
    }
}

static bool is_of_run(const struct look *all, const struct process *process)
{
    pid_t own = getpid();
    for (int i = 0; process && i < ANCESTORS_MAX; i++) {
        if (process->status.parent == own)
            return true;
        process = look_find(all, process->status.parent);
    }
    return false;
}

static struct look take_look(const struct hang_watch *watch, uint64_t now, uint64_t elapsed_ms)
{
    struct look all = {0}, look = {0};
    list_processes(watch, &all);
    for (size_t i = 0; i < all.count; i++) {
        if (!is_of_run(&all, &all.processes[i]))
            continue;
        struct process *process =
            arena_append(&look.arena, &look.processes, &look.count, sizeof *process);
        if (!process)
            break;
        *process = all.processes[i];
        process->activity = activity_read(process->pid);
        uint64_t age_ms = now > process->status.start_ms ? now - process->status.start_ms : 0;
        process->idle_ms = MIN(age_ms, elapsed_ms);
    }
    arena_deinit(&all.arena);
    return look;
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

static void report_due(struct hang_watch *watch, uint64_t now, uint64_t elapsed_ms)
{
    struct look look = take_look(watch, now, elapsed_ms);
    progress_judge(&look, &watch->last_look, elapsed_ms, watch->seconds * 1000);
    for (size_t i = 0; i < look.count; i++)
        if (look.processes[i].is_due)
            report_hang(watch, look.processes[i].pid);
    arena_deinit(&watch->last_look.arena);
    watch->last_look = look;
    watch->last_look_ms = now;
}

int hang_watch_look(struct hang_watch *watch)
{
    if (!watch->seconds)
        return -1;
    reap_orphans(watch);
    uint64_t period_ms = MIN(watch->seconds * 1000 / LOOKS_PER_LIMIT, LOOK_MS_MAX);
    uint64_t now = now_ms(), elapsed_ms = now - watch->last_look_ms;
    if (elapsed_ms < period_ms)
        return (int)(period_ms - elapsed_ms);
    /* A look that comes very late was suspended, most likely together with the whole job. */
    report_due(watch, now, MIN(elapsed_ms, 2 * period_ms));
    return (int)period_ms;
}
