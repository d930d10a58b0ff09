/* From what is known of a module to its index: by descriptor, stamp, path and build-id. */
#include <limits.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/cache/build_ids.h"
#include "lib/cache/failure.h"
#include "lib/cache/internal.h"
#include "proto/wire.h"

#define OTHER_BUILD "the file is of another build"

/* Each way in returns FOUND, NOT_FOUND or a negative errno, which is -EAGAIN if it made a job. */
enum {
    NOT_FOUND,
    FOUND,
};

struct search {
    struct cache *cache;
    const struct module_file *module;
    struct symbols **symbols;
    struct cache_job **job;
    struct symbols *last_resort; /* right for the module, but perhaps not the best there is */
    bool was_other_file;         /* the latest file to be tried was read, and is not the module */
    char problem[INDEXER_PROBLEM_SIZE];
};

/* The first reason is kept, as it is about the file nearest to the process. */
__attribute__((format(printf, 2, 3))) static int miss(struct search *search, const char *format,
                                                      ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!search->problem[0])
        vsnprintf(search->problem, sizeof search->problem, format, arguments);
    va_end(arguments);
    return NOT_FOUND;
}

static int found(struct search *search, struct symbols *symbols)
{
    *search->symbols = symbols;
    return symbols ? FOUND : -ENOMEM;
}

/* How much an index can tell, for choosing among those of one build. */
enum worth {
    WORTH_NOTHING,
    WORTH_SYMBOLS,
    WORTH_PARTS, /* that cannot grow */
    WORTH_SOME_LINES,
    WORTH_ALL,
};

static bool is_partial_for_good(const struct symbols *symbols)
{
    return symbols->parts.share && symbols->source.fd < 0;
}

static enum worth worth_of(const struct symbols *symbols)
{
    const struct index_info *info =
        symbols && symbols_index(symbols) ? index_info(symbols_index(symbols)) : NULL;
    if (info && info->has_lines && is_partial_for_good(symbols))
        return WORTH_PARTS;
    if (info && info->has_lines)
        return info->problem || info->unit_problems ? WORTH_SOME_LINES : WORTH_ALL;
    return info && info->has_symbols && !is_partial_for_good(symbols) ? WORTH_SYMBOLS
                                                                      : WORTH_NOTHING;
}

/* Takes over `other`. Either may be NULL; of equals the first is kept. */
static void keep_better(struct symbols **best, struct symbols *other)
{
    bool is_better = !*best || worth_of(other) > worth_of(*best);
    symbols_release(is_better ? *best : other);
    if (is_better)
        *best = other;
}

static struct cache_key hash_file(const struct search *search, const struct file_stamp *stamp,
                                  const char *text)
{
    const struct cache *cache = search->cache;
    char input[1 + sizeof cache->settings + sizeof *stamp + PATH_MAX];
    input[0] = (char)search->module->kind;
    char *end = mempcpy(input + 1, &cache->settings, sizeof cache->settings);
    end = mempcpy(end, stamp, sizeof *stamp);
    end = mempcpy(end, text, strnlen(text, PATH_MAX));
    return cache_key_of(input, (size_t)(end - input));
}

/* The folder is in the key because debug links and .dwo files are looked for in it. */
static struct cache_key key_of(const struct search *search, const struct file_stamp *stamp,
                               const char *label)
{
    struct cache *cache = search->cache;
    struct cache_key request = hash_file(search, stamp, label);
    struct key_alias *alias = &cache->aliases[hash_bytes(&request, sizeof request) % CACHE_ALIASES];
    if (strcmp(alias->request.text, request.text) != 0) {
        struct folder_path folder = folder_of_label(label);
        *alias = (struct key_alias){request, hash_file(search, stamp, folder.text)};
        cache_key_set_time(&alias->key, stamp->modified_ns);
    }
    return alias->key;
}

