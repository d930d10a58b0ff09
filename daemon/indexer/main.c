/* symd-indexer: builds indexes in a sandboxed child, for the cache or into a file. */
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "daemon/indexer/download.h"
#include "daemon/indexer/publish.h"
#include "daemon/indexer/worker.h"
#include "lib/base/arena.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/cores.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"
#include "lib/cache/cache.h"
#include "proto/places.h"

enum {
    DEFAULT_THREADS_MAX = 8,
    THREADS_MAX = 64,
    WORKER_IDLE_MILLISECONDS = 2000, /* then it ends, and lets go of its modules */
};

static const char help[] =
    "Index one module in a sandbox. symd runs this by itself; to fill the cache, use "
    "`symctl index`.\vExample:\n  symd-indexer --threads 1 --output app.index ./app";

struct invocation {
    struct indexer_settings settings;
    const char *module, *output;
    struct arena arena;
};

static void add_root(struct invocation *invocation, const char *root)
{
    struct build_request *build = &invocation->settings.build;
    arena_append_text(&invocation->arena, &build->debug_roots, &build->debug_root_count, root);
}

static void read_root(const struct option_row *option, const char *root)
{
    add_root(option->context, root);
    if (option->text)
        *option->text = root;
}

static void read_command_line(struct invocation *invocation, int argc, char **argv)
{
    struct indexer_settings *settings = &invocation->settings;
    struct build_request *build = &settings->build;
    uint64_t threads = build->threads, seconds = settings->seconds_limit;
    const struct option_row rows[] = {
        {"output", 'o', "FILE", "Write the index to FILE", .text = &invocation->output},
        {"threads", 0, "N", "Use N threads (default: one a core, at most 8)", .number = &threads,
         .least = 1, .most = THREADS_MAX},
        {"reverse", 0, NULL, "Visit units and symbols backwards", .given = &build->reverse},
        {"locals", 0, NULL, "Also index local variables", .choice = &build->kind,
         .constant = INDEX_WITH_LOCALS},
        {"debug-root", 0, "FOLDER",
         "Search FOLDER for debug files; may be repeated (default: /usr/lib/debug)",
         .read = read_root, .context = invocation},
        {"dwp", 0, "FILE", "Try this DWARF package first", .text = &build->package_path},
        {"memory-limit", 0, "BYTES", "Allocate no more (default: 16 GiB)",
         .number = &settings->memory_limit, .least = 1, .most = UINT64_MAX},
        {"time-limit", 0, "SECONDS", "Take no longer (default: 300)", .number = &seconds,
         .least = 1, .most = UINT_MAX / 2},
        /* What the cache passes, in place of --output. */
        {"cache", 0, "FOLDER", .text = &settings->cache},
        {"fetched-root", 0, "FOLDER", .read = read_root, .context = invocation,
         .text = &settings->fetched_root},
        {"size-limit", 0, "BYTES", .number = &settings->size_limit, .least = 1, .most = UINT64_MAX},
        {"small-size", 0, "BYTES", .number = &build->small_size, .least = 1, .most = UINT64_MAX},
        {0}};
    struct command_line line = {"--output FILE MODULE", help, rows,
                                .operands = {&invocation->module}};
    command_line_parse(&line, argc, argv);
    if (!(invocation->output ? invocation->module : settings->cache))
        command_line_fail("a module and --output are needed");
    build->threads = (unsigned)threads;
    settings->seconds_limit = (unsigned)seconds;
}

