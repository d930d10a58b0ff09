/* The functions of libc that start a program. libc calls none of them through another, so each is
 * wrapped. */
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/single_threaded.h>

#include "client/preload/common/next.h"
#include "lib/raw/launch.h"
#include "lib/raw/module.h"
#include "lib/raw/run_link.h"
#include "lib/raw/system_call.h"

static const char *own_name(void)
{
    struct loaded_module own;
    return module_find((uintptr_t)own_name, &own) ? own.link_map->l_name : "";
}

typedef int spawner(int *child, const char *file, const posix_spawn_file_actions_t *actions,
                    const posix_spawnattr_t *attributes, char *const *arguments,
                    char *const *environment);

enum function {
    EXECVE,
    EXECVPE,
    EXECVEAT,
    FEXECVE,
    SPAWN,
};

struct call {
    struct launch launch; /* first, so that its callback can find the call */
    enum function function;
    char *const *arguments;
    int flags;
    spawner *spawn;
    int *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int call_next(const struct launch *launch, char *const *environment)
{
    const struct call *call = (const struct call *)launch;
    switch (call->function) {
    case EXECVE:
        return NEXT(execve)(launch->file, call->arguments, environment);
    case EXECVPE:
        return NEXT(execvpe)(launch->file, call->arguments, environment);
    case EXECVEAT:
        return NEXT(execveat)(launch->directory, launch->file, call->arguments, environment,
                              call->flags);
    case FEXECVE:
        return NEXT(fexecve)(launch->directory, call->arguments, environment);
    default:
        return call->spawn(call->child, launch->file, call->actions, call->attributes,
                           call->arguments, environment);
    }
}

static int start(struct call call, int directory, const char *file, char *const *environment)
{
    call.launch = (struct launch){
        directory,   file,       call.launch.searches_path || call.function == EXECVPE,
        environment, own_name(), call_next};
    return launch_start(&call.launch);
}

static int execute(enum function function, const char *file, char *const *arguments,
                   char *const *environment)
{
    return start((struct call){.function = function, .arguments = arguments}, AT_FDCWD, file,
                 environment);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    return execute(EXECVE, path, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    return execute(EXECVE, path, argv, environ);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return execute(EXECVPE, file, argv, envp);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return execute(EXECVPE, file, argv, environ);
}

EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    return start((struct call){.function = EXECVEAT, .arguments = argv, .flags = flags}, fd, path,
                 envp);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    return start((struct call){.function = FEXECVE, .arguments = argv}, fd, "", envp);
}

/* The arguments end with NULL, which execle has the environment after. */
static int execute_list(enum function function, const char *file, const char *first, va_list rest,
                        bool has_environment)
{
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *next = first; next; next = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return execute(function, file, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define WRAP_LIST(name, file, function, has_environment)                                           \
    EXPORTED int name(const char *(file), const char *arg, ...)                                    \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, arg);                                                                       \
        int result = execute_list(function, file, arg, rest, has_environment);                     \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

WRAP_LIST(execl, path, EXECVE, false)
WRAP_LIST(execle, path, EXECVE, true)
WRAP_LIST(execlp, file, EXECVPE, false)

/* A program gets the version of a function that it was linked with, so each version that glibc has
 * is wrapped apart. versions.map declares them. */
#define WRAP_SPAWN(wrapper, name, version, is_old, searches)                                       \
    EXPORTED spawner wrapper;                                                                      \
    __asm__(".symver " #wrapper ", " name version);                                                \
    int wrapper(int *child, const char *file, const posix_spawn_file_actions_t *actions,           \
                const posix_spawnattr_t *attributes, char *const *argv, char *const *envp)         \
    {                                                                                              \
        struct call call = {{.searches_path = (searches)},                                         \
                            SPAWN,                                                                 \
                            argv,                                                                  \
                            0,                                                                     \
                            (spawner *)next_definition(name, is_old),                              \
                            child,                                                                 \
                            actions,                                                               \
                            attributes};                                                           \
        return call.spawn ? start(call, AT_FDCWD, file, envp) : ENOSYS;                            \
    }

#if NATIVE_X86_64
/* The old ones give a file of no known format to the shell. */
WRAP_SPAWN(wrap_old_spawn, "posix_spawn", "@GLIBC_2.2.5", true, false)
WRAP_SPAWN(wrap_old_spawnp, "posix_spawnp", "@GLIBC_2.2.5", true, true)
WRAP_SPAWN(wrap_spawn, "posix_spawn", "@@GLIBC_2.15", false, false)
WRAP_SPAWN(wrap_spawnp, "posix_spawnp", "@@GLIBC_2.15", false, true)
#else
WRAP_SPAWN(wrap_spawn, "posix_spawn", "@@GLIBC_2.17", false, false)
WRAP_SPAWN(wrap_spawnp, "posix_spawnp", "@@GLIBC_2.17", false, true)
#endif
/* These are no default versions, so a program that probes an older glibc does not find them. */
WRAP_SPAWN(wrap_pidfd_spawn, "pidfd_spawn", "@GLIBC_2.39", false, false)
WRAP_SPAWN(wrap_pidfd_spawnp, "pidfd_spawnp", "@GLIBC_2.39", false, true)

/* system and popen pass on `environ`. It is replaced for the length of the call, which no other
 * thread must see. */
struct shell_call {
    struct launch launch; /* first, so that its callback can find the call */
    const char *command, *modes;
    FILE *stream;
};

static int call_shell(const struct launch *launch, char *const *environment)
{
    struct shell_call *call = (struct shell_call *)launch;
    char **own = environ;
    bool replaces = environment != own && __libc_single_threaded;
    if (environment != own && !replaces)
        run_link_tell_blind(RUN_BLIND_ENVIRONMENT, launch->file, -1);
    if (replaces)
        environ = (char **)environment;
    int status = 0;
    if (call->modes)
        call->stream = NEXT(popen)(call->command, call->modes);
    else
        status = NEXT(system)(call->command);
    if (replaces)
        environ = own;
    return status;
}

static bool changes_nothing(void)
{
    return !launch_needs_additions(environ, own_name());
}

static __attribute__((noinline)) int start_shell(const char *command, const char *modes,
                                                 FILE **stream)
{
    struct shell_call call = {
        {AT_FDCWD, "/bin/sh", false, environ, own_name(), call_shell}, command, modes, NULL};
    int status = launch_start(&call.launch);
    if (stream)
        *stream = call.stream;
    return status;
}

EXPORTED int system(const char *command)
{
    return changes_nothing() ? NEXT(system)(command) : start_shell(command, NULL, NULL);
}

EXPORTED FILE *popen(const char *command, const char *modes)
{
    if (changes_nothing())
        return NEXT(popen)(command, modes);
    FILE *stream;
    start_shell(command, modes, &stream);
    return stream;
}
