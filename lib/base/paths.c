#include "lib/base/paths.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"

static bool insists_on_service;

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static const char *absolute(struct arena *arena, const char *path)
{
    AUTO_FREE char *directory = *path == '/' ? NULL : get_current_dir_name();
    return directory ? arena_printf(arena, "%s/%s", directory, path) : path;
}

/* symd's folder under an XDG base, or NULL if the user has no home. */
static const char *xdg_folder(struct arena *arena, const char *name, const char *under_home)
{
    const char *base = variable(name);
    if (base && *base == '/')
        return arena_printf(arena, "%s/symd", base);
    const char *home = variable("HOME");
    const struct passwd *account = home ? NULL : getpwuid(geteuid());
    if (account)
        home = account->pw_dir;
    return home ? arena_printf(arena, "%s/%s/symd", absolute(arena, home), under_home) : NULL;
}

static const char *of_this_uid(struct arena *arena, const char *parent)
{
    return arena_printf(arena, "%s/%u", parent, geteuid());
}

static void use_one_folder(struct paths *paths, const char *folder)
{
    paths->state = absolute(&paths->arena, folder);
    paths->socket = arena_printf(&paths->arena, "%s/" SOCKET_NAME, paths->state);
    paths->config = arena_printf(&paths->arena, "%s/" CONFIG_NAME, paths->state);
    paths->cache = arena_printf(&paths->arena, "%s/cache", paths->state);
    paths->spools[0] = arena_printf(&paths->arena, "%s/" SPOOL_NAME, paths->state);
}

static void use_service_folders(struct paths *paths)
{
    paths->is_service = true;
    paths->socket = SYSTEM_SOCKET;
    paths->config = SYSTEM_CONFIG;
    paths->state = of_this_uid(&paths->arena, SYSTEM_STATE_DIR);
    paths->cache = of_this_uid(&paths->arena, SYSTEM_CACHE_DIR);
    paths->spools[0] = of_this_uid(&paths->arena, SYSTEM_SPOOL_DIR);
    paths->spools[1] = NULL;
}

static void use_xdg_folders(struct paths *paths)
{
    struct arena *arena = &paths->arena;
    const char *runtime = variable("XDG_RUNTIME_DIR");
    paths->socket = arena_printf(arena, "%s/symd/" SOCKET_NAME,
                                 runtime ? runtime : of_this_uid(arena, "/run/user"));
    const char *config = xdg_folder(arena, "XDG_CONFIG_HOME", ".config");
    paths->config = config ? arena_printf(arena, "%s/" CONFIG_NAME, config) : "";
    paths->cache = xdg_folder(arena, "XDG_CACHE_HOME", ".cache");
    paths->state = xdg_folder(arena, "XDG_STATE_HOME", ".local/state");
    if (paths->state)
        paths->spools[0] = arena_printf(arena, "%s/" SPOOL_NAME, paths->state);
    if (access(SYSTEM_SPOOL_DIR, F_OK) == 0)
        paths->spools[1] = of_this_uid(arena, SYSTEM_SPOOL_DIR);
}

/* A user's socket counts only if it is alive, as it does for the shim. The service's counts also
 * while it is down, if it has served this uid. It makes a uid's folders at the first connection;
 * until then, the tools that need no daemon keep their indexes in the user's own cache.
 * Caught crashes go to the service's folders even on a machine that does not run it. */
static void prefer_service(struct paths *paths)
{
    const char *state = of_this_uid(&paths->arena, SYSTEM_STATE_DIR);
    bool has_caught = access(arena_printf(&paths->arena, "%s/" CAUGHT_MARK_NAME, state), F_OK) == 0;
    if ((!has_caught && access(SYSTEM_SOCKET, F_OK) < 0) || socket_is_listening(paths->socket))
        return;
    if (access(state, F_OK) < 0 && !socket_is_listening(SYSTEM_SOCKET))
        return;
    const char *own_cache = paths->cache;
    use_service_folders(paths);
    if (own_cache && access(paths->cache, W_OK) < 0)
        paths->cache = own_cache;
}

/* A client that is given only the socket of a running daemon's SYMD_DIR reads the reports there.
 * Its spool stays where the shim has it. */
static void follow_socket(struct paths *paths)
{
    const char *name = file_base_name(paths->socket);
    if (name == paths->socket || strcmp(name, SOCKET_NAME) != 0)
        return;
    const char *folder =
        arena_copy_text(&paths->arena, paths->socket, (size_t)(name - 1 - paths->socket));
    struct stat status;
    if (lstat(arena_printf(&paths->arena, "%s/" STORE_LOCK_NAME, folder), &status) < 0 ||
        status.st_uid != geteuid() || !socket_is_listening(paths->socket))
        return;
    const char *spool = paths->spools[0];
    use_one_folder(paths, folder);
    paths->spools[0] = spool;
}

int paths_init(struct paths *paths, enum paths_layout layout)
{
    *paths = (struct paths){0};
    bool is_service = layout == PATHS_SERVICE || (layout == PATHS_CLIENT && insists_on_service);
    if (is_service) {
        use_service_folders(paths);
    } else if (variable(ENV_DIR)) {
        use_one_folder(paths, variable(ENV_DIR));
    } else {
        use_xdg_folders(paths);
        if (layout == PATHS_CLIENT)
            prefer_service(paths);
    }
    if (!is_service && variable(ENV_SOCKET)) {
        paths->socket = absolute(&paths->arena, variable(ENV_SOCKET));
        if (layout == PATHS_CLIENT && !variable(ENV_DIR))
            follow_socket(paths);
    }

    int error = paths->arena.failed ? -ENOMEM : !paths->state || !paths->cache ? -ENOENT : 0;
    if (error == 0)
        return 0;
    paths_deinit(paths);
    return log_error(error, "cannot find a home folder (set " ENV_DIR " or HOME)");
}

void paths_deinit(struct paths *paths)
{
    arena_deinit(&paths->arena);
}

void paths_insist_on_service(void)
{
    insists_on_service = true;
}

bool paths_parse_uid(const char *name, uid_t *uid)
{
    char canonical[16];
    *uid = (uid_t)strtoul(name, NULL, 10);
    snprintf(canonical, sizeof canonical, "%u", *uid);
    return *uid != (uid_t)-1 && strcmp(canonical, name) == 0;
}
