/* The cache's table of mapped indexes and remembered failures. */
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/cache/internal.h"

enum {
    LOADED_MAX = 512,
    TEXT_BYTES_MAX = 32 << 20, /* of demangled names, past which an index is mapped afresh */
    TOUCH_SECONDS = 60,
    /* A module with this many side files is checked for at most a twentieth of the time. */
    LONG_SEARCH = 64,
    LONG_SEARCH_PAUSE = 20,
};

static uint64_t seconds_from_now(unsigned seconds)
{
    return clock_monotonic() + (uint64_t)seconds * MICROSECONDS_PER_SECOND;
}

struct symbols *cache_add_entry(struct symbols *symbols)
{
    if (symbols && (symbols->entry = arena_allocate(&symbols->arena, 1, sizeof *symbols->entry)))
        return symbols;
    symbols_release(symbols);
    return NULL;
}

static struct symbols *get_loaded(const struct cache *cache, const struct cache_key *key)
{
    return table_get(&cache->loaded, key, sizeof *key);
}

static void forget(struct cache *cache, struct symbols *symbols)
{
    if (!symbols)
        return;
    table_remove(&cache->loaded, &symbols->entry->key, sizeof symbols->entry->key);
    symbols_release(symbols);
}

static void forget_least_used(struct cache *cache)
{
    struct symbols *oldest = NULL;
    size_t position = 0;
    for (struct symbols *symbols; (symbols = table_next(&cache->loaded, &position));)
        if (!oldest || symbols->entry->last_use < oldest->entry->last_use)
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
    /* A removed module takes room on the disk for as long as it is open, so unused ones go. */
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
    symbols->entry->key = *key;
    symbols->demangles_as_llvm = cache->options.demangles_as_llvm;
    symbols->entry->last_use = ++cache->use_count;
    size_t step = 0;
    struct index_search search;
    symbols->entry->wants_download =
        symbols_index(symbols) &&
        folder_index_wants(symbols_index(symbols), cache->fetched_root, &step, &search);
    struct symbols *before = get_loaded(cache, key);
    symbols->entry->follows_damage |= before && before->entry->is_damaged;
    if (before)
        cache_attach(cache, symbols, &before->source);
    forget(cache, before);
    if (cache->loaded.count >= LOADED_MAX)
        forget_least_used(cache);
    int error =
        table_put(&cache->loaded, &symbols->entry->key, sizeof symbols->entry->key, symbols);
    if (error < 0)
        symbols_release(symbols);
    return error;
}

int cache_remember_failure(struct cache *cache, const struct cache_key *key, unsigned seconds,
                           const char *problem)
{
    struct symbols *failure = cache_add_entry(symbols_without_index("%s", problem));
    if (!failure)
        return -ENOMEM;
    failure->entry->trusted_until = seconds_from_now(seconds);
    return cache_remember(cache, key, failure);
}

/* Whether `path` is the file that was mapped. Its ctime does not count, since each use changes it.
 */
static bool is_unchanged_at(const struct symbols *symbols, const char *path)
{
    struct file_stamp now = file_stamp_at(path);
    now.changed_ns = symbols->entry->file.changed_ns;
    return now.inode && file_stamp_equal(&now, &symbols->entry->file);
}

/* The same, though parts may have been added. The mapping keeps the inode from being reused. */
static bool is_same_inode_at(const struct symbols *symbols, const char *path)
{
    struct file_stamp now = file_stamp_at(path);
    return now.inode && now.inode == symbols->entry->file.inode &&
           now.device == symbols->entry->file.device;
}

/* Whether an entry of the table still stands for what is in the folder. */
static bool is_usable(const struct symbols *symbols, const char *path)
{
    if (!symbols_index(symbols))
        return clock_monotonic() < symbols->entry->trusted_until;
    if (symbols->entry->is_damaged)
        return false;
    return symbols->entry->just_delivered || !symbols->entry->file.inode ||
           (is_unchanged_at(symbols, path) && symbols->text_bytes <= TEXT_BYTES_MAX);
}

static bool is_current(const struct cache *cache, struct symbols *symbols)
{
    uint64_t start = clock_monotonic();
    if (!symbols_index(symbols) || start < symbols->entry->trusted_until)
        return true;
    uint64_t age = (uint64_t)time(NULL) - symbols->entry->file.modified_ns / 1000000000;
    if (symbols->entry->wants_download && symbols->entry->file.inode &&
        (int64_t)age > FAILURE_SECONDS)
        return false;
    int places = folder_count_current(&symbols->parts, cache->fetched_root);
    if (places > LONG_SEARCH)
        symbols->entry->trusted_until = start + (clock_monotonic() - start) * LONG_SEARCH_PAUSE;
    return places >= 0;
}

static int load_from_folder(struct cache *cache, const struct cache_key *key, const char *path)
{
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, O_NOFOLLOW);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : negative_errno();
    struct symbols *symbols = cache_add_entry(symbols_create());
    int error =
        symbols ? parts_load(&symbols->parts, fd, (uint64_t)status.st_size, false) : -ENOMEM;
    if (error < 0) {
        symbols_release(symbols);
        return error;
    }
    symbols->entry->file = file_stamp_of(&status);
    if ((uint64_t)(time(NULL) - status.st_atime) < TOUCH_SECONDS)
        symbols->entry->next_touch = seconds_from_now(TOUCH_SECONDS);
    return cache_remember(cache, key, symbols);
}

/* The access time orders eviction. It is set by hand, as mounts keep it loosely or not at all. */
static void mark_used(struct cache *cache, struct symbols *symbols, const char *path)
{
    symbols->entry->last_use = ++cache->use_count;
    symbols->entry->just_delivered = false;
    if (!symbols->entry->file.inode || clock_monotonic() < symbols->entry->next_touch)
        return;
    symbols->entry->next_touch = seconds_from_now(TOUCH_SECONDS);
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
        if (found && found->entry->is_damaged && is_same_inode_at(found, path.text))
            return 0; /* it could not be removed */
        int error = load_from_folder(cache, key, path.text);
        if (error < 0 && (found = get_loaded(cache, key)) && !found->entry->is_damaged)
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
        folder_path(cache->options.directory, symbols->entry->key.text, SUFFIX_INDEX);
    if (is_same_inode_at(symbols, path.text))
        unlink(path.text);
    symbols->entry->is_damaged = true;
    if (symbols->entry->follows_damage && get_loaded(cache, &symbols->entry->key) == symbols)
        cache_remember_failure(cache, &symbols->entry->key, FAILURE_SECONDS,
                               "its index was damaged again after a rebuild");
}

bool cache_could_store(const struct symbols *symbols)
{
    return !symbols->entry || !symbols->entry->could_not_store;
}

static bool can_be_completed(const struct symbols *symbols)
{
    return symbols_can_grow(symbols, INDEXER_WHOLE) && !symbols->entry->could_not_store &&
           !symbols->entry->is_damaged && source_is_in_place(symbols);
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
            !(symbols->entry->just_delivered && !symbols->parts.share) &&
            !(keep_partial && can_be_completed(symbols)))
            unused[count++] = symbols;
    while (count)
        forget(cache, unused[--count]);
}
