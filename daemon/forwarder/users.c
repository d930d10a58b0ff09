#include "daemon/forwarder/users.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "daemon/forwarder/forward.h"
#include "daemon/forwarder/stop.h"
#include "lib/base/account.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"
#include "lib/base/service_folders.h"
#include "lib/base/table.h"

enum {
    RESTART_MICROSECONDS = 5 * MICROSECONDS_PER_SECOND,
    NAME_SIZE = 64,
};

struct user {
    uid_t uid;
    pid_t child; /* 0 if there is none */
    uint64_t next_start;
    bool has_folder;
};

struct users {
    struct sentry *sentry;
    bool follows;
    struct table by_uid;
    struct arena arena;
    bool has_failed;
};

static _Noreturn void forward_as(const struct users *users, uid_t uid, pid_t parent)
{
    static char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s: uid %u", program_invocation_short_name, uid);
    program_invocation_short_name = name;
    closefrom(STDERR_FILENO + 1);
    if (setsid() < 0 || chdir("/") < 0 || account_become(uid) < 0 ||
        prctl(PR_SET_DUMPABLE, 0UL) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        getppid() != parent)
        _exit(EXIT_FAILURE);
    paths_insist_on_service();
    _exit(forward_store(users->sentry, users->follows));
}

/* Before the service's first start there is no folder, and so no user. */
static int list_users(struct users *users)
{
    size_t position = 0;
    for (struct user *user; (user = table_next(&users->by_uid, &position));)
        user->has_folder = false;
    AUTO_ARENA struct arena arena = {0};
    uid_t *uids;
    size_t count;
    int error = service_folders_list(&arena, &uids, &count);
    for (size_t i = 0; i < count; i++) {
        struct span key = {(const char *)&uids[i], (const char *)&uids[i + 1]};
        struct user *user = table_ensure(&users->by_uid, &users->arena, key, sizeof *user, NULL);
        if (!user)
            return -ENOMEM;
        user->uid = uids[i];
        user->has_folder = true;
    }
    return error == -ENOENT ? 0 : error;
}

static void start(struct users *users, struct user *user)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        forward_as(users, user->uid, parent);
    user->next_start = clock_monotonic() + RESTART_MICROSECONDS;
    if (child > 0) {
        user->child = child;
        return;
    }
    log_error(negative_errno(), "cannot start a forwarder for uid %u", user->uid);
    users->has_failed = true;
}

/* Gives each user who has a folder a child, and no other. */
static int match_folders(struct users *users)
{
    int error = list_users(users);
    if (error < 0)
        return log_error(error, "cannot list the service's users in " SYSTEM_STATE_DIR);
    size_t position = 0;
    for (struct user *user; (user = table_next(&users->by_uid, &position));) {
        if (user->child && !user->has_folder)
            kill(user->child, SIGTERM);
        else if (!user->child && user->has_folder && clock_monotonic() >= user->next_start)
            start(users, user);
    }
    return 0;
}

/* A child that its user has stopped is killed, so that nothing waits for it. */
static void reap(struct users *users, struct user *user)
{
    int status;
    if (waitpid(user->child, &status, WNOHANG | WUNTRACED) <= 0)
        return;
    if (WIFSTOPPED(status)) {
        kill(user->child, SIGKILL);
        return;
    }
    if (WIFSIGNALED(status))
        log_message("the forwarder for uid %u died of signal %d", user->uid, WTERMSIG(status));
    users->has_failed |= status != 0;
    user->child = 0;
}

/* Returns how many children are left. */
static size_t tend_children(struct users *users, bool is_ending)
{
    size_t position = 0, count = 0;
    for (struct user *user; (user = table_next(&users->by_uid, &position));) {
        if (user->child && is_ending)
            kill(user->child, SIGTERM);
        if (user->child)
            reap(users, user);
        count += user->child != 0;
    }
    return count;
}

int forward_all_users(struct sentry *sentry, bool follows)
{
    if (geteuid() != 0)
        return log_failure(EXIT_FAILURE, "only root can give --all-users");
    signal(SIGCHLD, SIG_DFL);
    struct users users = {.sentry = sentry, .follows = follows};
    int error = match_folders(&users);
    while (error == 0 && follows && !stop_asked_at()) {
        stop_pause(UINT64_MAX);
        tend_children(&users, false);
        error = match_folders(&users);
    }
    while (tend_children(&users, error < 0 || stop_asked_at()))
        usleep(MICROSECONDS_PER_SECOND / 20);
    table_deinit(&users.by_uid);
    arena_deinit(&users.arena);
    return error < 0 || (users.has_failed && !follows) ? EXIT_FAILURE : EXIT_SUCCESS;
}
