/* The cache's settings, and its table of mapped indexes and remembered failures. */
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/cache/evict.h"
#include "lib/cache/failure.h"
#include "lib/cache/internal.h"
#include "proto/places.h"

enum {
    LOADED_MAX = 512,
    TEXT_BYTES_MAX = 32 << 20, /* of demangled names, past which an index is mapped afresh */
    TOUCH_SECONDS = 60,
    /* A module with this many side files is checked for at most a twentieth of the time. */
    LONG_SEARCH = 64,
    LONG_SEARCH_PAUSE = 20,
    ATTEMPTS_MAX = 3,
    GIVING_UP_MICROSECONDS = MICROSECONDS_PER_SECOND,
};

static uint64_t seconds_from_now(unsigned seconds)
{
    return clock_monotonic() + (uint64_t)seconds * MICROSECONDS_PER_SECOND;
}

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
    const char **slot = arena_append(&cache->arena, &cache->roots, &cache->root_count, sizeof root);
    if (slot)
        *slot = root;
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

static struct symbols *get_loaded(const struct cache *cache, const struct cache_key *key)
{
    return table_get(&cache->loaded, key, sizeof *key);
}

static void forget(struct cache *cache, struct symbols *symbols)
{
    if (!symbols)
        return;
    table_remove(&cache->loaded, &symbols->key, sizeof symbols->key);
    symbols_release(symbols);
}

static void forget_least_used(struct cache *cache)
{
    struct symbols *oldest = NULL;
    size_t position = 0;
    for (struct symbols *symbols; (symbols = table_next(&cache->loaded, &position));)
        if (!oldest || symbols->last_use < oldest->last_use)
            oldest = symbols;
    forget(cache, oldest);
}

static bool source_is_in_place(const struct symbols *symbols)
{
    struct stat status;
    if (symbols->source.fd < 0 || fstat(symbols->source.fd, &status) < 0)
        return false;
    struct file_stamp now = file_stamp_of(&status);
    return file_stamp_equal(&now, &symbols->source.stamp) && status.st_nlink;
}

int cache_attach(struct cache *cache, struct symbols *symbols, const struct module_source *source)
{
    if (!symbols->parts.share || symbols->source.fd >= 0 || source->fd < 0)
        return 0;
    /* A removed file takes room on the disk for as long as it is held. */
    size_t position = 0;
    for (struct symbols *other; (other = table_next(&cache->loaded, &position));)
        if (other->references == 1 && other->source.fd != source->fd && !source_is_in_place(other))
            cleanup_close(&other->source.fd);
    symbols->source = *source;
    symbols->source.label = arena_printf(&symbols->arena, "%s", source->label);
    symbols->source.fd = fcntl(source->fd, F_DUPFD_CLOEXEC, 0);
    return symbols->source.fd < 0 ? negative_errno() : 0;
}

int cache_remember(struct cache *cache, const struct cache_key *key, struct symbols *symbols)
{
    symbols->key = *key;
    symbols->demangles_as_llvm = cache->options.demangles_as_llvm;
    symbols->last_use = ++cache->use_count;
    size_t step = 0;
    struct index_search search;
    symbols->wants_download =
        symbols_index(symbols) &&
        folder_index_wants(symbols_index(symbols), cache->fetched_root, &step, &search);
    struct symbols *before = get_loaded(cache, key);
    symbols->follows_damage |= before && before->is_damaged;
    if (before)
        cache_attach(cache, symbols, &before->source);
    forget(cache, before);
    if (cache->loaded.count >= LOADED_MAX)
        forget_least_used(cache);
    int error = table_put(&cache->loaded, &symbols->key, sizeof symbols->key, symbols);
    if (error < 0)
        symbols_release(symbols);
    return error;
}

int cache_remember_failure(struct cache *cache, const struct cache_key *key, unsigned seconds,
                           const char *problem)
{
    struct symbols *failure = symbols_without_index("%s", problem);
    if (!failure)
        return -ENOMEM;
    failure->trusted_until = seconds_from_now(seconds);
    return cache_remember(cache, key, failure);
}

/* Marking an index as used changes its ctime, so that is left out. */
static bool lies_at(const struct symbols *symbols, const char *path)
{
    struct file_stamp now = file_stamp_at(path);
    now.changed_ns = symbols->file.changed_ns;
    return now.inode && file_stamp_equal(&now, &symbols->file);
}

/* The same, though parts may have been added. The mapping keeps the inode from being reused. */
static bool started_as(const struct symbols *symbols, const char *path)
{
    struct file_stamp now = file_stamp_at(path);
    return now.inode && now.inode == symbols->file.inode && now.device == symbols->file.device;
}

