/* symd-indexer: builds one module's index in a sandboxed child, for the cache or into a file. */
#include <argp.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "daemon/base/arena.h"
#include "daemon/base/cleanup.h"
#include "daemon/base/file.h"
#include "daemon/base/hex.h"
#include "daemon/base/log.h"
#include "daemon/cache/cache.h"
#include "daemon/indexer/download.h"
#include "daemon/indexer/publish.h"
#include "daemon/indexer/worker.h"
#include "proto/places.h"

enum {
    DEFAULT_THREADS_MAX = 8,
    THREADS_MAX = 64,
};

enum option_key {
    OPTION_OUTPUT = 'o',
    OPTION_THREADS = 256,
    OPTION_REVERSE,
    OPTION_LOCALS,
    OPTION_DEBUG_ROOT,
    OPTION_PACKAGE,
    OPTION_MEMORY_LIMIT,
    OPTION_TIME_LIMIT,
    OPTION_CACHE,
    OPTION_KEY,
    OPTION_STAMP,
    OPTION_DIRECTORY,
    OPTION_FETCHED_ROOT,
    OPTION_SIZE_LIMIT,
    OPTION_DOWNLOAD,
};

static const struct argp_option options[] = {
    {"output", OPTION_OUTPUT, "FILE", 0, "Write the index to FILE", 0},
    {"threads", OPTION_THREADS, "N", 0, "Use N threads (default: one a core, at most 8)", 0},
    {"reverse", OPTION_REVERSE, NULL, 0, "Visit units and symbols backwards", 0},
    {"locals", OPTION_LOCALS, NULL, 0, "Also index local variables", 0},
    {"debug-root", OPTION_DEBUG_ROOT, "FOLDER", 0,
     "Search FOLDER for debug files; may be repeated (default: /usr/lib/debug)", 0},
    {"dwp", OPTION_PACKAGE, "FILE", 0, "Try this DWARF package first", 0},
    {"memory-limit", OPTION_MEMORY_LIMIT, "BYTES", 0, "Allocate no more (default: 16 GiB)", 0},
    {"time-limit", OPTION_TIME_LIMIT, "SECONDS", 0, "Take no longer (default: 300)", 0},
    /* What the cache passes, in place of --output. */
    {"cache", OPTION_CACHE, "FOLDER", OPTION_HIDDEN, NULL, 0},
    {"key", OPTION_KEY, "HEX", OPTION_HIDDEN, NULL, 0},
    {"stamp", OPTION_STAMP, "HEX", OPTION_HIDDEN, NULL, 0},
    {"directory", OPTION_DIRECTORY, "FOLDER", OPTION_HIDDEN, NULL, 0},
    {"fetched-root", OPTION_FETCHED_ROOT, "FOLDER", OPTION_HIDDEN, NULL, 0},
    {"size-limit", OPTION_SIZE_LIMIT, "BYTES", OPTION_HIDDEN, NULL, 0},
    {"download", OPTION_DOWNLOAD, "BUILD-ID", OPTION_HIDDEN, NULL, 0},
    {0}};

struct invocation {
    struct indexer_request request;
    const char *output;
    struct build_id download;
    struct arena arena;
};

static uint64_t parse_number(struct argp_state *state, const char *text, uint64_t most)
{
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (*end || *text == '-' || value < 1 || value > most)
        argp_error(state, "'%s' is not a number from 1 to %ju", text, (uintmax_t)most);
    return value;
}

static void add_root(struct invocation *invocation, const char *root)
{
    struct build_request *build = &invocation->request.build;
    const char **slot = arena_append(&invocation->arena, &build->debug_roots,
                                     &build->debug_root_count, sizeof root);
    if (slot)
        *slot = root;
}

static error_t parse_cache_option(int key, const char *argument, struct invocation *invocation)
{
    struct indexer_request *request = &invocation->request;
    switch (key) {
    case OPTION_CACHE:
        request->cache = argument;
        return 0;
    case OPTION_KEY:
        snprintf(request->key.text, sizeof request->key.text, "%s", argument);
        return 0;
    case OPTION_STAMP:
        return strlen(argument) == 2 * sizeof request->stamp &&
                       hex_decode(argument, strlen(argument), (uint8_t *)&request->stamp)
                   ? 0
                   : EINVAL;
    case OPTION_DIRECTORY:
        request->build.directory = argument;
        return 0;
    case OPTION_FETCHED_ROOT:
        request->fetched_root = argument;
        add_root(invocation, argument);
        return 0;
    case OPTION_DOWNLOAD:
        return hex_parse_build_id(argument, strlen(argument), &invocation->download) ? 0 : EINVAL;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct invocation *invocation = state->input;
    struct indexer_request *request = &invocation->request;
    if (key == OPTION_OUTPUT)
        invocation->output = argument;
    else if (key == OPTION_THREADS)
        request->build.threads = (unsigned)parse_number(state, argument, THREADS_MAX);
    else if (key == OPTION_REVERSE)
        request->build.reverse = true;
    else if (key == OPTION_LOCALS)
        request->build.with_locals = true;
    else if (key == OPTION_DEBUG_ROOT)
        add_root(invocation, argument);
    else if (key == OPTION_PACKAGE)
        request->build.package_path = argument;
    else if (key == OPTION_MEMORY_LIMIT)
        request->memory_limit = parse_number(state, argument, UINT64_MAX);
    else if (key == OPTION_TIME_LIMIT)
        request->seconds_limit = (unsigned)parse_number(state, argument, UINT_MAX / 2);
    else if (key == OPTION_SIZE_LIMIT)
        request->size_limit = parse_number(state, argument, UINT64_MAX);
    else if (key == ARGP_KEY_ARG && !request->label)
        request->label = argument;
    else if (key == ARGP_KEY_END && (!request->label || !(invocation->output || request->cache)))
        argp_error(state, "a module and --output are needed");
    else
        return parse_cache_option(key, argument, invocation);
    return 0;
}

static unsigned default_threads(void)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) < 0 ? INT_MAX : CPU_COUNT(&cores);
    return count < DEFAULT_THREADS_MAX ? (unsigned)count : DEFAULT_THREADS_MAX;
}

