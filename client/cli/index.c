/* symctl index: fills the cache ahead of need, several modules at a time. */
#include <elf.h>
#include <fts.h>
#include <poll.h>
#include <stdio.h>

#include "client/cli/common/command.h"
#include "client/cli/common/progress_bar.h"
#include "lib/base/arena.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/cores.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/local/local_cache.h"

enum {
    JOBS_MAX = 64,
    DEFAULT_JOBS_MAX = 8,
};

struct module {
    const char *path;
    uint64_t size;
    struct cache_job *job; /* while it is being indexed */
    int reply_fd;
    bool built;
};

struct indexing {
    char **paths;
    uint64_t jobs;
    struct cache *cache;
    struct module *modules;
    size_t count;
    struct module *running[JOBS_MAX];
    size_t running_count;
    size_t done, built, cached, without_lines, failed;
    struct arena arena;
};

static const char help[] =
    "Put modules in the cache before any report needs them. Folders are searched for "
    "executables and shared libraries.\vExample:\n"
    "  symctl index build /lib/x86_64-linux-gnu/libc.so.6";

/* Object files and .dwo files are never loaded, so no report needs their index. */
static bool is_loadable(const char *path)
{
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
    uint8_t header[EI_NIDENT + 2];
    if (fd < 0 || read(fd, header, sizeof header) != sizeof header ||
        memcmp(header, ELFMAG, SELFMAG) != 0)
        return false;
    uint8_t type = header[EI_NIDENT + (header[EI_DATA] == ELFDATA2MSB)];
    return type == ET_EXEC || type == ET_DYN;
}

static void add_entry(struct indexing *work, const FTSENT *entry)
{
    if (entry->fts_errno && entry->fts_info != FTS_DP) {
        log_error(-entry->fts_errno, "cannot read %s", entry->fts_path);
        work->failed++;
        return;
    }
    bool was_named = entry->fts_level == FTS_ROOTLEVEL && !S_ISDIR(entry->fts_statp->st_mode);
    if (!was_named && (entry->fts_info != FTS_F || !is_loadable(entry->fts_path)))
        return;
    struct module module = {arena_copy_string(&work->arena, entry->fts_path),
                            .size = (uint64_t)entry->fts_statp->st_size};
    arena_append_copy(&work->arena, &work->modules, &work->count, &module, sizeof module);
}

/* The largest go first, so that no core is left with a long job at the end. */
static int compare_modules(const void *left, const void *right)
{
    const struct module *a = left, *b = right;
    return a->size != b->size ? (a->size > b->size ? -1 : 1) : strcmp(a->path, b->path);
}

static int collect_modules(struct indexing *work)
{
    FTS *walk = fts_open(work->paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return negative_errno();
    for (const FTSENT *entry; (entry = fts_read(walk));)
        add_entry(work, entry);
    fts_close(walk);
    if (work->count)
        qsort(work->modules, work->count, sizeof *work->modules, compare_modules);
    return work->arena.failed ? -ENOMEM : 0;
}

static void erase_bar(void *bar, const char *message)
{
    (void)message;
    progress_bar_erase(bar);
}

static void count_result(struct indexing *work, const struct module *module,
                         const struct local_module *result)
{
    const char *error = local_module_error(result);
    work->done++;
    if (error)
        log_message("cannot read %s: %s", module->path, error);
    if (error || !cache_could_store(result->symbols)) { /* of which the indexer has told */
        work->failed++;
        return;
    }
    *(module->built ? &work->built : &work->cached) += 1;
    work->without_lines += !index_info(symbols_index(result->symbols))->has_lines;
}

/* Takes a module as far as it goes without waiting: to its result, or to a running indexer. */
static void advance(struct indexing *work, struct module *module)
{
    AUTO_MODULE struct local_module result = {
        .file = {.fd = -1, .path = module->path, .needs_whole = true}};
    for (int tries = 0; tries < 2; tries++) {
        if (cache_find(work->cache, &result.file, &result.symbols, &module->job) != -EAGAIN)
            break;
        if ((module->reply_fd = cache_job_start(module->job)) >= 0) {
            work->running[work->running_count++] = module;
            return;
        }
        cache_job_destroy(module->job);
    }
    count_result(work, module, &result);
}

static void finish_one(struct indexing *work)
{
    struct pollfd replies[JOBS_MAX];
    for (size_t i = 0; i < work->running_count; i++)
        replies[i] = (struct pollfd){.fd = work->running[i]->reply_fd, .events = POLLIN};
    poll(replies, work->running_count, -1);
    for (size_t i = 0; i < work->running_count; i++) {
        struct module *module = work->running[i];
        if (!replies[i].revents)
            continue;
        work->running[i] = work->running[--work->running_count];
        module->built |= cache_job_finish(module->job) > 0;
        cache_job_destroy(module->job);
        advance(work, module);
        return;
    }
}

static void index_all(struct indexing *work)
{
    struct progress_bar bar = {0};
    log_observe(erase_bar, &bar);
    for (size_t next = 0; work->done < work->count;) {
        if (next < work->count && work->running_count < work->jobs)
            advance(work, &work->modules[next++]);
        else
            finish_one(work);
        const struct module *shown =
            work->running_count ? *work->running : &work->modules[next - 1];
        progress_bar_draw(&bar, work->done, work->count, file_base_name(shown->path));
    }
    progress_bar_erase(&bar);
    log_observe(NULL, NULL);
    printf("%zu indexed, %zu in the cache already, %zu failed; %zu without line numbers\n",
           work->built, work->cached, work->failed, work->without_lines);
}

int command_index(int argc, char **argv)
{
    struct indexing work = {.jobs = cores_count(DEFAULT_JOBS_MAX)};
    const struct option_row rows[] = {{"jobs", 'j', "N",
                                       "Index N modules at once (default: one a core, at most 8)",
                                       .number = &work.jobs, .least = 1, .most = JOBS_MAX},
                                      {0}};
    struct command_line line = {"PATH...", help, rows, .rest = &work.paths,
                                .missing = "a file or a folder is needed"};
    command_line_parse(&line, argc, argv);

    int error = collect_modules(&work);
    if (error < 0)
        log_error(error, "cannot list the modules");
    else if ((error = local_cache_open((struct cache_options){0}, &work.cache)) == 0)
        index_all(&work);
    local_cache_close(&work.cache);
    arena_deinit(&work.arena);
    return error < 0 || work.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