static bool has_build_id(const struct search *search, const struct symbols *symbols)
{
    return symbols && symbols_index(symbols) && search->module->build_id.size &&
           build_id_equal(&index_info(symbols_index(symbols))->build_id, &search->module->build_id);
}

/* Gives a reference to the index of an open file, or a job that builds it. */
static int index_of_file(struct search *search, int fd, const struct file_stamp *stamp,
                         const char *label, struct symbols **symbols)
{
    struct cache *cache = search->cache;
    const struct module_file *module = search->module;
    struct module_source source = {fd, *stamp, module->kind, label};
    struct cache_key key = key_of(search, stamp, label);
    int error = cache_load(cache, &key, CURRENT_ONLY, symbols);
    if (*symbols && !(module->needs_whole && (*symbols)->parts.share) &&
        (error = cache_attach(cache, *symbols, &source)) == 0) {
        cache_forget_attempts(cache, cache_name_module(&source));
        return 0;
    }
    symbols_release(*symbols);
    *symbols = NULL;
    if (error < 0)
        return error;
    if (!cache_has_given_up(cache, cache_name_module(&source)))
        return cache_job_create(cache, module->needs_whole ? INDEXER_WHOLE : INDEXER_PART, &key,
                                &source, search->job);
    *symbols = symbols_without_index("it, or its debug file, kept changing while it was indexed");
    return *symbols ? 0 : -ENOMEM;
}

/* `is_certain` says that this is the file that the process loaded, whatever its build-id. */
static int try_file(struct search *search, int fd, const struct file_stamp *stamp,
                    const char *label, bool is_certain)
{
    bool knows_build_id = search->module->build_id.size;
    if (!is_certain && !knows_build_id)
        return miss(search, search->module->unverified
                                ? "the file may be of another build, and has no build-id to tell"
                                : "the file has changed, and has no build-id to match it by");
    struct symbols *symbols;
    int error = index_of_file(search, fd, stamp, label, &symbols);
    if (error < 0)
        return error;
    if (!knows_build_id || has_build_id(search, symbols) || (is_certain && !symbols_index(symbols)))
        return found(search, symbols);
    search->was_other_file = symbols_index(symbols);
    bool was_read = symbols_index(symbols) && index_info(symbols_index(symbols))->machine;
    miss(search, "%s", was_read ? OTHER_BUILD : symbols_problem(symbols) ?: OTHER_BUILD);
    symbols_release(symbols);
    return NOT_FOUND;
}

static int refuse_reused_build_id(struct search *search)
{
    search->problem[0] = '\0';
    return miss(search, "its own file is gone, and different builds share its build-id");
}

/* The same for a file that is known not to be the one that the process loaded. */
static int try_other_file(struct search *search, int fd, const struct file_stamp *stamp)
{
    const struct module_file *module = search->module;
    int result = try_file(search, fd, stamp, module->path, false);
    if (result != FOUND)
        return result;
    struct build_id_links links;
    build_id_links_read(search->cache->options.directory, &module->build_id, &links);
    if (!links.ambiguous)
        return FOUND;
    symbols_release(*search->symbols);
    *search->symbols = NULL;
    return refuse_reused_build_id(search);
}

/* A removed executable has a new ctime, and so a new key. Its old index is still right. */
static int try_index_from_before_removal(struct search *search, const struct file_stamp *stamp)
{
    struct cache *cache = search->cache;
    struct build_id_links links;
    build_id_links_read(cache->options.directory, &search->module->build_id, &links);
    for (size_t i = 0; i < links.count && !links.ambiguous; i++) {
        if (!file_stamp_same_contents(&links.links[i].stamp, stamp))
            continue;
        struct cache_key key = key_of(search, &links.links[i].stamp, search->module->path);
        struct symbols *symbols;
        int error = cache_load(cache, &key, CURRENT_ONLY, &symbols);
        if (error < 0)
            return error;
        const struct module_file *module = search->module;
        struct module_source source = {module->fd, links.links[i].stamp, module->kind,
                                       module->path};
        if (has_build_id(search, symbols) && cache_attach(cache, symbols, &source) == 0)
            return found(search, symbols);
        symbols_release(symbols);
    }
    return NOT_FOUND;
}

