#include "lib/local/local_cache.h"

#include <errno.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"
#include "lib/config/settings.h"

/* No folder can be made here, so a user with no home gets indexes that are kept in memory. */
#define NO_FOLDER "/dev/null/symd"

int local_cache_open(struct cache_options options, struct cache **cache)
{
    struct paths paths;
    struct settings settings = settings_default();
    bool has_home = paths_init(&paths, PATHS_CLIENT) == 0;
    /* A mistake in the file is logged, and must not cost a caller its names. */
    if (has_home)
        settings_load(&settings, paths.config, SETTINGS_OPTIONAL, NULL);
    struct cache_options merged =
        settings_cache_options(&settings, has_home ? paths.cache : NO_FOLDER);
    merged.debug_roots =
        arena_printf(&paths.arena, "%s:%s", options.debug_roots ?: "", merged.debug_roots ?: "");
    merged.package_path = options.package_path;
    merged.demangles_as_llvm = options.demangles_as_llvm;
    int error = paths.arena.failed ? log_error(-ENOMEM, "cannot open the cache")
                                   : cache_create(&merged, cache);
    paths_deinit(&paths);
    return error;
}

void local_cache_close(struct cache **cache)
{
    cache_destroy(*cache);
    *cache = NULL;
}

int local_module_open(struct local_module *module, struct cache *cache, struct module_file file)
{
    *module = (struct local_module){.cache = cache, .file = file};
    module->file.fd = -1;
    struct file_stamp stamp = file_stamp_at(file.path);
    int error = cache_get(cache, &module->file, &module->symbols);
    if (error < 0)
        return log_error(error, "cannot get the symbols of %s", file.path);
    /* So that a repair finds the same build. */
    module->file.stamp = stamp;
    if (symbols_index(module->symbols))
        module->file.build_id = index_info(symbols_index(module->symbols))->build_id;
    return 0;
}

void local_module_close(struct local_module *module)
{
    symbols_release(module->symbols);
    symbols_release(module->names);
    symbol_groups_deinit(&module->groups);
    module->symbols = module->names = NULL;
}

const char *local_module_error(const struct local_module *module)
{
    if (!module->symbols)
        return "its symbols could not be loaded";
    struct index *index = symbols_index(module->symbols);
    return index && index_info(index)->machine ? NULL : symbols_problem(module->symbols);
}

bool local_module_lacks(struct local_module *module, uint64_t address)
{
    return module->symbols && !symbols_index_at(module->symbols, address) &&
           symbols_have_misses(module->symbols);
}

static struct index *index_at(struct local_module *module, uint64_t address)
{
    return module->symbols ? cache_index_at(module->cache, module->symbols, address) : NULL;
}

static bool was_repaired(struct local_module *module, int result)
{
    if (result != -EBADMSG)
        return false;
    cache_discard(module->cache, module->symbols);
    struct symbols *rebuilt;
    if (cache_get(module->cache, &module->file, &rebuilt) < 0)
        return false;
    symbols_release(module->symbols);
    module->symbols = rebuilt;
    return true;
}

size_t local_module_find_code(struct local_module *module, uint64_t address, bool inlines,
                              struct source_frame frames[INDEX_INLINE_DEPTH_MAX])
{
    int count = 0;
    frames[0] = (struct source_frame){0};
    do
        count = index_at(module, address)
                    ? symbols_find_code(module->symbols, address, inlines, frames)
                    : 0;
    while (was_repaired(module, count));
    return count > 0 ? (size_t)count : 1;
}

bool local_module_has_names(struct local_module *module, int result)
{
    if (result == -EBADMSG) {
        cache_discard(module->cache, module->names);
        symbols_release(module->names);
        module->names = NULL;
    }
    struct module_file file = module->file;
    file.kind = INDEX_OF_NAMES;
    return module->symbols &&
           (module->names || cache_get(module->cache, &file, &module->names) == 0) &&
           symbols_index(module->names);
}

struct index *local_module_names(struct local_module *module)
{
    struct index_symbol symbol;
    /* Damage stays noted in an index, so this also finds what earlier look-ups met. */
    for (int result = 0; local_module_has_names(module, result);)
        if ((result = index_get_symbol(symbols_index(module->names), 0, &symbol)) >= 0)
            return symbols_index(module->names);
    return NULL;
}

size_t local_module_find_starts(struct local_module *module, uint64_t address,
                                struct source_frame frames[INDEX_INLINE_DEPTH_MAX],
                                struct source_start starts[INDEX_INLINE_DEPTH_MAX])
{
    size_t count;
    struct index *index;
    do {
        count = local_module_find_code(module, address, true, frames);
        starts[0] = (struct source_start){0};
        index = module->symbols ? symbols_index_at(module->symbols, address) : NULL;
    } while (index && was_repaired(module, index_find_starts(index, address, starts, count)));
    return count;
}

bool local_module_find_data(struct local_module *module, uint64_t address,
                            struct source_variable *variable)
{
    int found;
    *variable = (struct source_variable){0};
    do
        found =
            index_at(module, address) ? symbols_find_data(module->symbols, address, variable) : 0;
    while (was_repaired(module, found));
    return found > 0;
}

bool local_module_find_local(struct local_module *module, uint64_t address, size_t number,
                             struct source_local *local)
{
    struct index *index;
    int found;
    do
        found = (index = index_at(module, address))
                    ? index_find_local(index, address, number, local)
                    : 0;
    while (was_repaired(module, found));
    return found > 0;
}
