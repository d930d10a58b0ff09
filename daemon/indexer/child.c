#include "daemon/indexer/child.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "lib/base/cleanup.h"

pid_t child_fork(void)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        signal(SIGTERM, SIG_DFL);
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(ESRCH);
    return child < 0 ? negative_errno() : child;
}

static void interrupt(int signal_number)
{
    (void)signal_number;
}

void deadline_set(unsigned seconds)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    /* The timer repeats, so a signal that came just before a call does not leave it blocked. */
    struct itimerval timer = {.it_value.tv_sec = seconds, .it_interval.tv_sec = seconds > 0};
    setitimer(ITIMER_REAL, &timer, NULL);
}

int child_wait(pid_t child, unsigned seconds, int *status)
{
    deadline_set(seconds);
    int error = waitpid(child, status, 0) < 0 ? negative_errno() : 0;
    deadline_set(0);
    if (error != -EINTR)
        return error;
    kill(child, SIGKILL);
    waitpid(child, status, 0);
    return -ETIME;
}
