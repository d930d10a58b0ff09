#include "daemon/indexer/download.h"

#include <libgen.h>
#include <stdio.h>
#include <sys/wait.h>

#include "daemon/indexer/build_lock.h"
#include "daemon/indexer/child.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/cache/evict.h"
#include "lib/cache/failure.h"

enum {
    DOWNLOADS_MAX = 4 /* for one index: its debug file and a dwz file, with room to spare */
};

static int run_fetcher(const struct indexer_settings *settings, const struct build_id *id,
                       const char *scratch, const char *destination,
                       struct indexer_problem *problem)
{
    AUTO_BUFFER struct buffer program = {0};
    if (file_find_installed(FETCHER_PROGRAM, &program) < 0)
        return indexer_fail(problem, -ENOEXEC, FETCHER_PROGRAM " is not installed");
    char digits[BUILD_ID_TEXT_SIZE], size_limit[24];
    hex_encode(id->bytes, id->size, digits);
    snprintf(size_limit, sizeof size_limit, "%ju", (uintmax_t)settings->size_limit);
    pid_t fetcher = child_fork();
    if (fetcher == 0) {
        closefrom(STDERR_FILENO + 1);
        execl(buffer_text(&program), buffer_text(&program), "--size-limit", size_limit, "--scratch",
              scratch, digits, destination, NULL);
        _exit(ENOEXEC);
    }
    int status = 0;
    int error = fetcher < 0 ? fetcher : child_wait(fetcher, settings->seconds_limit, &status);
    if (error == -ETIME)
        return indexer_fail(problem, error, "the download took longer than its limit of %u s",
                            settings->seconds_limit);
    error = error ?: WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
    if (error == -ENOENT)
        return indexer_fail(problem, error, "no server has the file");
    if (error == -EREMOTEIO)
        return indexer_fail(problem, error, "the download failed: a server answered with an error");
    return indexer_fail(problem, error, "the download failed: %s", strerror(-error));
}

static bool download_locked(const struct indexer_settings *settings, const char *label,
                            const struct build_id *id, const struct cache_key *key)
{
    struct folder_path destination = folder_debug_path(settings->fetched_root, id);
    if (file_stamp_at(destination.text).inode)
        return true;
    struct indexer_problem problem;
    if (failure_of_download(settings->cache, id, &problem))
        return false;

    struct folder_path parent = destination;
    AUTO_CLOSE int directory = file_make_directory(dirname(parent.text));
    if (directory < 0)
        return false;
    struct folder_path scratch = folder_path(settings->cache, key->text, SUFFIX_TEMPORARY);
    folder_remove(scratch.text);
    int error = run_fetcher(settings, id, scratch.text, destination.text, &problem);
    folder_remove(scratch.text);
    bool has_answered = error == 0 || error == -ENOENT || error == -EFBIG;
    failure_note_server(settings->cache, id, has_answered ? NULL : problem.text);
    if (error < 0 && error != -ENOENT)
        log_message("debuginfod gave nothing for %s: %s", label, problem.text);
    if (error < 0) {
        failure_record_download(settings->cache, id, problem.text);
        return false;
    }
    deadline_set(BRIEF_LOCK_SECONDS);
    evict_after_adding(settings->cache, settings->size_limit, destination.text,
                       file_stamp_at(destination.text).size);
    deadline_set(0);
    return true;
}

bool download_debug_file(const struct indexer_settings *settings, const char *label,
                         const struct build_id *id)
{
    struct cache_key key = cache_key_of(id->bytes, id->size);
    struct build_lock lock;
    bool done = build_lock_take(&lock, settings->cache, &key) == 0 &&
                download_locked(settings, label, id, &key);
    build_lock_release(&lock);
    return done;
}

/* The worker has compared the build-ids, so that no download is parsed outside the sandbox. */
static bool remove_if_rejected(const struct indexer_settings *settings,
                               const struct index_search *search)
{
    struct folder_path path = folder_debug_path(settings->fetched_root, &search->wanted);
    struct file_stamp now = file_stamp_at(path.text);
    if (search->outcome != SEARCH_REJECTED || !file_stamp_equal(&now, &search->stamp))
        return false;
    failure_reject_download(settings->cache, &search->wanted, path.text);
    return true;
}

bool download_wanted(const struct indexer_settings *settings, const char *label,
                     struct index *index)
{
    struct index_search search;
    bool found_more = false;
    size_t step = 0;
    for (int i = 0;
         i < DOWNLOADS_MAX && folder_index_wants(index, settings->fetched_root, &step, &search);
         i++)
        found_more |= !remove_if_rejected(settings, &search) &&
                      download_debug_file(settings, label, &search.wanted);
    return found_more;
}