/* Whether an entry of the table still stands for what is in the folder. */
static bool is_usable(const struct symbols *symbols, const char *path)
{
    if (!symbols_index(symbols))
        return clock_monotonic() < symbols->trusted_until;
    if (symbols->is_damaged)
        return false;
    return symbols->just_delivered || !symbols->file.inode ||
           (lies_at(symbols, path) && symbols->text_bytes <= TEXT_BYTES_MAX);
}

static bool is_current(const struct cache *cache, struct symbols *symbols)
{
    uint64_t start = clock_monotonic();
    if (!symbols_index(symbols) || start < symbols->trusted_until)
        return true;
    uint64_t age = (uint64_t)time(NULL) - symbols->file.modified_ns / 1000000000;
    if (symbols->wants_download && symbols->file.inode && (int64_t)age > FAILURE_SECONDS)
        return false;
    int places = folder_count_current(&symbols->parts, cache->fetched_root);
    if (places > LONG_SEARCH)
        symbols->trusted_until = start + (clock_monotonic() - start) * LONG_SEARCH_PAUSE;
    return places >= 0;
}

static int load_from_folder(struct cache *cache, const struct cache_key *key, const char *path)
{
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, O_NOFOLLOW);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : negative_errno();
    struct symbols *symbols = symbols_create();
    int error =
        symbols ? parts_load(&symbols->parts, fd, (uint64_t)status.st_size, false) : -ENOMEM;
    if (error < 0) {
        symbols_release(symbols);
        return error;
    }
    symbols->file = file_stamp_of(&status);
    if ((uint64_t)(time(NULL) - status.st_atime) < TOUCH_SECONDS)
        symbols->next_touch = seconds_from_now(TOUCH_SECONDS);
    return cache_remember(cache, key, symbols);
}

/* The access time orders eviction. It is set by hand, as mounts keep it loosely or not at all. */
static void mark_used(struct cache *cache, struct symbols *symbols, const char *path)
{
    symbols->last_use = ++cache->use_count;
    symbols->just_delivered = false;
    if (!symbols->file.inode || clock_monotonic() < symbols->next_touch)
        return;
    symbols->next_touch = seconds_from_now(TOUCH_SECONDS);
    const struct timespec times[] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}};
    utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW);
}

int cache_load(struct cache *cache, const struct cache_key *key, enum staleness staleness,
               struct symbols **symbols)
{
    *symbols = NULL;
    struct folder_path path = folder_path(cache->options.directory, key->text, SUFFIX_INDEX);
    struct symbols *found = get_loaded(cache, key);
    if (!found || !is_usable(found, path.text)) {
        if (found && found->is_damaged && started_as(found, path.text))
            return 0; /* it could not be removed */
        int error = load_from_folder(cache, key, path.text);
        if (error < 0 && (found = get_loaded(cache, key)) && !found->is_damaged)
            forget(cache, found);
        if (error < 0)
            return error_is_shortage(error) ? error : 0;
        found = get_loaded(cache, key);
    }
    if (staleness == STALE_TOO || is_current(cache, found)) {
        mark_used(cache, found, path.text);
        found->references++;
        *symbols = found;
    }
    return 0;
}

void cache_discard(struct cache *cache, struct symbols *symbols)
{
    struct folder_path path =
        folder_path(cache->options.directory, symbols->key.text, SUFFIX_INDEX);
    if (started_as(symbols, path.text))
        unlink(path.text);
    symbols->is_damaged = true;
    if (symbols->follows_damage && get_loaded(cache, &symbols->key) == symbols)
        cache_remember_failure(cache, &symbols->key, FAILURE_SECONDS,
                               "its index was damaged again after a rebuild");
}

bool cache_could_store(const struct symbols *symbols)
{
    return !symbols->could_not_store;
}

static bool can_be_completed(const struct symbols *symbols)
{
    return symbols_can_grow(symbols, INDEXER_WHOLE) && !symbols->could_not_store &&
           !symbols->is_damaged && source_is_in_place(symbols);
}

struct symbols *cache_find_partial(struct cache *cache)
{
    struct symbols *symbols;
    for (size_t position = 0; (symbols = table_next(&cache->loaded, &position));)
        if (can_be_completed(symbols))
            break;
    return symbols;
}

void cache_release_memory(struct cache *cache, bool keep_partial)
{
    indexers_end_idle(cache);
    struct symbols *unused[LOADED_MAX];
    size_t count = 0, position = 0;
    for (struct symbols *symbols; (symbols = table_next(&cache->loaded, &position));)
        if (symbols->references == 1 && symbols_index(symbols) &&
            !(symbols->just_delivered && !symbols->parts.share) &&
            !(keep_partial && can_be_completed(symbols)))
            unused[count++] = symbols;
    while (count)
        forget(cache, unused[--count]);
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