static bool is_copy_from_memory(const struct module_file *module, struct stat *status)
{
    return fstat(module->fd, status) == 0 && !status->st_nlink &&
           status->st_mode == (S_IFREG | WIRE_COPY_MODE);
}

/* It has only the exported names, and a new stamp each time, so it comes after all else. */
static int try_copy_from_memory(struct search *search)
{
    struct stat status;
    if (worth_of(search->last_resort) > WORTH_NOTHING ||
        !is_copy_from_memory(search->module, &status))
        return NOT_FOUND;
    struct file_stamp stamp = file_stamp_of(&status);
    return try_file(search, search->module->fd, &stamp, search->module->path, true);
}

static int try_descriptor(struct search *search)
{
    const struct module_file *module = search->module;
    struct stat status;
    if (module->fd < 0 || is_copy_from_memory(module, &status))
        return NOT_FOUND;
    if (fstat(module->fd, &status) < 0 || !S_ISREG(status.st_mode))
        return miss(search, "its descriptor is not that of a regular file");
    int flags = fcntl(module->fd, F_GETFL);
    if (flags < 0 || (flags & O_PATH) || (flags & O_ACCMODE) == O_WRONLY)
        return miss(search, "its descriptor is not open for reading");

    struct file_stamp stamp = file_stamp_of(&status);
    if (module->stamp.inode && !file_stamp_same_contents(&stamp, &module->stamp))
        return NOT_FOUND; /* it was overwritten since the report */
    int result = status.st_nlink ? NOT_FOUND : try_index_from_before_removal(search, &stamp);
    return result ?: try_file(search, module->fd, &stamp, module->path, !module->unverified);
}

static int try_reported_stamp(struct search *search)
{
    const struct module_file *module = search->module;
    if (!module->stamp.inode || (module->unverified && !module->build_id.size))
        return NOT_FOUND;
    struct cache_key key = key_of(search, &module->stamp, module->path);
    for (enum staleness staleness = CURRENT_ONLY; staleness <= STALE_TOO; staleness++) {
        struct symbols *symbols;
        int error = cache_load(search->cache, &key, staleness, &symbols);
        if (error < 0)
            return error;
        if (!symbols || (module->build_id.size && !has_build_id(search, symbols)))
            symbols_release(symbols);
        else if (staleness == CURRENT_ONLY && !is_partial_for_good(symbols))
            return found(search, symbols);
        else
            keep_better(&search->last_resort, symbols);
    }
    return NOT_FOUND;
}

static int try_path(struct search *search)
{
    const struct module_file *module = search->module;
    struct file_stamp stamp;
    if (!*module->path)
        return NOT_FOUND;
    AUTO_CLOSE int fd = file_open_stamped(module->path, &stamp);
    if (error_is_shortage(fd))
        return fd;
    if (fd == -ENODEV || fd == -EISDIR)
        return miss(search, "it is not a regular file");
    if (fd < 0)
        return miss(search, "the file cannot be opened: %s", strerror(-fd));
    if (module->stamp.inode && !file_stamp_equal(&stamp, &module->stamp))
        return try_other_file(search, fd, &stamp);
    return try_file(search, fd, &stamp, module->path, !module->unverified);
}

/* Copies of one build differ in what was stripped from them, and in what lay beside them. */
static int try_linked_indexes(struct search *search, const struct build_id_links *links,
                              enum staleness staleness)
{
    struct symbols *best = NULL;
    int error = 0;
    for (size_t i = 0; i < links->count && error == 0 && worth_of(best) < WORTH_ALL; i++) {
        if (links->links[i].kind != search->module->kind &&
            (search->module->kind != INDEX_PLAIN || links->links[i].kind == INDEX_OF_NAMES))
            continue;
        struct symbols *symbols;
        error = cache_load(search->cache, &links->links[i].key, staleness, &symbols);
        if (has_build_id(search, symbols))
            keep_better(&best, symbols);
        else
            symbols_release(symbols);
    }
    if (error == 0 && worth_of(best) >= WORTH_SOME_LINES)
        return found(search, best);
    keep_better(&search->last_resort, best);
    return error;
}

