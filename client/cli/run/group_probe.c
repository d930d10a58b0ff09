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
    prctl(PR_SET_NAME, "symd-witness");
    dup2(channel, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (int number; recv(STDIN_FILENO, &number, sizeof number, 0) == sizeof number;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        bool has_had = sigtimedwait(&one, NULL, &(struct timespec){0}) == number;
        send(STDIN_FILENO, &has_had, sizeof has_had, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

int witness_start(struct witness *witness)
{
    int ends[2];
    *witness = (struct witness){.channel = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return log_error(negative_errno(), "cannot watch signals");
    witness->channel = ends[0];
    AUTO_CLOSE int other = ends[1];
    if ((witness->pid = fork()) == 0)
        answer_questions(other);
    return witness->pid < 0 ? log_error(negative_errno(), "cannot watch signals") : 0;
}

void witness_stop(struct witness *witness)
{
    cleanup_close(&witness->channel);
    if (witness->pid > 0 && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
    witness->pid = 0;
}

bool witness_has_had(struct witness *witness, int number)
{
    bool has_had = false;
    struct pollfd answer = {.fd = witness->channel, .events = POLLIN};
    if (witness->channel < 0)
        return false;
    /* A witness that is stopped, or killed, is given up. Every signal is then passed on. */
    if (send(answer.fd, &number, sizeof number, MSG_NOSIGNAL) < 0 ||
        poll(&answer, 1, ANSWER_WAIT_MS) <= 0 || recv(answer.fd, &has_had, sizeof has_had, 0) <= 0)
        witness_stop(witness);
    return has_had;
}
