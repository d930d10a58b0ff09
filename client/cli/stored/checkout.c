#include "client/cli/stored/checkout.h"

#include <limits.h>
#include <sys/stat.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/report/origin.h"

/* Build systems download other people's code into these folders of a checkout. */
static const char *const dependency_folders[] = {"/_deps/", "/vcpkg_installed/", "/.conan2/", NULL};

struct file {
    const char *path;
    const char *real; /* NULL unless it is a regular file */
    off_t size;
};

void checkout_add_clean_path(struct buffer *out, const char *path)
{
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length == 2 && memcmp(path, "..", 2) == 0) {
            const char *slash = out->size ? memrchr(out->data, '/', out->size) : NULL;
            out->size = slash ? (size_t)(slash - out->data) : 0;
        } else if (length != 1 || *path != '.') {
            buffer_add_char(out, '/');
            buffer_add(out, path, length);
        }
        path += length;
    }
}

const char *checkout_below(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

/* The file at `path` from `folder`. The file system is asked once for each. */
static const struct file *find_file(struct checkout *checkout, const char *folder, const char *path)
{
    static const struct file none = {.path = ""};
    AUTO_BUFFER struct buffer clean = {0};
    checkout_add_clean_path(&clean, *path == '/' ? "" : folder);
    checkout_add_clean_path(&clean, path);
    if (!clean.size || clean.size >= PATH_MAX)
        return &none;
    const char *key = NULL;
    struct file *file =
        table_ensure(&checkout->files, &checkout->arena, buffer_span(&clean), sizeof *file, &key);
    if (!key)
        return file ?: &none;
    file->path = key;
    struct stat status;
    char real[PATH_MAX];
    if (stat(key, &status) == 0 && S_ISREG(status.st_mode) && realpath(key, real)) {
        file->real = arena_copy_string(&checkout->arena, real);
        file->size = status.st_size;
    }
    return file;
}

static const char *keep_clean(struct checkout *checkout, const char *path)
{
    AUTO_BUFFER struct buffer clean = {0};
    checkout_add_clean_path(&clean, path);
    return arena_copy_buffer(&checkout->arena, &clean);
}

static const char *find_work_tree(struct checkout *checkout, const char *folder)
{
    for (const char *end = folder + strlen(folder); end && end > folder;
         end = memrchr(folder, '/', (size_t)(end - folder))) {
        int length = (int)(end - folder);
        if (access(arena_printf(&checkout->arena, "%.*s/.git", length, folder), F_OK) == 0)
            return arena_copy_text(&checkout->arena, folder, (size_t)length);
    }
    return folder;
}

int checkout_init(struct checkout *checkout, const char *root)
{
    *checkout = (struct checkout){.directory = ""};
    AUTO_FREE char *real = root ? realpath(root, NULL) : NULL;
    if (root && !real && *root != '/')
        return log_error(negative_errno(), "cannot find the source root %s", root);
    if (root && !real) {
        checkout->built_in = keep_clean(checkout, root);
        checkout->is_built_in_given = true;
    }
    if (!real)
        real = realpath(".", NULL);
    /* A current folder that has been removed holds no file, and neither does this one. */
    checkout->root = keep_clean(checkout, real ? real : "/dev/null");
    if (!root)
        checkout->root = find_work_tree(checkout, checkout->root);
    return 0;
}

void checkout_deinit(struct checkout *checkout)
{
    table_deinit(&checkout->files);
    arena_deinit(&checkout->arena);
}

static bool exists(struct checkout *checkout, const char *relative)
{
    return relative && find_file(checkout, checkout->root, relative)->real;
}

static const char *relative_of(struct checkout *checkout, const struct file *file)
{
    const char *relative = NULL;
    if (checkout->built_in)
        relative = checkout_below(checkout->built_in, file->path);
    /* A folder that was only guessed counts for no file that the checkout lacks. */
    if (checkout->is_built_in_given || exists(checkout, relative))
        return relative;
    relative = checkout_below(checkout->root, file->path);
    /* A build in a linked folder records the link, which the root no longer has. */
    if (!relative && file->real)
        relative = checkout_below(checkout->root, file->real);
    return relative;
}

/* A relative path, as -ffile-prefix-map and UBSan leave it, is tried from where the program ran,
 * and then from the root. */
const char *checkout_relative(struct checkout *checkout, const char *file)
{
    const char *relative = relative_of(checkout, find_file(checkout, checkout->directory, file));
    if (*file == '/' || exists(checkout, relative))
        return relative;
    const char *from_root =
        checkout_below(checkout->root, find_file(checkout, checkout->root, file)->path);
    return exists(checkout, from_root) ? from_root : NULL;
}

const char *checkout_readable(struct checkout *checkout, const char *file)
{
    const char *relative = checkout_relative(checkout, file);
    const char *real = relative ? find_file(checkout, checkout->root, relative)->real : NULL;
    const char *inside = real ? checkout_below(checkout->root, real) : NULL;
    return inside && *checkout->root && !strstr(inside - 1, "/.") ? real : NULL;
}

/* `relative` is the end of a longer path, so a slash precedes it. */
static bool is_dependency(const char *relative)
{
    return text_has_any(relative - 1, dependency_folders);
}

bool checkout_holds(struct checkout *checkout, const char *path)
{
    const struct file *file = find_file(checkout, "", path);
    const char *relative = checkout_below(checkout->root, file->path);
    return !checkout->is_built_in_given && *path == '/' && file->real && relative &&
           !is_dependency(relative);
}

static bool is_own(const struct stack_walk *walk)
{
    return walk->origin == ORIGIN_OWN && !walk->is_logging && walk->place.source &&
           walk->place.source->file;
}

/* The folder that was the checkout, if the end of this file's path names a file in ours. A file
 * that is still there must have the same size, or it only shares a name with ours. */
static const char *guess_folder(struct checkout *checkout, const char *path)
{
    const struct file *file = find_file(checkout, checkout->directory, path);
    for (const char *slash = strchr(file->path, '/'); slash; slash = strchr(slash + 1, '/')) {
        const struct file *ours = find_file(checkout, checkout->root, slash + 1);
        if (ours->real && (!file->real || file->size == ours->size))
            return arena_copy_text(&checkout->arena, file->path, (size_t)(slash - file->path));
    }
    return NULL;
}

/* A dependency's file can share its name with one of ours, and so suggest a wrong folder. The
 * right one holds the program, or else the outermost caller, which is a test or `main`. */
static const char *find_built_in(struct checkout *checkout, const struct report *report)
{
    const struct report_place *top = &report->top;
    if (!top->stack)
        return top->source && top->source->file ? guess_folder(checkout, top->source->file) : NULL;
    const char *outermost = NULL, *of_program = NULL, *previous = "";
    for (struct stack_walk walk = stack_walk_start(report, top->stack); stack_walk_next(&walk);) {
        if (!is_own(&walk) || strcmp(walk.place.source->file, previous) == 0)
            continue;
        previous = walk.place.source->file;
        if (checkout_holds(checkout, previous))
            return NULL;
        const char *folder = guess_folder(checkout, previous);
        if (folder && *folder && checkout_below(folder, report->process.program))
            of_program = folder;
        outermost = folder ? folder : outermost;
    }
    return of_program ? of_program : outermost;
}

static bool find_in_stack(struct checkout *checkout, const struct report *report,
                          const struct report_stack *stack, bool must_exist,
                          struct report_place *place)
{
    for (struct stack_walk walk = stack_walk_start(report, stack); stack_walk_next(&walk);) {
        const char *relative =
            is_own(&walk) ? checkout_relative(checkout, walk.place.source->file) : NULL;
        if (relative && !is_dependency(relative) && (!must_exist || exists(checkout, relative))) {
            *place = walk.place;
            return true;
        }
    }
    return false;
}

struct report_place checkout_locate(struct checkout *checkout, const struct report *report)
{
    checkout->directory = report->process.directory;
    if (!checkout->is_built_in_given)
        checkout->built_in = find_built_in(checkout, report);
    /* A file that the checkout lacks was generated, unless it lacks them all. */
    struct report_place place = report->top;
    if (!place.stack || find_in_stack(checkout, report, place.stack, true, &place) ||
        find_in_stack(checkout, report, place.stack, false, &place))
        return place;
    /* Where the memory was allocated or freed is still a lead. What other threads did is not. */
    for (size_t i = 0; i < report->stack_count; i++)
        if (!report->stacks[i].of_thread &&
            find_in_stack(checkout, report, &report->stacks[i], true, &place))
            break;
    return place;
}
