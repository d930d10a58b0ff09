/* symd-symbolizer: answers the LOOKUP requests of one sanitized process that cannot ask a daemon.
 * proto/places.h says how it is started. */
#include <argp.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "lib/base/cleanup.h"
#include "lib/base/incoming.h"
#include "lib/base/socket.h"
#include "lib/local/local_cache.h"
#include "lib/raw/transport.h"
#include "lib/report/queries.h"
#include "lib/report/resolve.h"
#include "proto/places.h"

enum {
    IDLE_MS = 60 * 1000, /* the process starts another if it needs one later */
    REQUEST_SECONDS = 10,
};

static int answer(struct cache *cache, struct incoming *request, struct buffer *answers)
{
    struct queries queries;
    int error = queries_init(&queries, incoming_records(request), request->fds, request->fd_count);
    for (bool again = error == 0; again; again = error == -EBADMSG || error == -ENODATA)
        error =
            report_get_symbols(&queries.modules, cache) ?: queries_answer(&queries, cache, answers);
    report_deinit(&queries.modules);
    return error;
}

/* A request that cannot be answered gets no reply. */
static void serve(struct cache *cache, int connection)
{
    AUTO_INCOMING struct incoming request = {0};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){REQUEST_SECONDS, 0},
               sizeof(struct timeval));
    if (socket_peer(connection) != geteuid() || incoming_receive(&request, connection) < 0)
        return;
    AUTO_BUFFER struct buffer answers = {0};
    if (answer(cache, &request, &answers) < 0)
        return;
    uint8_t start[WIRE_REPLY_SIZE];
    wire_put_reply(&(struct wire_writer){start, sizeof start, 0}, request.header.id, WIRE_OK, "",
                   answers.size);
    struct bytes pieces[] = {{start, sizeof start}, buffer_bytes(&answers)};
    transport_send(connection, &(struct outgoing){.pieces = pieces, .piece_count = 2},
                   transport_deadline(REQUEST_SECONDS * 1000));
}

int main(int argc, char **argv)
{
    static const struct argp parser = {
        .args_doc = "PID",
        .doc =
            "Answer the look-ups of a sanitized process that cannot ask a daemon, on the listening "
            "socket that is the standard input. The preload runs this by itself.\vExample:\n"
            "  symd-symbolizer 4711"};
    argp_program_version = "symd-symbolizer (symd) " SYMD_VERSION;
    int first;
    if (argp_parse(&parser, argc, argv, 0, &first, NULL) || first != argc - 1)
        return EXIT_FAILURE;

    /* It has inherited the process's descriptors, and its way with signals. */
    closefrom(STDERR_FILENO + 1);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    AUTO_CLOSE int host = (int)syscall(SYS_pidfd_open, (pid_t)strtol(argv[first], NULL, 10), 0);
    AUTO_CACHE struct cache *cache = NULL;
    if ((host < 0 && errno == ESRCH) || local_cache_open((struct cache_options){0}, &cache) < 0)
        return EXIT_FAILURE;
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = host, .events = POLLIN}};
    while (poll(watched, COUNT_OF(watched), IDLE_MS) > 0 && watched->revents) {
        AUTO_CLOSE int connection = accept4(STDIN_FILENO, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            return EXIT_FAILURE;
        serve(cache, connection);
    }
    return EXIT_SUCCESS;
}
