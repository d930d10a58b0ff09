#include "lib/filter/finder.h"

#include <fts.h>
#include <glob.h>
#include <limits.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"

enum {
    MODULES_MAX = 4096, /* then all are forgotten, and found again as needed */
    FOLDER_FILES_MAX = 1000000,
};

struct folder_file {
    const char *path;
    struct folder_file *next;
};

struct search {
    struct finder *finder;
    struct found_module *module;
    const char *base_name;
    struct build_id build_id;
    const char *problem; /* of the first file that would not do */
};

static void close_file(struct open_file *file)
{
    if (file->module)
        close(file->fd);
    file->module = NULL;
}

int finder_open_file(const struct found_module *module)
{
    struct finder *finder = module->finder;
    for (size_t i = 0; i < OPEN_FILES_MAX; i++)
        if (finder->open_files[i].module == module)
            return finder->open_files[i].fd;
    struct open_file *file = &finder->open_files[finder->open_count++ % OPEN_FILES_MAX];
    close_file(file);
    struct file_stamp stamp;
    AUTO_CLOSE int fd = file_open_stamped(module->path, &stamp);
    if (fd < 0 || !file_stamp_equal(&stamp, &module->local.file.stamp))
        return -ESTALE;
    *file = (struct open_file){module, take_fd(&fd)};
    return file->fd;
}

void finder_forget(struct finder *finder)
{
    for (size_t i = 0; i < OPEN_FILES_MAX; i++)
        close_file(&finder->open_files[i]);
    size_t position = 0;
    for (struct found_module *module; (module = table_next(&finder->modules, &position));) {
        local_module_close(&module->local);
        table_deinit(&module->functions);
    }
    table_deinit(&finder->modules);
    arena_deinit(&finder->arena);
    finder->generation++;
}

void finder_deinit(struct finder *finder)
{
    finder_forget(finder);
    table_deinit(&finder->files);
    arena_deinit(&finder->file_arena);
}

static bool has_lines(const struct symbols *symbols)
{
    return symbols && index_info(symbols_index(symbols))->has_lines;
}

/* With a build-id, a stripped copy is kept only until a better one turns up. Without one, another
 * file of that name may be another build. */
static bool is_done(const struct search *search)
{
    return search->build_id.size ? has_lines(search->module->local.symbols)
                                 : search->module->path || search->problem;
}

static void note_problem(struct search *search, const char *path, const char *problem)
{
    if (search->problem)
        return;
    struct arena *arena = &search->finder->arena;
    search->problem = strcmp(path, search->module->name) == 0
                          ? arena_copy_string(arena, problem)
                          : arena_printf(arena, "%s: %s", path, problem);
}

/* Gives whether the symbols are better than those found so far. */
static bool try_module(struct search *search, const struct module_file *file)
{
    struct symbols *symbols = NULL;
    int error = cache_get(search->finder->cache, file, &symbols);
    struct index *index = error < 0 ? NULL : symbols_index(symbols);
    bool matches = index && (!search->build_id.size ||
                             build_id_equal(&index_info(index)->build_id, &search->build_id));
    if (matches && (!search->module->local.symbols || has_lines(symbols))) {
        symbols_release(search->module->local.symbols);
        search->module->local.symbols = symbols;
        return true;
    }
    if (!matches && *file->path)
        note_problem(search, file->path,
                     error < 0 ? strerror(-error)
                     : index   ? "its build-id is not the one in the log"
                               : symbols_problem(symbols));
    symbols_release(symbols);
    return false;
}

static void try_file(struct search *search, const char *folder, const char *name)
{
    if (is_done(search))
        return;
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s%s%s", folder, *folder && *name != '/' ? "/" : "", name);
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, buffer_text(&path), 0);
    if (fd == -EACCES)
        note_problem(search, buffer_text(&path), strerror(EACCES));
    /* Given a build-id, the cache checks the path against it. */
    struct module_file file = {.fd = search->build_id.size ? -1 : fd,
                               .path = buffer_text(&path),
                               .build_id = search->build_id};
    if (fd >= 0 && try_module(search, &file))
        search->module->path = arena_copy_string(&search->finder->arena, file.path);
}

/* ThreadSanitizer prints no folder, so libraries are looked for where the loader would. */
static void try_library_folders(struct search *search, const char *root)
{
    static const char *const patterns[] = {
        "/usr/lib64", "/usr/lib/*-linux-*", "/lib/*-linux-*", "/usr/lib", "/lib64", "/lib"};
    for (size_t i = 0; i < COUNT_OF(patterns) && !is_done(search); i++) {
        AUTO_BUFFER struct buffer pattern = {0};
        for (const char *at = root; *at; at++)
            buffer_printf(&pattern, *at == '/' ? "%c" : "\\%c", *at);
        buffer_add_text(&pattern, patterns[i]);
        glob_t found;
        if (glob(buffer_text(&pattern), GLOB_ONLYDIR, NULL, &found) != 0)
            continue;
        /* ThreadSanitizer runs only in 64-bit processes, whose folders sort after i386's. */
        for (size_t j = found.gl_pathc; j--;)
            if (search->build_id.size || strstr(file_base_name(found.gl_pathv[j]), "64") ||
                found.gl_pathc == 1)
                try_file(search, found.gl_pathv[j], search->base_name);
        globfree(&found);
    }
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*b)->fts_name, (*a)->fts_name);
}

