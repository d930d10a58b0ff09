/* Running the indexer program, and taking what it made. */
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/base/cleanup.h"
#include "daemon/base/file.h"
#include "daemon/base/hex.h"
#include "daemon/base/log.h"
#include "daemon/cache/internal.h"

enum {
    /* For a failure that says nothing of the module, such as a killed indexer program. */
    MISHAP_SECONDS = 2,
    FIRST_FREE_FD = INDEXER_REPLY_FD + 1,
};

struct words {
    const char **items;
    size_t count;
};

/* Keeps a descriptor clear of the numbers that the child's are moved to. */
static int copy_fd(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    return copy < 0 ? negative_errno() : copy;
}

int cache_job_create(const struct cache_job *pattern, const char *path, struct cache_job **job)
{
    AUTO_CLOSE int fd = pattern->module_fd < 0 ? -1 : copy_fd(pattern->module_fd);
    if (pattern->module_fd >= 0 && fd < 0)
        return fd;
    size_t path_size = strlen(path) + 1;
    *job = malloc(sizeof **job + path_size);
    if (!*job)
        return -ENOMEM;
    **job = *pattern;
    (*job)->module_fd = take_fd(&fd);
    (*job)->reply_fd = -1;
    memcpy((*job)->path, path, path_size);
    return -EAGAIN;
}

void cache_job_destroy(struct cache_job *job)
{
    if (!job)
        return;
    cleanup_close(&job->module_fd);
    cleanup_close(&job->reply_fd);
    free(job);
}

const char *cache_job_key(const struct cache_job *job)
{
    return job->key.text;
}

const char *cache_symbols_key(const struct symbols *symbols)
{
    return symbols->key.text;
}

const char *cache_job_path(const struct cache_job *job)
{
    return job->path;
}

static void add_word(struct arena *arena, struct words *words, const char *word)
{
    const char **slot = arena_append(arena, &words->items, &words->count, sizeof word);
    if (slot)
        *slot = word;
}

static struct words make_arguments(const struct cache_job *job, const char *program,
                                   struct arena *arena)
{
    const struct cache *cache = job->cache;
    const struct cache_options *options = &cache->options;
    struct folder_path folder = folder_of_label(job->path);
    char digits[BUILD_ID_TEXT_SIZE + 2 * sizeof job->stamp];
    struct words words = {0};
#define ADD(...) add_word(arena, &words, arena_printf(arena, __VA_ARGS__))
    ADD("%s", program);
    ADD("--cache=%s", options->directory);
    ADD("--key=%s", job->key.text);
    if (job->module_fd < 0)
        ADD("--download=%s", hex_encode(job->wanted.bytes, job->wanted.size, digits));
    else
        ADD("--stamp=%s", hex_encode(&job->stamp, sizeof job->stamp, digits));
    ADD("--directory=%s", folder.text);
    for (size_t i = 0; i < cache->root_count; i++)
        ADD("--%s=%s", cache->roots[i] == cache->fetched_root ? "fetched-root" : "debug-root",
            cache->roots[i]);
    if (options->package_path)
        ADD("--dwp=%s", options->package_path);
    if (options->with_locals)
        ADD("--locals");
    ADD("--size-limit=%" PRIu64, options->size_limit);
    ADD("--memory-limit=%" PRIu64, options->indexer_memory_limit);
    ADD("--time-limit=%u", options->indexer_seconds_limit);
    ADD("--");
    ADD("%s", job->path);
#undef ADD
    add_word(arena, &words, NULL);
    return words;
}

/* Only what a download needs. The caller may be a sanitized program's child, with preloads. */
static struct words make_environment(struct arena *arena)
{
    static const char *const prefixes[] = {
        "DEBUGINFOD_", "http_proxy=", "https_proxy=", "all_proxy=", "no_proxy=", "SSL_CERT_"};
    struct words words = {0};
    for (char **variable = environ; variable && *variable; variable++)
        for (size_t i = 0; i < COUNT_OF(prefixes); i++)
            if (strncasecmp(*variable, prefixes[i], strlen(prefixes[i])) == 0)
                add_word(arena, &words, *variable);
    add_word(arena, &words, NULL);
    return words;
}

/* The child gets no end of its caller's pipes but standard error. Returns a positive errno. */
static int plan_descriptors(posix_spawn_file_actions_t *actions, int module_fd, int reply_fd)
{
    int error = posix_spawn_file_actions_adddup2(actions, reply_fd, INDEXER_REPLY_FD);
    if (module_fd >= 0)
        error = error ?: posix_spawn_file_actions_adddup2(actions, module_fd, INDEXER_MODULE_FD);
    else
        error = error ?: posix_spawn_file_actions_adddup2(actions, reply_fd, INDEXER_MODULE_FD);
    error = error ?: posix_spawn_file_actions_addclosefrom_np(actions, FIRST_FREE_FD);
    error = error ?: posix_spawn_file_actions_addopen(actions, 0, "/dev/null", O_RDWR, 0);
    error = error ?: posix_spawn_file_actions_adddup2(actions, 0, STDOUT_FILENO);
    int flags = fcntl(STDERR_FILENO, F_GETFD);
    if (flags < 0 || (flags & FD_CLOEXEC))
        error = error ?: posix_spawn_file_actions_adddup2(actions, 0, STDERR_FILENO);
    return error;
}

