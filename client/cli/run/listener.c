#include "client/cli/run/listener.h"

#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"
#include "lib/raw/transport.h"

enum {
    /* A sender that is silent for this long makes way for others. It then tries the mailbox. */
    SILENCE_MS = 2000,
    STRAGGLER_WAIT_MICROSECONDS = 250 * 1000,
    ACCEPTS_PER_TURN = 256,
};

static void make_key(char key[RUN_KEY_SIZE])
{
    uint8_t name[WIRE_ID_SIZE], secret[WIRE_ID_SIZE];
    transport_make_id(name);
    transport_make_id(secret);
    hex_encode(name, RUN_NAME_LENGTH / 2, key);
    hex_encode(secret, RUN_SECRET_LENGTH / 2, key + RUN_NAME_LENGTH);
    sprintf(key + RUN_NAME_LENGTH + RUN_SECRET_LENGTH, "%u", geteuid());
}

/* Its blocks are set aside now, since a write to a mapping on a full disk would kill the writer.
 * The run works without a mailbox, as under a small limit on the size of files. */
static int make_mailbox(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && posix_fallocate(fd, 0, RUN_MAILBOX_SIZE) == 0)
        return take_fd(&fd);
    unlink(path);
    return -1;
}

int listener_init(struct listener *listener)
{
    *listener = (struct listener){.sockets = {-1, -1}, .mailbox = -1};
    int error = file_make_temporary_directory("symd-run", &listener->folder);
    const char *folder = buffer_text(&listener->folder);
    if (error < 0)
        return log_error(error, "cannot make %s", folder);
    make_key(listener->key);
    AUTO_BUFFER struct buffer path = {0}, name = {0}, mailbox = {0};
    buffer_printf(&path, "%s/" RUN_SOCKET_NAME, folder);
    buffer_printf(&name, RUN_ADDRESS_PREFIX "%.*s", RUN_NAME_LENGTH, listener->key);
    buffer_printf(&mailbox, "%s/" RUN_MAILBOX_NAME, folder);
    listener->sockets[0] = socket_listen(buffer_text(&path));
    listener->sockets[1] = transport_listen_abstract(buffer_text(&name));
    for (size_t i = 0; i < LISTENER_SOCKETS; i++) {
        if (listener->sockets[i] < 0)
            return log_error(listener->sockets[i], "cannot listen in %s", folder);
        fcntl(listener->sockets[i], F_SETFL, O_NONBLOCK);
    }
    listener->mailbox = make_mailbox(buffer_text(&mailbox));
    return 0;
}

static void drop_connection(struct listener *listener, size_t number)
{
    struct listener_connection *connection = &listener->connections[number];
    incoming_deinit(&connection->incoming);
    close(connection->fd);
    memmove(connection, connection + 1,
            (--listener->connection_count - number) * sizeof *connection);
}

void listener_deinit(struct listener *listener)
{
    while (listener->connection_count)
        drop_connection(listener, 0);
    for (size_t i = 0; i < LISTENER_SOCKETS; i++)
        cleanup_close(&listener->sockets[i]);
    cleanup_close(&listener->mailbox);
    buffer_deinit(&listener->folder);
}

size_t listener_watch(const struct listener *listener, struct pollfd watched[LISTENER_WATCHED_MAX])
{
    size_t count = 0;
    for (size_t i = 0; i < listener->connection_count; i++)
        watched[count++] = (struct pollfd){.fd = listener->connections[i].fd, .events = POLLIN};
    for (size_t i = 0;
         i < LISTENER_SOCKETS && listener->connection_count < LISTENER_CONNECTIONS_MAX; i++)
        watched[count++] = (struct pollfd){.fd = listener->sockets[i], .events = POLLIN};
    return count;
}

static void take_message(struct listener *listener, struct run_message message)
{
    if (run_get_part(message.records, &message.part) &&
        message.part.key.size == strlen(listener->key) &&
        memcmp(message.part.key.data, listener->key, message.part.key.size) == 0)
        listener->take(listener->context, &message);
}

