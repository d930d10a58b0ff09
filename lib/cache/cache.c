/* The cache's settings, and its count of builds that led to nothing. */
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/cache/evict.h"
#include "lib/cache/failure.h"
#include "lib/cache/internal.h"
#include "proto/places.h"

enum {
    ATTEMPTS_MAX = 3,
    GIVING_UP_MICROSECONDS = MICROSECONDS_PER_SECOND,
};

static const char *absolute(struct arena *arena, const char *path, size_t length)
{
    AUTO_FREE char *here = *path == '/' ? NULL : get_current_dir_name();
    while (length > 1 && path[length - 1] == '/')
        length--;
    return arena_printf(arena, "%s%s%.*s", here ? here : "", here ? "/" : "", (int)length, path);
}

static void add_root(struct cache *cache, const char *root)
{
    for (size_t i = 0; i < cache->root_count; i++)
        if (strcmp(cache->roots[i], root) == 0)
            return;
    arena_append_text(&cache->arena, &cache->roots, &cache->root_count, root);
}

static void add_roots(struct cache *cache, const char *list)
{
    while (list && *list) {
        size_t length = strcspn(list, ":");
        if (length)
            add_root(cache, absolute(&cache->arena, list, length));
        list += length + (list[length] == ':');
    }
}

static void copy_options(struct cache *cache, const struct cache_options *given)
{
    struct arena *arena = &cache->arena;
    const char *package = given->package_path;
    cache->options = (struct cache_options){
        .directory = absolute(arena, given->directory, strlen(given->directory)),
        .package_path = package ? absolute(arena, package, strlen(package)) : NULL,
        .demangles_as_llvm = given->demangles_as_llvm,
        .size_limit = given->size_limit ?: CACHE_DEFAULT_SIZE_LIMIT,
        .small_module_size = given->small_module_size ?: INDEXER_DEFAULT_SMALL_SIZE,
        .indexer_memory_limit = given->indexer_memory_limit ?: INDEXER_DEFAULT_MEMORY_LIMIT,
        .indexer_seconds_limit = given->indexer_seconds_limit ?: INDEXER_DEFAULT_SECONDS_LIMIT,
    };
    add_roots(cache, given->debug_roots);
    add_roots(cache, secure_getenv(ENV_DEBUG_DIRS));
    add_root(cache, SYSTEM_DEBUG_ROOT);
    const char *servers = secure_getenv(ENV_DEBUGINFOD);
    if (servers && *servers) {
        cache->fetched_root = arena_printf(arena, "%s/" FETCHED_ROOT, cache->options.directory);
        add_root(cache, cache->fetched_root);
    }
}

/* All that decides the bytes of an index, apart from the files that it is made of. */
static bool hash_settings(struct cache *cache)
{
    AUTO_BUFFER struct buffer settings = {0};
    buffer_printf(&settings, "%s %s", SYMD_VERSION, cache->options.package_path ?: "");
    for (size_t i = 0; i < cache->root_count; i++) {
        buffer_add_char(&settings, '\0');
        buffer_add_text(&settings, cache->roots[i]);
    }
    cache->settings = cache_key_of(settings.data, settings.size);
    return !settings.failed;
}

int cache_create(const struct cache_options *options, struct cache **cache)
{
    *cache = calloc(1, sizeof **cache);
    if (*cache) {
        copy_options(*cache, options);
        if (!(*cache)->arena.failed && hash_settings(*cache))
            return 0;
    }
    cache_destroy(*cache);
    *cache = NULL;
    return log_error(-ENOMEM, "cannot open the cache in %s", options->directory);
}

void cache_destroy(struct cache *cache)
{
    if (!cache)
        return;
    indexers_end_idle(cache);
    size_t position = 0;
    for (struct symbols *symbols; (symbols = table_next(&cache->loaded, &position));)
        symbols_release(symbols);
    table_deinit(&cache->loaded);
    arena_deinit(&cache->arena);
    free(cache);
}

bool cache_download_failed(const struct cache *cache, const struct build_id *id,
                           struct indexer_problem *problem)
{
    return cache->fetched_root && failure_of_download(cache->options.directory, id, problem);
}

int cache_get_usage(struct cache *cache, struct cache_usage *usage)
{
    return evict_measure(cache->options.directory, usage);
}

int cache_prune(struct cache *cache, uint64_t size_limit, struct cache_usage *removed)
{
    return evict_down_to(cache->options.directory, size_limit, removed);
}

uint64_t cache_name_module(const struct module_source *source)
{
    return hash_bytes(source->label, strlen(source->label)) ^ source->stamp.inode;
}

void cache_count_attempt(struct cache *cache, uint64_t module)
{
    struct attempts *attempts = &cache->attempts[module % CACHE_ATTEMPTS];
    if (attempts->module != module || attempts->count >= ATTEMPTS_MAX)
        *attempts = (struct attempts){.module = module};
    attempts->count++;
    attempts->last = clock_monotonic();
}

void cache_forget_attempts(struct cache *cache, uint64_t module)
{
    struct attempts *attempts = &cache->attempts[module % CACHE_ATTEMPTS];
    if (attempts->module == module)
        attempts->count = 0;
}

bool cache_has_given_up(const struct cache *cache, uint64_t module)
{
    const struct attempts *attempts = &cache->attempts[module % CACHE_ATTEMPTS];
    return attempts->module == module && attempts->count >= ATTEMPTS_MAX &&
           clock_monotonic() - attempts->last < GIVING_UP_MICROSECONDS;
}
