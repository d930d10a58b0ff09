#include "client/cli/triage/inputs.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

static const char *join(struct inputs *inputs, const char *folder, const char *name)
{
    return arena_printf(&inputs->arena, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name);
}

static bool is_of_afl(struct inputs *inputs, const char *folder)
{
    return access(join(inputs, folder, "crashes"), F_OK) == 0 &&
           access(join(inputs, folder, "queue"), F_OK) == 0;
}

static int add_file(struct inputs *inputs, const char *path)
{
    if (inputs->count == INPUTS_MAX)
        return log_failure(-E2BIG, "there are more than %d inputs", INPUTS_MAX);
    arena_append_text(&inputs->arena, &inputs->paths, &inputs->count, path);
    return 0;
}

/* Adds the folder's files. Its subfolders go to `subfolders` unless that is NULL. */
static int add_folder(struct inputs *inputs, const char *folder, struct inputs *subfolders)
{
    AUTO_DIRECTORY DIR *entries = opendir(folder);
    if (!entries)
        return log_error(negative_errno(), "cannot list %s", folder);
    int error = 0;
    for (struct dirent *entry; error == 0 && (entry = readdir(entries));) {
        struct stat status;
        if (*entry->d_name == '.' || strcmp(entry->d_name, "README.txt") == 0)
            continue;
        const char *path = join(inputs, folder, entry->d_name);
        if (stat(path, &status) < 0)
            log_error(negative_errno(), "%s is left out", path);
        else if (S_ISREG(status.st_mode))
            error = add_file(inputs, path);
        else if (S_ISDIR(status.st_mode) && subfolders)
            error = add_file(subfolders, path);
    }
    return error;
}

static int add_findings(struct inputs *inputs, const char *instance)
{
    const char *hangs = join(inputs, instance, "hangs");
    return add_folder(inputs, join(inputs, instance, "crashes"), NULL)
               ?: access(hangs, F_OK) == 0 ? add_folder(inputs, hangs, NULL)
                                           : 0;
}

/* AFL++ gives each instance a folder in its output, which is `default` if there is only one. */
static int add_files_or_instances(struct inputs *inputs, const char *folder)
{
    struct inputs subfolders = {0};
    int error = add_folder(inputs, folder, &subfolders);
    size_t left_out = 0;
    for (size_t i = 0; i < subfolders.count && error == 0; i++) {
        if (is_of_afl(inputs, subfolders.paths[i]))
            error = add_findings(inputs, subfolders.paths[i]);
        else
            left_out++;
    }
    if (left_out)
        log_message("folders in %s are left out: %zu", folder, left_out);
    inputs->arena.failed |= subfolders.arena.failed;
    arena_deinit(&subfolders.arena);
    return error;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

int inputs_find(struct inputs *inputs, const char *folder)
{
    AUTO_FREE char *real = realpath(folder, NULL);
    if (!real)
        return log_error(negative_errno(), "cannot list %s", folder);
    int error = (is_of_afl(inputs, real) ? add_findings : add_files_or_instances)(inputs, real);
    if (inputs->count)
        qsort(inputs->paths, inputs->count, sizeof *inputs->paths, compare_paths);
    return error == 0 && inputs->arena.failed ? log_error(-ENOMEM, "cannot list %s", folder)
                                              : error;
}
