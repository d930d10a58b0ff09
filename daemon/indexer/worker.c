#include "daemon/indexer/worker.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/indexer/child.h"
#include "daemon/indexer/worker_loop.h"
#include "lib/base/cleanup.h"
#include "lib/base/socket.h"
#include "lib/sandbox/sandbox.h"

static volatile sig_atomic_t worker_pid;
static int worker_channel = -1;
static bool worker_was_asked;

int indexer_fail(struct indexer_problem *problem, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return error;
}

int worker_start(const struct indexer_settings *settings)
{
    if (worker_pid)
        return 0;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();
    AUTO_CLOSE int ours = pair[0], theirs = pair[1];
    pid_t pid = child_fork();
    if (pid == 0) {
        if (sandbox_enter(theirs, settings->memory_limit) < 0)
            _exit(WORKER_EXIT_NO_SANDBOX);
        worker_loop(&settings->build, theirs);
        _exit(EXIT_SUCCESS);
    }
    if (pid < 0)
        return pid;
    worker_pid = pid;
    worker_channel = take_fd(&ours);
    return 0;
}

int worker_stop(void)
{
    int status = 0;
    if (worker_pid) {
        kill(worker_pid, SIGKILL);
        waitpid(worker_pid, &status, 0);
    }
    worker_pid = 0;
    worker_was_asked = false;
    cleanup_close(&worker_channel);
    return status;
}

static int explain_error(const struct indexer_settings *settings, int error,
                         struct indexer_problem *problem)
{
    if (error == -ENOMEM)
        return indexer_fail(problem, error,
                            "the indexer ran out of memory (its limit is %" PRIu64 " MiB)",
                            settings->memory_limit >> 20);
    return indexer_fail(problem, error, "the indexer failed: %s", strerror(-error));
}

static int explain_end(const struct indexer_settings *settings, int status,
                       struct indexer_problem *problem)
{
    if (WIFSIGNALED(status))
        return indexer_fail(problem, -EIO, "the indexer died of signal %d (%s)", WTERMSIG(status),
                            strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == WORKER_EXIT_NO_SANDBOX)
        return indexer_fail(problem, -EPERM,
                            "the indexer runs only under a seccomp filter, and cannot set one");
    if (WEXITSTATUS(status) == WORKER_EXIT_NO_MEMORY)
        return explain_error(settings, -ENOMEM, problem);
    return indexer_fail(problem, -EIO, "the indexer exited with status %d", WEXITSTATUS(status));
}

static bool is_readable(int fd, unsigned seconds)
{
    struct timespec limit = {.tv_sec = seconds};
    return ppoll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, &limit, NULL) != 0;
}

static int ask(const struct indexer_settings *settings, const struct indexer_request *request,
               const int fds[WORKER_FD_COUNT], struct indexer_problem *problem)
{
    int error = worker_start(settings);
    if (error < 0)
        return indexer_fail(problem, -EAGAIN, "the indexer cannot be run: %s", strerror(-error));
    worker_was_asked = true;
    struct worker_reply reply;
    error = socket_send(worker_channel, request, sizeof *request, fds, WORKER_FD_COUNT, 0);
    if (error == 0 && !is_readable(worker_channel, settings->seconds_limit)) {
        worker_stop();
        return indexer_fail(problem, -ETIME, "the indexer took longer than its limit of %u s",
                            settings->seconds_limit);
    }
    if (error < 0 || socket_receive(worker_channel, &reply, sizeof reply, NULL, 0, 0) < 0)
        return explain_end(settings, worker_stop(), problem);
    if (reply.is_spent)
        worker_stop();
    return reply.error < 0 && reply.error != -ERANGE ? explain_error(settings, reply.error, problem)
                                                     : reply.error;
}

int worker_build(const struct indexer_settings *settings, const struct indexer_request *request,
                 int module_fd, int output_fd, struct indexer_problem *problem)
{
    const int fds[WORKER_FD_COUNT] = {
        [WORKER_MODULE_FD] = module_fd, [WORKER_OUTPUT_FD] = output_fd};
    bool is_fresh = !worker_was_asked;
    int error = ask(settings, request, fds, problem);
    if (error == 0 || error == -ERANGE)
        return error;
    worker_stop();
    /* What earlier modules left in the worker must not count against this one. */
    if (is_fresh || error == -ETIME || ftruncate(output_fd, 0) < 0 ||
        lseek(output_fd, 0, SEEK_SET) < 0)
        return error;
    return ask(settings, request, fds, problem);
}
