#include "client/cli/run/child.h"

#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
    GRACE_MS = 2000,
};

int child_init(struct child *child)
{
    *child = (struct child){.probe.channel = -1};
    /* Job control acts on the whole process group, and so on symctl itself. */
    sigset_t taken;
    sigfillset(&taken);
    sigdelset(&taken, SIGTSTP);
    sigdelset(&taken, SIGTTIN);
    sigdelset(&taken, SIGTTOU);
    sigprocmask(SIG_BLOCK, &taken, &child->original_mask);
    /* Were SIGCHLD ignored, there would be no status to wait for. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->original_child_action);
    child->signals = signalfd(-1, &taken, SFD_CLOEXEC);
    return child->signals < 0 ? log_error(negative_errno(), "cannot watch signals")
                              : group_probe_start(&child->probe);
}

void child_deinit(struct child *child)
{
    group_probe_stop(&child->probe);
    cleanup_close(&child->signals);
}

int child_start(struct child *child, int (*execute)(void *context), void *context)
{
    pid_t parent = getpid();
    child->pid = fork();
    if (child->pid != 0)
        return child->pid < 0 ? log_error(negative_errno(), "cannot start the command") : 0;
    /* SIGKILL cannot be passed on in any other way. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent)
        _exit(EXIT_CANNOT_RUN);
    sigaction(SIGCHLD, &child->original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &child->original_mask, NULL);
    _exit(execute(context) == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static bool tells_to_end(int number)
{
    struct sigaction action;
    return (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
           sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
}

/* The kernel merges two standard signals that come close together, and may have done so for the
 * probe but not for symctl. So any repeat that is pending is taken here, as part of the first. */
static bool was_sent_to_group(struct child *child, int number)
{
    if (!group_probe_received(&child->probe, number))
        return false;
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    while (number < SIGRTMIN && sigtimedwait(&one, NULL, &(struct timespec){0}) == number)
        group_probe_received(&child->probe, number);
    return true;
}

/* A signal to the group has reached the child already, unless that has left the group. A terminal's
 * signals are only for the group that it has in the foreground. */
static bool is_for_child(struct child *child, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    pid_t sender = (pid_t)signal->ssi_pid;
    if (number == SIGCHLD)
        return false;
    if (was_sent_to_group(child, number))
        return getpgid(child->pid) != getpgrp() && signal->ssi_code != SI_KERNEL &&
               sender != child->pid;
    return sender != getpid() && sender != child->pid;
}

void child_supervise(struct child *child, struct hang_watch *hangs)
{
    struct signalfd_siginfo signal;
    while (waitpid(child->pid, &child->wait_status, WNOHANG) == 0) {
        if (poll(&(struct pollfd){.fd = child->signals, .events = POLLIN}, 1,
                 hang_watch_look(hangs)) <= 0 ||
            read(child->signals, &signal, sizeof signal) != sizeof signal)
            continue;
        child->was_told_to_end |= tells_to_end((int)signal.ssi_signo);
        if (is_for_child(child, &signal))
            kill(child->pid, (int)signal.ssi_signo);
    }
    /* What ended the child may have been sent to the group, and must not end symctl early. */
    while (poll(&(struct pollfd){.fd = child->signals, .events = POLLIN}, 1, 0) > 0 &&
           read(child->signals, &signal, sizeof signal) == sizeof signal)
        child->was_told_to_end |= tells_to_end((int)signal.ssi_signo);
}

int child_wait_for_helper(struct child *child, pid_t helper)
{
    int status = 0, ending = 0;
    while (waitpid(helper, &status, WNOHANG) == 0) {
        struct signalfd_siginfo signal;
        int ready = poll(&(struct pollfd){.fd = child->signals, .events = POLLIN}, 1,
                         child->was_told_to_end || ending ? GRACE_MS : -1);
        if (ready > 0 && read(child->signals, &signal, sizeof signal) == sizeof signal &&
            tells_to_end((int)signal.ssi_signo))
            ending = (int)signal.ssi_signo;
        if (ready == 0 &&
            (ending || poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 0))
            return W_EXITCODE(0, ending ?: SIGTERM);
    }
    if (WIFSIGNALED(status))
        log_message("the collector of the reports died: %s", strsignal(WTERMSIG(status)));
    return ending ? W_EXITCODE(0, ending) : WIFEXITED(status) ? status : -ECHILD;
}

uint8_t child_shell_status(int wait_status)
{
    return (uint8_t)(WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status)
                                              : WEXITSTATUS(wait_status));
}

int child_end_alike(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    /* A core of symctl would replace the child's. */
    prctl(PR_SET_DUMPABLE, 0);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return EXIT_SIGNAL_BASE + number;
}
