#include "client/preload/common/helper.h"

#include <sched.h>

#include "client/shim/libc_direct.h"
#include "lib/raw/system_call.h"

enum {
    STACK_SIZE = 16 * 1024
};

struct start {
    const char *const *arguments, *const *environment;
    int input;
};

/* It must not keep the program's pipes open. */
static int execute(void *argument)
{
    const struct start *start = argument;
    SYSTEM_CALL(setsid);
    SYSTEM_CALL(dup3, start->input, STDIN_FILENO, 0);
    int nowhere = system_open(AT_FDCWD, "/dev/null", O_WRONLY);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (SYSTEM_CALL(dup3, nowhere, fd, 0) < 0)
            system_close(fd);
    return (int)SYSTEM_CALL(execve, *start->arguments, start->arguments, start->environment);
}

int helper_start(const char *const *arguments, const char *const *environment, int input)
{
    _Alignas(16) char stack[STACK_SIZE];
    return __clone(execute, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_UNTRACED,
                   &(struct start){arguments, environment, input});
}