/* A process connects again only once it has sent all of its last message. So reading the older
 * connections first keeps its parts in order. */
static void read_connections(struct listener *listener)
{
    for (size_t i = 0; i < listener->connection_count;) {
        struct listener_connection *connection = &listener->connections[i];
        struct incoming *incoming = &connection->incoming;
        int error = incoming_receive(incoming, connection->fd);
        if (error == 0)
            take_message(listener, (struct run_message){.id = incoming->header.id,
                                                        .records = incoming_records(incoming),
                                                        .fds = incoming->fds,
                                                        .fd_count = incoming->fd_count});
        if (error == -EAGAIN && (listener->connection_count < LISTENER_CONNECTIONS_MAX ||
                                 transport_deadline(0) < connection->deadline))
            i++;
        else
            drop_connection(listener, i);
    }
}

/* False if there was none to accept, or no room. */
static bool accept_one(struct listener *listener, int socket)
{
    int fd = listener->connection_count < LISTENER_CONNECTIONS_MAX ? socket_accept(socket) : -1;
    if (fd < 0)
        return false;
    listener->connections[listener->connection_count++] =
        (struct listener_connection){.fd = fd, .deadline = transport_deadline(SILENCE_MS)};
    read_connections(listener);
    return true;
}

bool listener_receive(struct listener *listener)
{
    read_connections(listener);
    int turns = 0;
    while (turns < ACCEPTS_PER_TURN && (accept_one(listener, listener->sockets[0]) ||
                                        accept_one(listener, listener->sockets[1])))
        turns++;
    return turns == ACCEPTS_PER_TURN;
}

static void interrupt(int number)
{
    (void)number;
}

void listener_wait_for_processes(const struct listener *listener)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    const struct timeval wait = {.tv_usec = STRAGGLER_WAIT_MICROSECONDS};
    setitimer(ITIMER_REAL, &(struct itimerval){wait, wait}, NULL);
    flock(listener->mailbox, LOCK_EX);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sigprocmask(SIG_BLOCK, &alarm, NULL);
}

/* Any process of the run can have scribbled on it, so it is copied before it is read. */
static bool read_mailbox(struct listener *listener, struct run_mailbox *mailbox)
{
    __atomic_store_n(&mailbox->is_closed, 1, __ATOMIC_SEQ_CST);
    uint32_t used = __atomic_load_n(&mailbox->used, __ATOMIC_SEQ_CST);
    AUTO_BUFFER struct buffer copy = {0};
    buffer_add(&copy, mailbox->entries,
               used < sizeof mailbox->entries ? used : sizeof mailbox->entries);
    bool is_whole = used <= sizeof mailbox->entries && !copy.failed;
    for (struct cursor rest = cursor_over(buffer_bytes(&copy)); cursor_left(&rest);) {
        struct bytes message = wire_get_string(&rest);
        cursor_bytes(&rest, -message.size % 4);
        struct wire_header header;
        if (!wire_get_header(message, &header)) {
            is_whole = false;
            continue;
        }
        struct bytes records = {message.data + WIRE_HEADER_SIZE, message.size - WIRE_HEADER_SIZE};
        take_message(listener, (struct run_message){.id = header.id, .records = records});
    }
    return is_whole;
}

bool listener_finish(struct listener *listener)
{
    for (size_t i = 0; i < LISTENER_SOCKETS; i++)
        shutdown(listener->sockets[i], SHUT_RD);
    while (listener_receive(listener) || listener->connection_count) {
        struct pollfd oldest = {.fd = listener->connections->fd, .events = POLLIN};
        if (listener->connection_count && poll(&oldest, 1, SILENCE_MS) == 0)
            drop_connection(listener, 0);
    }
    if (listener->mailbox < 0)
        return true;
    struct run_mailbox *mailbox =
        mmap(NULL, sizeof *mailbox, PROT_READ | PROT_WRITE, MAP_SHARED, listener->mailbox, 0);
    if (mailbox == MAP_FAILED)
        return false;
    bool is_whole = read_mailbox(listener, mailbox);
    munmap(mailbox, sizeof *mailbox);
    return is_whole;
}
