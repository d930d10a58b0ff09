#include "client/cli/triage/pool.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "client/cli/common/progress_bar.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "proto/places.h"

enum {
    TICK_MICROSECONDS = 100 * 1000,
};

struct job {
    pid_t pid; /* and its process group; 0 in a free slot */
    size_t input;
    uint64_t started;
};

struct driver {
    const struct pool *pool;
    const struct environment *environment;
    sigset_t original_mask;
    struct job jobs[POOL_JOBS_MAX];
    size_t started, ended;
};

/* Returns whether any word had the mark. */
static bool put_in_path(char **command, const char *path)
{
    bool has_mark = false;
    for (char **word = command; *word; word++) {
        struct buffer text = {0};
        has_mark |= buffer_add_replaced(&text, span_of(*word), "@@", path);
        *word = (char *)buffer_text(&text);
    }
    return has_mark;
}

/* Nobody reads the output, so a sanitizer's report need not wait for its names. */
static _Noreturn void become_job(const struct driver *driver, size_t input)
{
    const struct pool *pool = driver->pool;
    const char *path = pool->inputs.paths[input];
    struct pool_result *result = &pool->results[input];
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &driver->original_mask, NULL);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC), file = open(path, O_RDONLY | O_CLOEXEC);
    if (null < 0 || file < 0 ||
        dup2(put_in_path(pool->command, path) ? null : file, STDIN_FILENO) < 0 ||
        dup2(null, STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0 ||
        setenv(ENV_INPUT, path, 1) < 0)
        result->input_error = negative_errno();
    else
        result->command_error = environment_execute(driver->environment, pool->command);
    _exit(EXIT_FAILURE);
}

static int start_job(struct driver *driver, struct job *job)
{
    pid_t pid = fork();
    if (pid == 0)
        become_job(driver, driver->started);
    if (pid < 0)
        return log_error(negative_errno(), "cannot start a job");
    setpgid(pid, pid);
    *job = (struct job){pid, driver->started++, clock_monotonic()};
    return 0;
}

/* The group goes first, while the job still holds its number, so that nothing is left running. */
static void end_job(struct driver *driver, struct job *job)
{
    kill(-job->pid, SIGKILL);
    kill(job->pid, SIGKILL);
    waitpid(job->pid, &driver->pool->results[job->input].wait_status, 0);
    job->pid = 0;
    driver->ended++;
}

/* Ends the job if it is over or overdue, and starts the next in its place. */
static int tend(struct driver *driver, struct job *job)
{
    const struct pool *pool = driver->pool;
    if (job->pid) {
        struct pool_result *result = &pool->results[job->input];
        siginfo_t state = {0};
        waitid(P_PID, (id_t)job->pid, &state, WEXITED | WNOHANG | WNOWAIT);
        result->has_hung =
            !state.si_pid && pool->timeout_seconds &&
            (clock_monotonic() - job->started) / MICROSECONDS_PER_SECOND >= pool->timeout_seconds;
        if (state.si_pid || result->has_hung)
            end_job(driver, job);
        if (result->command_error)
            return log_error(result->command_error, "cannot run %s", *pool->command);
    }
    return !job->pid && driver->started < pool->inputs.count ? start_job(driver, job) : 0;
}

int pool_execute(const struct environment *environment, void *context)
{
    static const int awaited_signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct driver driver = {.pool = context, .environment = environment};
    sigset_t awaited;
    sigemptyset(&awaited);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < COUNT_OF(awaited_signals); i++) {
        struct sigaction action;
        if (sigaction(awaited_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&awaited, awaited_signals[i]);
    }
    sigprocmask(SIG_BLOCK, &awaited, &driver.original_mask);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    struct progress_bar bar = {0};
    int error = 0, ending = 0;
    while (!ending) {
        for (size_t i = 0; i < driver.pool->jobs && error == 0; i++)
            error = tend(&driver, &driver.jobs[i]);
        if (error < 0 || driver.ended == driver.pool->inputs.count)
            break;
        progress_bar_draw(&bar, driver.ended, driver.pool->inputs.count, "");
        int number = sigtimedwait(&awaited, NULL, &(struct timespec){0, TICK_MICROSECONDS * 1000});
        ending = number > 0 && number != SIGCHLD ? number : 0;
    }
    for (size_t i = 0; i < driver.pool->jobs; i++)
        if (driver.jobs[i].pid)
            end_job(&driver, &driver.jobs[i]);
    progress_bar_erase(&bar);
    if (ending && raise(ending) == 0)
        sigprocmask(SIG_UNBLOCK, &awaited, NULL);
    _exit(error < 0 || ending ? EXIT_CANNOT_CHECK : EXIT_SUCCESS);
}
