/* The functions of libc that start a program. libc calls none of them through another, so each is
 * wrapped. */
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/preload/common/next.h"
#include "lib/raw/launch.h"
#include "lib/raw/module.h"
#include "lib/raw/phrase.h"
#include "lib/raw/run_link.h"
#include "lib/raw/system_call.h"

static const char *own_name(void)
{
    struct loaded_module own;
    return module_find((uintptr_t)own_name, &own) ? own.link_map->l_name : "";
}

enum function {
    EXECVE,
    EXECVPE,
    EXECVEAT,
    FEXECVE,
    SPAWN,
    SPAWNP,
};

struct call {
    struct launch launch; /* first, so that its callback can find the call */
    enum function function;
    char *const *arguments;
    int flags;
    pid_t *pid;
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
        return (call->function == SPAWN ? NEXT(posix_spawn) : NEXT(posix_spawnp))(
            call->pid, launch->file, call->actions, call->attributes, call->arguments, environment);
    }
}

static int start(struct call call, int directory, const char *file, char *const *environment)
{
    call.launch =
        (struct launch){.directory = directory,
                        .file = file,
                        .searches_path = call.function == EXECVPE || call.function == SPAWNP,
                        .environment = environment,
                        .preload = own_name(),
                        .start = call_next};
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

EXPORTED int posix_spawn(pid_t *pid, const char *path,
                         const posix_spawn_file_actions_t *file_actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    struct call call = {.function = SPAWN, argv, 0, pid, file_actions, attrp};
    return start(call, AT_FDCWD, path, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file,
                          const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    struct call call = {.function = SPAWNP, argv, 0, pid, file_actions, attrp};
    return start(call, AT_FDCWD, file, envp);
}

/* system and popen pass on `environ`, which other threads may be reading. So their shell is told to
 * execute a second one, through env, with the additions. */
struct shell_call {
    struct launch launch; /* first, so that its callback can find the call */
    const char *command;
    struct phrase text; /* in a mapping */
};

static void add_quoted(struct phrase *text, const char *word)
{
    phrase_add(text, " '");
    for (; *word; word++)
        phrase_add(text, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    phrase_add(text, "'");
}

static int write_command(const struct launch *launch, char *const *environment)
{
    struct shell_call *call = (struct shell_call *)launch;
    while (environment && *environment && !phrase_equals(*environment, LAUNCH_MARK))
        environment++;
    if (!environment || !*environment)
        return -1;
    phrase_add(&call->text, "exec /usr/bin/env");
    for (; *environment; environment++)
        add_quoted(&call->text, *environment);
    phrase_add(&call->text, " /bin/sh -c");
    add_quoted(&call->text, call->command);
    phrase_add(&call->text, " sh");
    return call->text.cut ? -1 : 0;
}

enum {
    COMMAND_SIZE_MAX = 128 * 1024 /* the kernel's limit on one argument */
};

/* NULL if the command is to stay as it is. Otherwise COMMAND_SIZE_MAX bytes must be unmapped. */
static __attribute__((noinline)) char *rewrite(const char *command)
{
    char *memory = command && run_link_exists() && launch_needs_additions(environ, own_name())
                       ? system_map(COMMAND_SIZE_MAX)
                       : NULL;
    if (!memory)
        return NULL;
    struct shell_call call = {{AT_FDCWD, "/bin/sh", false, environ, own_name(), write_command},
                              command,
                              phrase_over(memory, COMMAND_SIZE_MAX)};
    if (launch_start(&call.launch) == 0)
        return memory;
    SYSTEM_CALL(munmap, memory, COMMAND_SIZE_MAX);
    return NULL;
}

EXPORTED int system(const char *command)
{
    char *rewritten = rewrite(command);
    if (!rewritten)
        return NEXT(system)(command);
    int status = NEXT(system)(rewritten);
    SYSTEM_CALL(munmap, rewritten, COMMAND_SIZE_MAX);
    return status;
}

EXPORTED FILE *popen(const char *command, const char *modes)
{
    char *rewritten = rewrite(command);
    if (!rewritten)
        return NEXT(popen)(command, modes);
    FILE *stream = NEXT(popen)(rewritten, modes);
    SYSTEM_CALL(munmap, rewritten, COMMAND_SIZE_MAX);
    return stream;
}
