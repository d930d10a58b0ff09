#include "lib/base/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "lib/base/cleanup.h"

/* One whose number is another's place goes by way of a higher one, so that neither closes the
 * other. `moved` gets that copy. */
static int plan_descriptor(posix_spawn_file_actions_t *actions, int fd, int place, int count,
                           int *moved)
{
    if (fd < 0)
        return -posix_spawn_file_actions_addopen(actions, place, "/dev/null", O_RDWR, 0);
    if (fd == STDERR_FILENO && place == STDERR_FILENO)
        return 0;
    if (fd < count && (fd = *moved = fcntl(fd, F_DUPFD_CLOEXEC, count)) < 0)
        return negative_errno();
    return -posix_spawn_file_actions_adddup2(actions, fd, place);
}

pid_t spawn_program(const char *const *arguments, const char *const *environment, const int *fds,
                    int count, short flags)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, flags);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int moved[count], error = 0;
    memset(moved, -1, sizeof moved);
    for (int i = 0; i < count && error == 0; i++)
        error = plan_descriptor(&actions, fds[i], i, count, &moved[i]);
    if (error == 0)
        error = -posix_spawn_file_actions_addclosefrom_np(&actions, count);
    pid_t pid = -1;
    if (error == 0)
        error = -posix_spawn(&pid, *arguments, &actions, &attributes, (char **)arguments,
                             (char **)environment);
    for (int i = 0; i < count; i++)
        cleanup_close(&moved[i]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error < 0 ? error : pid;
}
