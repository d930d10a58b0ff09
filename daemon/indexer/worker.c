#include "daemon/indexer/worker.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

#include "daemon/base/cleanup.h"
#include "daemon/indexer/child.h"
#include "daemon/indexer/sandbox.h"

/* The worker exits with 0, INDEXER_EXIT_NO_MEMORY, EXIT_NO_SANDBOX, or an errno added to
 * EXIT_ERRNO. */
enum {
    EXIT_NO_SANDBOX = 99,
    EXIT_ERRNO = 100,
};

int indexer_fail(struct indexer_problem *problem, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return error;
}

static _Noreturn void work(const struct indexer_request *request, int output_fd)
{
    if (sandbox_enter(request->build.module_fd, output_fd, request->memory_limit) < 0)
        _exit(EXIT_NO_SANDBOX);
    int error = indexer_build(&request->build, output_fd);
    _exit(error < 0 ? EXIT_ERRNO - error : 0);
}

static int explain_status(const struct indexer_request *request, int status,
                          struct indexer_problem *problem)
{
    if (WIFSIGNALED(status))
        return indexer_fail(problem, -EIO, "the indexer died of signal %d (%s)", WTERMSIG(status),
                            strsignal(WTERMSIG(status)));
    int code = WEXITSTATUS(status);
    int error = code == INDEXER_EXIT_NO_MEMORY ? -ENOMEM : EXIT_ERRNO - code;
    if (code == EXIT_NO_SANDBOX)
        return indexer_fail(problem, -EPERM,
                            "the indexer runs only under a seccomp filter, and cannot set one");
    if (error >= 0)
        return indexer_fail(problem, -EIO, "the indexer exited with status %d", code);
    if (error == -ENOMEM)
        return indexer_fail(problem, error,
                            "the indexer ran out of memory (its limit is %" PRIu64 " MiB)",
                            request->memory_limit >> 20);
    return indexer_fail(problem, error, "the indexer failed: %s", strerror(-error));
}

int worker_run(const struct indexer_request *request, int output_fd,
               struct indexer_problem *problem)
{
    pid_t worker = child_fork();
    if (worker == 0)
        work(request, output_fd);
    int status = 0;
    int error = worker < 0 ? worker : child_wait(worker, request->seconds_limit, &status);
    if (error == -ETIME)
        return indexer_fail(problem, error, "the indexer took longer than its limit of %u s",
                            request->seconds_limit);
    if (error < 0)
        return indexer_fail(problem, error, "the indexer cannot be run: %s", strerror(-error));
    return status ? explain_status(request, status, problem) : 0;
}
