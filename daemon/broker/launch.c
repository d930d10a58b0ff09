#include "daemon/broker/launch.h"

#include "daemon/broker/broker.h"
#include "lib/base/account.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/service_folders.h"
#include "proto/brokered.h"

enum {
    RECEIPT_FD = BROKERED_CHANNEL_FD + 1
};

/* The broker's first descriptors are its listener and its loop's, so neither of these two has a
 * number that is moved to. */
static bool keep_only(int channel, int receipt)
{
    if (dup2(channel, BROKERED_CHANNEL_FD) < 0 || dup2(receipt, RECEIPT_FD) < 0)
        return false;
    closefrom(RECEIPT_FD + 1);
    close(RECEIPT_FD);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return null >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0;
}

/* SIGHUP and SIGTERM stay blocked until the server has handlers for them. */
static void reset_signals(void)
{
    signal(SIGINT, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGHUP);
    sigaddset(&held, SIGTERM);
    sigprocmask(SIG_SETMASK, &held, NULL);
}

static _Noreturn void become_server(struct broker *broker, uid_t uid, int channel, int receipt)
{
    if (!keep_only(channel, receipt) || setsid() < 0 || chdir("/") < 0) {
        log_error(negative_errno(), "cannot prepare the server for uid %u", uid);
    } else if (service_folders_make_for(uid, broker->settings.users) == 0 &&
               account_become(uid) == 0) {
        reset_signals();
        umask(077);
        unsetenv("NOTIFY_SOCKET");
        const char *program = buffer_text(&broker->server_program);
        execl(program, program, "--" BROKERED_OPTION, "--config=" BROKER_ACTIVE_CONFIG, NULL);
        log_error(negative_errno(), "cannot run %s as uid %u", program, uid);
    }
    _exit(EXIT_FAILURE);
}

pid_t launch_server(struct broker *broker, uid_t uid, int channel)
{
    int receipt[2];
    if (pipe2(receipt, O_CLOEXEC) < 0)
        return negative_errno();
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        become_server(broker, uid, channel, receipt[1]);
    pid = pid < 0 ? negative_errno() : pid;
    sigprocmask(SIG_SETMASK, &before, NULL);

    /* The child must have closed other users' connections while the broker still has them: see
     * disposal.h. It does that first, while it is root, which no user can stop. */
    close(receipt[1]);
    char nothing;
    TEMP_FAILURE_RETRY(read(receipt[0], &nothing, 1));
    close(receipt[0]);
    return pid;
}
