#include "lib/cache/builds.h"

#include "lib/base/file.h"
#include "lib/cache/build_ids.h"
#include "lib/cache/failure.h"
#include "lib/cache/internal.h"

enum {
    HELD_MAX = 256, /* symbols; each is a mapping, and may hold a descriptor */
    NANOSECONDS_PER_SECOND = 1000 * 1000 * 1000,
};

struct build {
    struct build_id id;
    struct symbols *symbols; /* NULL if they have been let go */
    uint64_t time_ns;
};

static void release_all(struct builds *builds)
{
    size_t position = 0;
    for (struct build *build; (build = table_next(&builds->by_id, &position));) {
        symbols_release(build->symbols);
        build->symbols = NULL;
    }
    builds->held = 0;
}

void builds_deinit(struct builds *builds)
{
    release_all(builds);
    table_deinit(&builds->by_id);
    arena_deinit(&builds->arena);
}

/* No file of a build is older than the build. A download's time has only whole seconds. */
static uint64_t find_time(const struct cache *cache, const struct build_id *id)
{
    struct build_id_links links;
    build_id_links_read(cache->options.directory, id, &links);
    uint64_t earliest = 0;
    for (size_t i = 0; i < links.count; i++) {
        uint64_t time = links.links[i].stamp.modified_ns;
        if (time % NANOSECONDS_PER_SECOND == 0)
            time += NANOSECONDS_PER_SECOND;
        if (!earliest || time < earliest)
            earliest = time;
    }
    return earliest;
}

static bool has_lines(const struct symbols *symbols)
{
    return symbols_index(symbols) && index_info(symbols_index(symbols))->has_lines;
}

/* The index of a stripped file at the module's path may be from before its debug file came. */
static int search(struct cache *cache, struct module_file module, struct symbols **symbols)
{
    int error = cache_get(cache, &module, symbols);
    if (error < 0 || has_lines(*symbols) || !symbols_index(*symbols))
        return error;
    struct symbols *by_id;
    module.path = "";
    if (cache_get(cache, &module, &by_id) < 0)
        return 0;
    bool is_better = has_lines(by_id);
    symbols_release(is_better ? *symbols : by_id);
    if (is_better)
        *symbols = by_id;
    return 0;
}

static struct build *find_build(struct builds *builds, const struct build_id *id)
{
    struct build *build = table_get(&builds->by_id, id->bytes, id->size);
    if (build || !(build = arena_allocate(&builds->arena, 1, sizeof *build)))
        return build;
    build->id = *id;
    if (builds->asks_again)
        failure_forget_download(builds->cache->options.directory, id);
    return table_put(&builds->by_id, build->id.bytes, id->size, build) == 0 ? build : NULL;
}

int builds_get(struct builds *builds, struct module_file *module, struct symbols **symbols)
{
    module->is_remote = true;
    if (!module->build_id.size)
        return cache_get(builds->cache, module, symbols);
    struct build *build = find_build(builds, &module->build_id);
    if (!build)
        return -ENOMEM;
    bool is_damaged = build->symbols && build->symbols->entry && build->symbols->entry->is_damaged;
    if (is_damaged || (!build->symbols && builds->held == HELD_MAX))
        release_all(builds);
    if (!build->symbols) {
        int error = search(builds->cache, *module, &build->symbols);
        if (error < 0)
            return error;
        builds->held++;
        build->time_ns = find_time(builds->cache, &build->id);
    }
    if (!module->stamp.inode)
        module->stamp.modified_ns = build->time_ns;
    *symbols = build->symbols;
    build->symbols->references++;
    return 0;
}

int builds_open_debug_file(const struct builds *builds, const struct build_id *id)
{
    const struct cache *cache = builds->cache;
    for (size_t i = 0; id->size && i < cache->root_count; i++) {
        struct folder_path path = folder_debug_path(cache->roots[i], id);
        int fd = file_open_regular(AT_FDCWD, path.text, 0);
        if (fd >= 0)
            return fd;
    }
    return -1;
}
