#include "client/cli/run/child.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "daemon/base/cleanup.h"
#include "daemon/base/log.h"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

int child_init(struct child *child)
{
    *child = (struct child){0};
    /* Job control acts on the whole process group, and so on symctl itself. */
    sigset_t taken;
    sigfillset(&taken);
    sigdelset(&taken, SIGTSTP);
    sigdelset(&taken, SIGTTIN);
    sigdelset(&taken, SIGTTOU);
    sigprocmask(SIG_BLOCK, &taken, &child->original_mask);
    /* Were SIGCHLD ignored, there would be no status to wait for. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->original_child_action);
    child->signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    return child->signals < 0 ? log_error(negative_errno(), "cannot watch signals") : 0;
}

int child_start(struct child *child, char **command)
{
    pid_t parent = getpid();
    child->pid = fork();
    if (child->pid != 0)
        return child->pid < 0 ? log_error(negative_errno(), "cannot start %s", command[0]) : 0;
    /* SIGKILL cannot be passed on in any other way. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent)
        _exit(EXIT_CANNOT_RUN);
    sigaction(SIGCHLD, &child->original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &child->original_mask, NULL);
    execvp(command[0], command);
    int error = log_error(negative_errno(), "cannot run %s", command[0]);
    _exit(error == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* A terminal signals the whole group, so the child has had its own; only its hang-up goes to the
 * session's leader alone. A signal from symctl itself is SIGPIPE or the like. */
static bool is_for_child(const struct signalfd_siginfo *signal)
{
    if (signal->ssi_code == SI_KERNEL)
        return signal->ssi_signo == SIGALRM ||
               (signal->ssi_signo == SIGHUP && getsid(0) == getpid());
    return signal->ssi_signo != SIGCHLD && (pid_t)signal->ssi_pid != getpid();
}

void child_handle_signals(struct child *child)
{
    if (child->ended)
        return;
    struct signalfd_siginfo signal;
    while (read(child->signals, &signal, sizeof signal) == sizeof signal)
        if (is_for_child(&signal) && (pid_t)signal.ssi_pid != child->pid)
            kill(child->pid, (int)signal.ssi_signo);
    child->ended = waitpid(child->pid, &child->wait_status, WNOHANG) == child->pid;
    if (!child->ended)
        return;
    /* What ended the child may have been sent to the group, and must not end symctl early. */
    while (read(child->signals, &signal, sizeof signal) == sizeof signal)
        continue;
    cleanup_close(&child->signals);
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &ending, NULL);
}

int child_end_alike(const struct child *child)
{
    if (!WIFSIGNALED(child->wait_status))
        return WEXITSTATUS(child->wait_status);
    int number = WTERMSIG(child->wait_status);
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
