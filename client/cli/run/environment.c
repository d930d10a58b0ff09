#include "client/cli/run/environment.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/raw/confinement.h"
#include "lib/raw/launch.h"
#include "lib/raw/run_link.h"

#define PRELOAD_NAME "libsymd-preload.so"

static void set(struct environment *environment, const char *name, const char *value)
{
    struct arena *arena = &environment->arena;
    struct variable *variable =
        arena_append(arena, &environment->variables, &environment->count, sizeof *variable);
    if (variable)
        *variable = (struct variable){name, value ? arena_printf(arena, "%s", value) : NULL};
}

static int add_preload(struct environment *environment, const char *folder)
{
    AUTO_BUFFER struct buffer library = {0};
    int error = file_find_installed("lib/" PRELOAD_NAME, &library);
    if (error < 0)
        return log_error(error, "cannot find " PRELOAD_NAME " beside this program");
    /* LD_PRELOAD has no way to quote its separators. */
    bool needs_link = strpbrk(buffer_text(&library), ": ");
    const char *preload = environment->preload =
        needs_link ? arena_printf(&environment->arena, "%s/" PRELOAD_NAME, folder)
                   : arena_printf(&environment->arena, "%s", buffer_text(&library));
    if (needs_link && symlink(buffer_text(&library), preload) < 0)
        return log_error(negative_errno(), "cannot link to %s", buffer_text(&library));
    const char *users = getenv("LD_PRELOAD") ?: "";
    if (!launch_lists_preload(users, preload))
        set(environment, "LD_PRELOAD",
            arena_printf(&environment->arena, "%s%s%s", users, *users ? ":" : "", preload));
    return 0;
}

int environment_init(struct environment *environment, const struct sanitizer_options *options,
                     struct collection *collection)
{
    *environment = (struct environment){0};
    /* The paths are absolute, since the command may change its working directory. */
    struct paths own;
    int error = paths_init(&own, PATHS_USER);
    if (error < 0)
        return error;
    if (*(getenv(ENV_DIR) ?: ""))
        set(environment, ENV_DIR, own.state);
    paths_deinit(&own);

    struct stat status = {0};
    char stream[RUN_STREAM_NAME_SIZE];
    fstat(STDERR_FILENO, &status);
    run_link_name_stream(&status, stream);
    const char *folder = buffer_text(&collection->listener.folder);
    set(environment, ENV_RUN, collection->run_id);
    set(environment, ENV_SOCKET, collection->link.paths.socket);
    set(environment, ENV_RUN_FOLDER, folder);
    set(environment, ENV_RUN_KEY, collection->listener.key);
    set(environment, ENV_RUN_STDERR, stream);
    set(environment, ENV_FILTERS,
        arena_printf(&environment->arena, "%u", confinement_count_filters()));
    if (options->defer)
        set(environment, ENV_DEFER, options->defer);
    if (options->keep_libraries)
        set(environment, ENV_KEEP_LIBRARIES, "1");
    error = add_preload(environment, folder);
    return error == 0 && environment->arena.failed
               ? log_error(-ENOMEM, "cannot set the environment")
               : error;
}

void environment_deinit(struct environment *environment)
{
    arena_deinit(&environment->arena);
}

struct command_launch {
    struct launch launch; /* first, so that its callback can find the arguments */
    char **arguments;
};

static int execute(const struct launch *launch, char *const *variables)
{
    execvpe(launch->file, ((const struct command_launch *)launch)->arguments, variables);
    return negative_errno();
}

int environment_execute(const struct environment *environment, char **command)
{
    for (size_t i = 0; i < environment->count; i++) {
        const struct variable *variable = &environment->variables[i];
        if ((variable->value ? setenv(variable->name, variable->value, 1)
                             : unsetenv(variable->name)) < 0)
            return log_error(negative_errno(), "cannot set the environment");
    }
    confinement_start();
    run_link_open();
    struct command_launch start = {
        {AT_FDCWD, command[0], true, environ, environment->preload, execute}, command};
    return log_error(launch_start(&start.launch), "cannot run %s", command[0]);
}
