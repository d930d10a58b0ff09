#include "lib/cache/debug_files.h"

#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/cache/evict.h"
#include "lib/cache/failure.h"
#include "lib/cache/internal.h"

const char *cache_debug_root(const struct cache *cache, size_t number)
{
    return number < cache->root_count ? cache->roots[number] : NULL;
}

bool cache_can_download(const struct cache *cache)
{
    return cache->fetched_root;
}

static int run_fetcher(const struct cache *cache, const struct build_id *id, bool wants_program,
                       const char *scratch, const char *destination)
{
    AUTO_BUFFER struct buffer program = {0};
    if (file_find_installed(FETCHER_PROGRAM, &program) < 0)
        return -ENOEXEC;
    char digits[BUILD_ID_TEXT_SIZE], size_limit[24];
    hex_encode(id->bytes, id->size, digits);
    snprintf(size_limit, sizeof size_limit, "%ju", (uintmax_t)cache->options.size_limit);
    const char *path = buffer_text(&program);
    pid_t fetcher = fork();
    if (fetcher == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(cache->options.indexer_seconds_limit);
        execl(path, path, "--size-limit", size_limit, "--scratch", scratch, digits, destination,
              wants_program ? "--program" : NULL, NULL);
        _exit(ENOEXEC);
    }
    int status;
    if (fetcher < 0 || TEMP_FAILURE_RETRY(waitpid(fetcher, &status, 0)) < 0)
        return negative_errno();
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -ETIME;
}

static bool download(const struct cache *cache, const struct module_file *module,
                     bool wants_program, const struct cache_key *key, const char *destination)
{
    const char *folder = cache->options.directory, *servers = getenv(ENV_DEBUGINFOD) ?: "";
    struct indexer_problem problem;
    if (file_stamp_at(destination).inode || failure_is_on_record(folder, key, servers, &problem))
        return false;
    struct folder_path scratch = folder_path(folder, key->text, SUFFIX_TEMPORARY);
    int error = run_fetcher(cache, &module->build_id, wants_program, scratch.text, destination);
    folder_remove(scratch.text);
    if (error < 0 && error != -ENOENT)
        log_error(error, "debuginfod gave nothing for %s", module->path);
    if (error < 0)
        failure_record(folder, key, servers, strerror(-error));
    else
        evict_after_adding(folder, cache->options.size_limit, destination,
                           file_stamp_at(destination).size);
    return error == 0;
}

bool cache_download(struct cache *cache, const struct module_file *module, bool wants_program)
{
    if (!cache->fetched_root || !module->build_id.size)
        return false;
    struct folder_path destination = folder_debug_path(cache->fetched_root, &module->build_id);
    struct folder_path parent = destination;
    size_t length = strlen(destination.text);
    if (!length || length + sizeof SUFFIX_FETCHED_PROGRAM > sizeof destination.text)
        return false;
    if (wants_program)
        memcpy(destination.text + length - strlen(SUFFIX_DEBUG), SUFFIX_FETCHED_PROGRAM,
               sizeof SUFFIX_FETCHED_PROGRAM);
    AUTO_CLOSE int directory = file_make_directory(dirname(parent.text));
    struct cache_key key = cache_key_of(destination.text, strlen(destination.text));
    /* Whoever holds the lock may be suspended, so it is not waited for. */
    int lock = directory < 0 ? directory : folder_lock(cache->options.directory, key.text, false);
    bool has_come = lock >= 0 && download(cache, module, wants_program, &key, destination.text);
    folder_unlock(cache->options.directory, key.text, lock);
    return has_come;
}