static void add_folder_file(struct finder *finder, const FTSENT *entry)
{
    struct folder_file *file = arena_allocate(&finder->file_arena, 1, sizeof *file);
    if (!file)
        return;
    file->path = arena_copy_text(&finder->file_arena, entry->fts_path, entry->fts_pathlen);
    const char *name = file_base_name(file->path);
    file->next = table_get_text(&finder->files, name);
    table_put(&finder->files, name, strlen(name), file);
}

static void walk_folders(struct finder *finder)
{
    size_t count = 0;
    finder->walked = true;
    for (size_t i = 0; i < finder->folder_count; i++) {
        char *roots[] = {(char *)finder->folders[i], NULL};
        FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_entries);
        for (FTSENT *entry; walk && count < FOLDER_FILES_MAX && (entry = fts_read(walk)); count++)
            if (entry->fts_level && entry->fts_name[0] == '.')
                fts_set(walk, entry, FTS_SKIP);
            else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
                add_folder_file(finder, entry);
        if (walk)
            fts_close(walk);
    }
    if (count == FOLDER_FILES_MAX)
        log_message("only the first %d files of the search folders are searched", FOLDER_FILES_MAX);
}

static bool are_one_file(const struct folder_file *files)
{
    struct file_stamp first = file_stamp_at(files->path);
    for (const struct folder_file *file = files->next; file; file = file->next) {
        struct file_stamp stamp = file_stamp_at(file->path);
        if (!file_stamp_equal(&stamp, &first))
            return false;
    }
    return true;
}

static void try_subfolders(struct search *search)
{
    struct finder *finder = search->finder;
    if (is_done(search))
        return;
    if (!finder->walked)
        walk_folders(finder);
    const struct folder_file *files = table_get_text(&finder->files, search->base_name);
    if (files && !search->build_id.size && !are_one_file(files))
        search->problem = "the search folders have several files of that name, and the log has no "
                          "build-id; give the right one's folder with --search-dir";
    for (; files; files = files->next)
        try_file(search, "", files->path);
}

static void run_search(struct search *search)
{
    const struct finder *finder = search->finder;
    const char *name = search->module->name, *root = finder->sysroot ? finder->sysroot : "";
    bool is_path = search->base_name != name, checked = search->build_id.size;
    if (is_path)
        try_file(search, strcmp(name, finder->program ?: "") ? root : "", name);
    for (size_t i = 0; i < finder->folder_count; i++)
        try_file(search, finder->folders[i], search->base_name);
    /* Where a build-id guards against another build, more guesses are safe. */
    if (checked && (*root || !is_path))
        try_file(search, "", name);
    if (!is_path && strstr(name, ".so"))
        try_library_folders(search, root);
    try_subfolders(search);
    if (checked && !is_done(search) &&
        try_module(search,
                   &(struct module_file){.fd = -1, .path = "", .build_id = search->build_id}))
        search->module->path = NULL;
}

/* Notes what finds the same build again, should its index prove damaged. */
static void complete(struct finder *finder, struct found_module *module)
{
    module->info = *index_info(symbols_index(module->local.symbols));
    module->info.problem = module->info.unit_problems = NULL;
    module->examined = arena_allocate(&finder->arena, EXAMINED_COUNT, sizeof *module->examined);
    module->local.cache = finder->cache;
    module->local.file = (struct module_file){.fd = -1,
                                              .path = module->path ?: "",
                                              .build_id = module->info.build_id,
                                              .stamp = file_stamp_at(module->path ?: "")};
}

static struct found_module *add_module(struct finder *finder, struct span key, struct span build_id)
{
    if (finder->modules.count == MODULES_MAX)
        finder_forget(finder);
    const char *name = NULL;
    struct found_module *module =
        table_ensure(&finder->modules, &finder->arena, key, sizeof *module, &name);
    if (!name)
        return NULL;
    *module = (struct found_module){name, .finder = finder};
    struct search search = {finder, module, file_base_name(name), .problem = NULL};
    hex_parse_build_id(build_id.at, span_size(build_id), &search.build_id);
    run_search(&search);
    module->build_id = search.build_id;
    if (module->local.symbols)
        complete(finder, module);
    module->is_missing = !module->local.symbols && !search.problem;
    if (module->is_missing)
        search.problem = "it was not found; say where it is with --search-dir, --sysroot or --exe";
    if (!module->local.symbols && !span_starts(key, "linux-vdso"))
        module->problem = search.problem;
    return module;
}

struct found_module *finder_try(struct finder *finder, struct span name, struct span build_id)
{
    /* The key is the name, a NUL and the build-id. */
    char key[PATH_MAX + BUILD_ID_TEXT_SIZE];
    size_t size = span_size(name) + 1 + span_size(build_id);
    if (span_is_empty(name) || size > sizeof key || span_find_char(name, '\0'))
        return NULL;
    *(char *)mempcpy(key, name.at, span_size(name)) = '\0';
    if (!span_is_empty(build_id))
        memcpy(key + span_size(name) + 1, build_id.at, span_size(build_id));
    struct found_module *module = table_get(&finder->modules, key, size);
    return module ? module : add_module(finder, span_between(key, key + size), build_id);
}

struct found_module *finder_get(struct finder *finder, struct span name, struct span build_id)
{
    struct found_module *module = finder_try(finder, name, build_id);
    if (module && module->problem) {
        log_message("no names for %s: %s", module->name, module->problem);
        module->problem = NULL;
    }
    return module;
}

bool finder_is_current(struct found_module *module)
{
    if (!module->path || module->checked_feed == module->finder->feed_count)
        return true;
    module->checked_feed = module->finder->feed_count;
    struct file_stamp stamp = file_stamp_at(module->path);
    return !stamp.inode || file_stamp_equal(&stamp, &module->local.file.stamp);
}
