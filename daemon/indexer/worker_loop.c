#include "daemon/indexer/worker_loop.h"

#include <sys/socket.h>

#include "daemon/indexer/build.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/socket.h"

enum {
    OPEN_MODULES_MAX = 4
};

/* A module that was indexed in part stays open, with its claims, for the next part. */
struct open_module {
    struct module *module; /* NULL in a free slot */
    struct cache_key key;
    struct file_stamp stamp;
};

/* The latest comes first. */
static struct open_module open_modules[OPEN_MODULES_MAX];

static void keep_open(struct open_module open)
{
    module_close(open_modules[OPEN_MODULES_MAX - 1].module);
    memmove(open_modules + 1, open_modules, (OPEN_MODULES_MAX - 1) * sizeof open);
    open_modules[0] = open;
}

static struct open_module take_module(const struct build_request *settings,
                                      const struct indexer_request *request, int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    struct open_module taken = {.key = request->key, .stamp = file_stamp_of(&status)};
    for (size_t i = 0; i < OPEN_MODULES_MAX; i++) {
        struct open_module open = open_modules[i];
        if (!open.module || strcmp(open.key.text, taken.key.text) != 0)
            continue;
        memmove(open_modules + i, open_modules + i + 1, (OPEN_MODULES_MAX - 1 - i) * sizeof open);
        open_modules[OPEN_MODULES_MAX - 1].module = NULL;
        if (file_stamp_equal(&open.stamp, &taken.stamp) && module_is_current(open.module))
            return open;
        module_close(open.module);
        break;
    }
    struct build_request build = *settings;
    build.real_path = request->real_path;
    build.directory = request->directory;
    build.kind = request->kind;
    taken.module = module_open(&build, fd);
    return taken;
}

static struct worker_reply serve(const struct build_request *settings,
                                 const struct indexer_request *request, const int *fds)
{
    struct open_module open = take_module(settings, request, fds[WORKER_MODULE_FD]);
    struct module *module = open.module;
    module->request.threads = request->is_background ? 1 : settings->threads;
    if (request->kind == INDEX_OF_FIELDS) {
        int error =
            build_fields(module, request->addresses, request->address_count, fds[WORKER_OUTPUT_FD]);
        module_close(module);
        return (struct worker_reply){.error = error};
    }
    bool is_small = request->kind == INDEX_OF_NAMES || module_is_small(module);
    struct worker_reply reply = {0};
    if (is_small || request->task == INDEXER_WHOLE) {
        reply.error = build_whole(module, fds[WORKER_OUTPUT_FD]);
        reply.is_spent = !is_small;
        if (is_small)
            module_close(module);
    } else {
        reply.error =
            build_part(module, request->addresses, request->address_count, fds[WORKER_OUTPUT_FD]);
        keep_open(open);
    }
    return reply;
}

static bool is_silent(int channel)
{
    return recvmsg(channel, &(struct msghdr){0}, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

/* Does what can wait until the reply is on its way. A part with no addresses only says what the
 * module is, and its caller asks for addresses next. */
static void use_pause(const struct indexer_request *request, int channel)
{
    struct module *module = open_modules[0].module;
    if (!module || strcmp(open_modules[0].key.text, request->key.text) != 0)
        return;
    if (request->address_count)
        debug_file_release(&module->dwarf);
    else if (!debug_file_is_compressed(&module->dwarf))
        module_claims(module);
    else
        while (is_silent(channel) && section_advance(&module->dwarf.sections[DEBUG_INFO]))
            continue;
}

void worker_loop(const struct build_request *settings, int channel)
{
    static struct indexer_request request;
    int fds[WORKER_FD_COUNT];
    while (socket_receive(channel, &request, sizeof request, fds, WORKER_FD_COUNT, 0) == 0) {
        struct worker_reply reply = {.error = -EMFILE};
        if (fds[WORKER_OUTPUT_FD] >= 0)
            reply = serve(settings, &request, fds);
        for (size_t i = 0; i < WORKER_FD_COUNT; i++)
            cleanup_close(&fds[i]);
        file_write_all(channel, &reply, sizeof reply);
        if (reply.error == 0)
            use_pause(&request, channel);
    }
}