static pid_t spawn(struct words arguments, struct words environment, int module_fd, int reply_fd)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    /* In a group of its own, a key pressed at the terminal reaches only its caller. */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t pid = -1;
    int error = plan_descriptors(&actions, module_fd, reply_fd);
    if (!error)
        error = posix_spawn(&pid, arguments.items[0], &actions, &attributes,
                            (char **)arguments.items, (char **)environment.items);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error ? -error : pid;
}

static pid_t start(struct cache_job *job)
{
    AUTO_BUFFER struct buffer program = {0};
    int error = file_find_installed(INDEXER_PROGRAM, &program), pair[2];
    if (error < 0)
        return error;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();
    cleanup_close(&job->reply_fd);
    job->reply_fd = pair[0];
    AUTO_CLOSE int child_end = copy_fd(pair[1]);
    close(pair[1]);
    if (child_end < 0)
        return child_end;
    struct arena arena = {0};
    struct words arguments = make_arguments(job, buffer_text(&program), &arena);
    struct words environment = make_environment(&arena);
    pid_t pid = arena.failed ? -ENOMEM : spawn(arguments, environment, job->module_fd, child_end);
    arena_deinit(&arena);
    return pid;
}

static int fail(struct cache_job *job, int error, unsigned seconds, const char *problem)
{
    log_message("cannot index %s: %s", job->path, problem);
    cache_remember_failure(job->cache, &job->key, seconds, problem);
    return error;
}

static int fail_briefly(struct cache_job *job, int error, const char *what)
{
    char problem[INDEXER_PROBLEM_SIZE];
    snprintf(problem, sizeof problem, "%s: %s", what, strerror(-error));
    return fail(job, error, MISHAP_SECONDS, problem);
}

pid_t cache_job_start(struct cache_job *job)
{
    pid_t pid = start(job);
    return pid < 0 ? fail_briefly(job, pid, INDEXER_PROGRAM " cannot be started") : pid;
}

static bool receive_reply(struct cache_job *job, struct indexer_reply *reply, int *index_fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){reply, sizeof *reply},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    cleanup_close(&job->module_fd); /* which leaves room for the one that comes */
    ssize_t size = recvmsg(job->reply_fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    cleanup_close(&job->reply_fd);
    const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(index_fd, CMSG_DATA(header), sizeof(int));
    reply->problem[sizeof reply->problem - 1] = '\0';
    return size == sizeof *reply;
}

static int take_index(struct cache_job *job, int fd, bool stored)
{
    struct stat status;
    struct symbols *symbols;
    int error = fd < 0 ? -EMFILE : fstat(fd, &status) < 0 ? negative_errno() : 0;
    if (error < 0 || (error = symbols_open(fd, &symbols)) < 0)
        return error;
    if (stored && status.st_nlink)
        symbols->file = file_stamp_of(&status);
    symbols->is_homeless = !stored;
    symbols->just_delivered = true;
    return cache_remember(job->cache, &job->key, symbols);
}

static int fail_without_reply(struct cache_job *job, int wait_status)
{
    char problem[INDEXER_PROBLEM_SIZE];
    if (WIFSIGNALED(wait_status))
        snprintf(problem, sizeof problem, "the indexer was ended by signal %d",
                 WTERMSIG(wait_status));
    else
        snprintf(problem, sizeof problem, "the indexer exited with status %d and no result",
                 WEXITSTATUS(wait_status));
    return fail(job, -EIO, MISHAP_SECONDS, problem);
}

int cache_job_finish(struct cache_job *job, int wait_status)
{
    struct indexer_reply reply = {0};
    AUTO_CLOSE int index_fd = -1;
    if (!receive_reply(job, &reply, &index_fd))
        return fail_without_reply(job, wait_status);
    if (job->wanted.size)
        return cache_remember_failure(job->cache, &job->key, FAILURE_SECONDS, "it was asked for");
    if (reply.outcome == INDEXER_FAILED)
        return fail(job, -EIO, FAILURE_SECONDS, reply.problem);
    cache_count_attempt(job->cache, job->module);
    if (reply.outcome == INDEXER_CHANGED)
        return 0;
    int error = take_index(job, index_fd, reply.stored);
    return error < 0 ? fail_briefly(job, error, "its index cannot be mapped")
                     : reply.outcome == INDEXER_BUILT;
}

int cache_get(struct cache *cache, const struct module_file *module, struct symbols **symbols)
{
    for (;;) {
        struct cache_job *job;
        int error = cache_find(cache, module, symbols, &job);
        if (error != -EAGAIN)
            return error;
        int result = cache_job_start(job), status = 0;
        if (result >= 0) {
            /* With SIGCHLD ignored this waits all the same, and the reply has all that counts. */
            while (waitpid(result, &status, 0) < 0 && errno == EINTR)
                continue;
            result = cache_job_finish(job, status);
        }
        cache_job_destroy(job);
        if (error_is_shortage(result))
            return result;
    }
}
