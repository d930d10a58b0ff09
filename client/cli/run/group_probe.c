#include "client/cli/run/group_probe.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

enum {
    ANSWER_WAIT_MS = 2000
};

static _Noreturn void answer_questions(int channel)
{
    /* What is sent to every process called symctl must not look as if it was sent to the group. */
    prctl(PR_SET_NAME, "symd-probe");
    dup2(channel, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (int number; recv(STDIN_FILENO, &number, sizeof number, 0) == sizeof number;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        bool received = sigtimedwait(&one, NULL, &(struct timespec){0}) == number;
        send(STDIN_FILENO, &received, sizeof received, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

int group_probe_start(struct group_probe *probe)
{
    int ends[2];
    *probe = (struct group_probe){.channel = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return log_error(negative_errno(), "cannot watch signals");
    probe->channel = ends[0];
    AUTO_CLOSE int other = ends[1];
    if ((probe->pid = fork()) == 0)
        answer_questions(other);
    return probe->pid < 0 ? log_error(negative_errno(), "cannot watch signals") : 0;
}

void group_probe_stop(struct group_probe *probe)
{
    cleanup_close(&probe->channel);
    if (probe->pid > 0 && kill(probe->pid, SIGKILL) == 0)
        waitpid(probe->pid, NULL, 0);
    probe->pid = 0;
}

bool group_probe_received(struct group_probe *probe, int number)
{
    bool received = false;
    struct pollfd answer = {.fd = probe->channel, .events = POLLIN};
    if (probe->channel < 0)
        return false;
    /* A probe that is stopped, or killed, is given up. Every signal is then passed on. */
    if (send(answer.fd, &number, sizeof number, MSG_NOSIGNAL) < 0 ||
        poll(&answer, 1, ANSWER_WAIT_MS) <= 0 ||
        recv(answer.fd, &received, sizeof received, 0) <= 0)
        group_probe_stop(probe);
    return received;
}
