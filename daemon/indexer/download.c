#include "daemon/indexer/download.h"

#include <libgen.h>
#include <stdio.h>

#include "daemon/base/cleanup.h"
#include "daemon/base/file.h"
#include "daemon/base/hex.h"
#include "daemon/cache/evict.h"
#include "daemon/indexer/child.h"
#include "daemon/indexer/failure.h"

enum {
    DOWNLOADS_MAX = 4 /* for one index: its debug file and a dwz file, with room to spare */
};

static bool run_fetcher(const struct indexer_request *request, const struct build_id *id,
                        const char *scratch, const char *destination)
{
    AUTO_BUFFER struct buffer program = {0};
    if (file_find_installed(FETCHER_PROGRAM, &program) < 0)
        return false;
    char digits[BUILD_ID_TEXT_SIZE], size_limit[24];
    hex_encode(id->bytes, id->size, digits);
    snprintf(size_limit, sizeof size_limit, "%ju", (uintmax_t)request->size_limit);
    pid_t fetcher = child_fork();
    if (fetcher == 0) {
        closefrom(STDERR_FILENO + 1);
        execl(buffer_text(&program), buffer_text(&program), "--size-limit", size_limit, "--scratch",
              scratch, digits, destination, NULL);
        _exit(EXIT_FAILURE);
    }
    int status;
    return fetcher > 0 && child_wait(fetcher, request->seconds_limit, &status) == 0 && status == 0;
}

static bool download_locked(const struct indexer_request *request, const struct build_id *id,
                            const struct cache_key *key)
{
    struct folder_path destination = folder_debug_path(request->fetched_root, id);
    if (file_stamp_at(destination.text).inode)
        return true;
    const char *servers = getenv(ENV_DEBUGINFOD) ?: "";
    struct indexer_problem problem = {"no debuginfod server gave the file"};
    if (failure_is_on_record(request->cache, key, servers, &problem))
        return false;

    struct folder_path parent = destination;
    AUTO_CLOSE int directory = file_make_directory(dirname(parent.text));
    struct folder_path scratch = folder_path(request->cache, key->text, SUFFIX_TEMPORARY);
    folder_remove(scratch.text);
    bool done = directory >= 0 && run_fetcher(request, id, scratch.text, destination.text);
    folder_remove(scratch.text);
    if (done)
        evict_after_adding(request->cache, request->size_limit, destination.text,
                           file_stamp_at(destination.text).size);
    else
        failure_record(request->cache, key, servers, &problem);
    return done;
}

bool download_debug_file(const struct indexer_request *request, const struct build_id *id)
{
    struct cache_key key = cache_key_of(id->bytes, id->size);
    deadline_set(request->seconds_limit);
    int lock = folder_lock(request->cache, key.text, true);
    deadline_set(0);
    bool done = lock >= 0 && download_locked(request, id, &key);
    folder_unlock(request->cache, key.text, lock);
    return done;
}

/* The worker has compared the build-ids, so that no download is parsed outside the sandbox. */
static bool remove_if_rejected(const struct indexer_request *request,
                               const struct index_search *search)
{
    struct folder_path path = folder_debug_path(request->fetched_root, &search->wanted);
    struct file_stamp now = file_stamp_at(path.text);
    if (search->outcome != SEARCH_REJECTED || !file_stamp_equal(&now, &search->stamp))
        return false;
    unlink(path.text);
    return true;
}

bool download_wanted(const struct indexer_request *request, struct index *index)
{
    struct index_search search;
    bool found_more = false;
    size_t step = 0;
    for (int i = 0;
         i < DOWNLOADS_MAX && folder_index_wants(index, request->fetched_root, &step, &search); i++)
        found_more |=
            !remove_if_rejected(request, &search) && download_debug_file(request, &search.wanted);
    return found_more;
}