/* Where the open module is now: "" if it is removed, or lies in another mount namespace. */
static const char *find_real_path(struct arena *arena, int fd)
{
    AUTO_FREE char *path = realpath(arena_printf(arena, "/proc/self/fd/%d", fd), NULL);
    struct stat status;
    struct file_stamp there = file_stamp_at(path ?: "");
    if (!path || fstat(fd, &status) < 0 || status.st_ino != there.inode ||
        status.st_dev != there.device)
        return "";
    return arena_printf(arena, "%s", path);
}

static int write_file(struct invocation *invocation)
{
    struct indexer_request *request = &invocation->request;
    AUTO_CLOSE int module = file_open_regular(AT_FDCWD, request->label, 0);
    if (module < 0)
        return log_error(module, "cannot open %s", request->label);
    AUTO_CLOSE int output = open(invocation->output, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (output < 0)
        return log_error(negative_errno(), "cannot create %s", invocation->output);
    struct folder_path directory = folder_of_label(request->label);
    request->build.module_fd = module;
    request->build.real_path = find_real_path(&invocation->arena, module);
    request->build.directory = arena_printf(&invocation->arena, "%s", directory.text);
    if (!request->build.debug_root_count)
        add_root(invocation, SYSTEM_DEBUG_ROOT);
    struct indexer_problem problem;
    int error = worker_run(request, output, &problem);
    if (error < 0)
        log_message("cannot index %s: %s", request->label, problem.text);
    return error;
}

static int send_reply(struct indexer_reply *reply, int index_fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){reply, sizeof *reply}, .msg_iovlen = 1};
    if (index_fd >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        header->cmsg_len = CMSG_LEN(sizeof(int));
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(header), &index_fd, sizeof(int));
    }
    return sendmsg(INDEXER_REPLY_FD, &message, MSG_NOSIGNAL) < 0 ? negative_errno() : 0;
}

/* The worker must not be handed a descriptor through which it could change the module. */
static int read_only(struct arena *arena, int fd)
{
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return fd;
    return file_open_regular(AT_FDCWD, arena_printf(arena, "/proc/self/fd/%d", fd), 0);
}

static int serve_cache(struct invocation *invocation)
{
    struct indexer_request *request = &invocation->request;
    /* The caller may have ended before the first call, which the second then shows. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        poll(&(struct pollfd){.fd = INDEXER_REPLY_FD}, 1, 0) != 0)
        return -EPIPE;
    struct indexer_reply reply = {.outcome = INDEXER_FAILED};
    AUTO_CLOSE int index_fd = -1;
    if (invocation->download.size) {
        AUTO_CLOSE int directory = file_make_directory(request->cache);
        if (directory >= 0 && request->fetched_root)
            download_debug_file(request, &invocation->download);
    } else if ((request->build.module_fd = read_only(&invocation->arena, INDEXER_MODULE_FD)) < 0) {
        strcpy(reply.problem, "its descriptor is open for writing, and cannot be opened again");
    } else {
        request->build.real_path = find_real_path(&invocation->arena, request->build.module_fd);
        index_fd = publish_index(request, &reply);
    }
    return send_reply(&reply, index_fd);
}

int main(int argc, char **argv)
{
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "--output FILE MODULE",
        .doc = "Index one module in a sandbox. symd runs this by itself; to fill the cache, use "
               "`symctl index`.\vExample:\n  symd-indexer --threads 1 --output app.index ./app"};
    argp_program_version = "symd-indexer (symd) " SYMD_VERSION;
    struct invocation invocation = {
        .request = {.build = {.threads = default_threads(), .directory = ""},
                    .memory_limit = INDEXER_DEFAULT_MEMORY_LIMIT,
                    .seconds_limit = INDEXER_DEFAULT_SECONDS_LIMIT,
                    .size_limit = CACHE_DEFAULT_SIZE_LIMIT}};
    /* Neither a limit on file size nor the state of standard error may stop a build. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    int error = -argp_parse(&parser, argc, argv, 0, NULL, &invocation);
    if (error == 0)
        error = invocation.output ? write_file(&invocation) : serve_cache(&invocation);
    arena_deinit(&invocation.arena);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