static struct folder_path path_of_descriptor(int fd)
{
    struct folder_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

/* Where the open module is now: "" if it is removed, or lies in another mount namespace. */
static void find_real_path(int fd, char path[PATH_MAX])
{
    ssize_t length = readlink(path_of_descriptor(fd).text, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    struct stat status;
    struct file_stamp there = file_stamp_at(path);
    if (fstat(fd, &status) < 0 || status.st_ino != there.inode || status.st_dev != there.device)
        path[0] = '\0';
}

static int write_file(struct invocation *invocation)
{
    AUTO_CLOSE int module = file_open_regular(AT_FDCWD, invocation->module, 0);
    if (module < 0)
        return log_error(module, "cannot open %s", invocation->module);
    AUTO_CLOSE int output = open(invocation->output, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (output < 0)
        return log_error(negative_errno(), "cannot create %s", invocation->output);
    struct indexer_settings *settings = &invocation->settings;
    struct indexer_request request = {.task = INDEXER_WHOLE, .kind = settings->build.kind};
    memcpy(request.directory, folder_of_label(invocation->module).text, sizeof request.directory);
    find_real_path(module, request.real_path);
    if (!settings->build.debug_root_count)
        add_root(invocation, SYSTEM_DEBUG_ROOT);
    struct indexer_problem problem;
    int error = worker_build(settings, &request, module, output, &problem);
    if (error < 0)
        log_message("cannot index %s: %s", invocation->module, problem.text);
    return error;
}

/* Returns the descriptor that goes with `reply`, or -1. */
static int answer(const struct indexer_settings *settings, struct indexer_request *request,
                  int module, struct indexer_reply *reply)
{
    *reply = (struct indexer_reply){.outcome = INDEXER_FAILED};
    if (request->task == INDEXER_DOWNLOAD) {
        AUTO_CLOSE int directory = file_make_directory(settings->cache);
        if (directory >= 0 && settings->fetched_root)
            download_debug_file(settings, request->label, &request->download);
        return -1;
    }
    /* The worker must not be handed a descriptor through which it could change the module. */
    bool is_writable = (fcntl(module, F_GETFL) & O_ACCMODE) != O_RDONLY;
    AUTO_CLOSE int reopened =
        is_writable ? file_open_regular(AT_FDCWD, path_of_descriptor(module).text, 0) : -1;
    if (is_writable && (module = reopened) < 0)
        return indexer_fail(&reply->problem, -1,
                            "its descriptor is open for writing, and cannot be opened again");
    find_real_path(module, request->real_path);
    return publish_index(settings, request, module, reply);
}

/* So the caller, which waits for this process, knows that nothing of it is left. */
static void end_at_once(int signal_number)
{
    (void)signal_number;
    worker_stop();
    _exit(EXIT_SUCCESS);
}

static int serve_cache(const struct indexer_settings *settings)
{
    /* The caller may have ended before the first call, which the second then shows. */
    struct pollfd channel = {.fd = INDEXER_CHANNEL_FD};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || poll(&channel, 1, 0) != 0)
        return -EPIPE;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = end_at_once}, NULL);
    /* It confines itself while the first request is looked at. If it cannot start, that one tries
     * again, and says why. */
    worker_start(settings);
    channel.events = POLLIN;
    for (struct indexer_request request;;) {
        if (poll(&channel, 1, WORKER_IDLE_MILLISECONDS) == 0)
            worker_stop();
        AUTO_CLOSE int module = -1, index = -1;
        int error = socket_receive(channel.fd, &request, sizeof request, &module, 1, 0);
        if (error < 0)
            return error == -ESHUTDOWN ? 0 : error;
        struct indexer_reply reply;
        index = answer(settings, &request, module, &reply);
        if ((error = socket_send(channel.fd, &reply, sizeof reply, &index, index >= 0, 0)) < 0)
            return error;
    }
}

int main(int argc, char **argv)
{
    argp_program_version = "symd-indexer (symd) " SYMD_VERSION;
    struct invocation invocation = {
        .settings = {.build = {.threads = cores_count(DEFAULT_THREADS_MAX),
                               .small_size = INDEXER_DEFAULT_SMALL_SIZE},
                     .memory_limit = INDEXER_DEFAULT_MEMORY_LIMIT,
                     .seconds_limit = INDEXER_DEFAULT_SECONDS_LIMIT,
                     .size_limit = CACHE_DEFAULT_SIZE_LIMIT}};
    /* Neither a limit on file size nor the state of standard error may stop a build. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    read_command_line(&invocation, argc, argv);
    int error = invocation.output ? write_file(&invocation) : serve_cache(&invocation.settings);
    worker_stop();
    arena_deinit(&invocation.arena);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
