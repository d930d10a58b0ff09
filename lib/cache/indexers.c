/* The indexer programs of one cache. One that has done a job is kept for the next. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/spawn.h"
#include "lib/cache/internal.h"

static const char **make_arguments(const struct cache *cache, const char *program,
                                   struct arena *arena)
{
    const struct cache_options *options = &cache->options;
    const char **words = NULL;
    size_t count = 0;
#define ADD(...) arena_append_text(arena, &words, &count, arena_printf(arena, __VA_ARGS__))
    ADD("%s", program);
    ADD("--cache=%s", options->directory);
    for (size_t i = 0; i < cache->root_count; i++)
        ADD("--%s=%s", cache->roots[i] == cache->fetched_root ? "fetched-root" : "debug-root",
            cache->roots[i]);
    if (options->package_path)
        ADD("--dwp=%s", options->package_path);
    ADD("--size-limit=%" PRIu64, options->size_limit);
    ADD("--small-size=%" PRIu64, options->small_module_size);
    ADD("--memory-limit=%" PRIu64, options->indexer_memory_limit);
    ADD("--time-limit=%u", options->indexer_seconds_limit);
#undef ADD
    arena_append_text(arena, &words, &count, NULL);
    return words;
}

/* Only what a download needs. The caller may be a sanitized program's child, with preloads. */
static const char **make_environment(struct arena *arena)
{
    static const char *const prefixes[] = {
        "DEBUGINFOD_", "http_proxy=", "https_proxy=", "all_proxy=", "no_proxy=", "SSL_CERT_"};
    const char **words = NULL;
    size_t count = 0;
    for (char **variable = environ; variable && *variable; variable++)
        for (size_t i = 0; i < COUNT_OF(prefixes); i++)
            if (strncasecmp(*variable, prefixes[i], strlen(prefixes[i])) == 0)
                arena_append_text(arena, &words, &count, *variable);
    arena_append_text(arena, &words, &count, NULL);
    return words;
}

/* The child gets no end of its caller's pipes but standard error. In a group of its own, a key
 * pressed at the terminal reaches only its caller. */
static pid_t spawn(const char **arguments, const char **environment, int channel)
{
    int errors = fcntl(STDERR_FILENO, F_GETFD) == 0 ? STDERR_FILENO : -1;
    const int fds[] = {-1, -1, errors, [INDEXER_CHANNEL_FD] = channel};
    return spawn_program(arguments, environment, fds, COUNT_OF(fds),
                         POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
}

static int start(const struct cache *cache, struct indexer *indexer)
{
    AUTO_BUFFER struct buffer program = {0};
    int error = file_find_installed(INDEXER_PROGRAM, &program), pair[2];
    if (error < 0)
        return error;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();
    AUTO_CLOSE int ours = pair[0], theirs = pair[1];
    struct arena arena = {0};
    const char **arguments = make_arguments(cache, buffer_text(&program), &arena);
    const char **environment = make_environment(&arena);
    pid_t pid = arena.failed ? -ENOMEM : spawn(arguments, environment, theirs);
    arena_deinit(&arena);
    if (pid > 0)
        *indexer = (struct indexer){.pid = pid, .channel = take_fd(&ours)};
    return pid < 0 ? pid : 0;
}

static bool has_hung_up(const struct indexer *indexer)
{
    return poll(&(struct pollfd){.fd = indexer->channel}, 1, 0) > 0;
}

static void ask_to_end(const struct indexer *indexer)
{
    /* If SIGCHLD is ignored, the pid of one that has ended may be another's by now. */
    if (!has_hung_up(indexer)) {
        kill(indexer->pid, SIGTERM);
        kill(indexer->pid, SIGCONT);
    }
}

int indexer_end(struct indexer *indexer)
{
    int status = 0;
    if (!indexer->pid)
        return status;
    ask_to_end(indexer);
    close(indexer->channel);
    TEMP_FAILURE_RETRY(waitpid(indexer->pid, &status, 0));
    indexer->pid = 0;
    return status;
}

int indexers_take(struct cache *cache, const struct cache_key *key, struct indexer *indexer)
{
    while (cache->idle_count) {
        size_t chosen = 0;
        while (chosen + 1 < cache->idle_count &&
               strcmp(cache->idle[chosen].latest_part.text, key->text) != 0)
            chosen++;
        *indexer = cache->idle[chosen];
        cache->idle[chosen] = cache->idle[--cache->idle_count];
        if (!has_hung_up(indexer))
            return 0;
        indexer_end(indexer);
    }
    return start(cache, indexer);
}

void indexers_give_back(struct cache *cache, struct indexer *indexer)
{
    if (cache->idle_count == CACHE_IDLE_INDEXERS)
        indexer_end(indexer);
    else
        cache->idle[cache->idle_count++] = *indexer;
    indexer->pid = 0;
}

void cache_dismiss_indexers(struct cache *cache)
{
    for (size_t i = 0; cache && i < cache->idle_count; i++)
        ask_to_end(&cache->idle[i]);
}

void indexers_end_idle(struct cache *cache)
{
    cache_dismiss_indexers(cache);
    while (cache->idle_count)
        indexer_end(&cache->idle[--cache->idle_count]);
}