static int try_debug_roots(struct search *search)
{
    const struct cache *cache = search->cache;
    for (size_t i = 0; i < cache->root_count; i++) {
        struct folder_path path = folder_debug_path(cache->roots[i], &search->module->build_id);
        struct file_stamp stamp;
        AUTO_CLOSE int fd = file_open_stamped(path.text, &stamp);
        if (error_is_shortage(fd))
            return fd;
        int result = fd < 0 ? NOT_FOUND : try_file(search, fd, &stamp, path.text, false);
        if (result != NOT_FOUND)
            return result;
        if (fd >= 0 && search->was_other_file && cache->roots[i] == cache->fetched_root)
            failure_reject_download(cache->options.directory, &search->module->build_id, path.text);
    }
    return NOT_FOUND;
}

/* A download leaves a note in the table whatever came of it, so it is asked for only once. */
static int try_download(struct search *search)
{
    const struct module_file *module = search->module;
    if (!search->cache->fetched_root)
        return NOT_FOUND;
    struct cache_key key = cache_key_of(module->build_id.bytes, module->build_id.size);
    struct symbols *note;
    int error = cache_load(search->cache, &key, CURRENT_ONLY, &note);
    if (error == 0 && !note)
        return cache_job_create_download(search->cache, &key, module, search->job);
    symbols_release(note);
    return error;
}

static int try_build_id(struct search *search)
{
    if (!search->module->build_id.size)
        return NOT_FOUND;
    struct build_id_links links;
    build_id_links_read(search->cache->options.directory, &search->module->build_id, &links);
    if (links.ambiguous)
        return refuse_reused_build_id(search);
    int result = try_linked_indexes(search, &links, CURRENT_ONLY);
    result = result ?: try_debug_roots(search);
    result = result ?: try_linked_indexes(search, &links, STALE_TOO);
    result = result ?: try_download(search);
    return result ?: miss(search, "no index or debug file has its build-id");
}

static bool is_bare_label(const struct module_file *module)
{
    struct stat status;
    return !module->stamp.inode && (fstat(module->fd, &status) < 0 || !S_ISREG(status.st_mode) ||
                                    is_copy_from_memory(module, &status));
}

int cache_find(struct cache *cache, const struct module_file *module, struct symbols **symbols,
               struct cache_job **job)
{
    static int (*const ways[])(struct search *) = {try_descriptor, try_reported_stamp, try_path,
                                                   try_build_id, try_copy_from_memory};
    *symbols = NULL;
    *job = NULL;
    struct module_file known = *module;
    known.unverified |= module->is_remote && is_bare_label(module);
    struct search search = {.cache = cache, .module = &known, .symbols = symbols, .job = job};
    int result = NOT_FOUND;
    for (size_t i = 0; i < COUNT_OF(ways) && result == NOT_FOUND; i++)
        result = ways[i](&search);
    if (result == NOT_FOUND) {
        miss(&search, "its file is not known");
        result = found(&search, search.last_resort ?: symbols_without_index("%s", search.problem));
    } else if (result == FOUND && worth_of(search.last_resort) == WORTH_PARTS) {
        keep_better(symbols, search.last_resort); /* than a stripped copy */
    } else {
        symbols_release(search.last_resort);
    }
    return result < 0 ? result : 0;
}

int cache_get(struct cache *cache, const struct module_file *module, struct symbols **symbols)
{
    struct cache_job *job;
    int error;
    while ((error = cache_find(cache, module, symbols, &job)) == -EAGAIN &&
           (error = cache_job_run(job)) == 0)
        continue;
    return error;
}
