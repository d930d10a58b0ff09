#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/broker/broker.h"
#include "daemon/broker/launch.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"
#include "proto/brokered.h"
#include "proto/wire.h"

static const double first_backoff_seconds = 0.005;
static const double healthy_seconds = 10;  /* a server that lived so long has no record of deaths */
static const double stopping_seconds = 10; /* from SIGTERM to SIGKILL */
static const double broken_seconds = 2;

enum {
    DEATHS_MAX = 10,
    /* Room for some 40 connections. The kernel counts those in a channel against root. */
    CHANNEL_BYTES = 16 * 1024,
    SPARE_DESCRIPTORS = 512,
    REFUSAL_SIZE = 256,
};

enum user_state {
    USER_SERVING,
    USER_STOPPING, /* its server has been sent SIGTERM */
    USER_BETWEEN_SERVERS,
    USER_BROKEN, /* its server cannot run, so clients are refused for a while */
};

struct waiting {
    STAILQ_ENTRY(waiting) link;
    int connection;
};

struct user {
    TAILQ_ENTRY(user) link;
    struct broker *broker;
    uid_t uid;
    enum user_state state;
    ev_timer timer; /* what it is for depends on the state: see on_timer */
    ev_child server;
    double started;
    unsigned deaths; /* in a row */
    bool wants_visit;

    int our_end, server_end;
    ev_io has_room;
    STAILQ_HEAD(, waiting) waiting; /* for room in the channel */
    uint64_t waiting_count, sent, sent_at_last_check;
};

/* Tells the client why it is not served, which makes it spool, and gives up the connection. */
static void refuse(struct broker *broker, int connection, uid_t uid, const char *why)
{
    uint8_t reply[REFUSAL_SIZE];
    struct wire_writer writer = {reply, sizeof reply, 0};
    wire_put_reply(&writer, (uint8_t[WIRE_ID_SIZE]){0}, WIRE_BUSY, why, 0);
    if (writer.size <= writer.capacity)
        send(connection, reply, writer.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    shutdown(connection, SHUT_RDWR);
    disposal_add(broker, connection);

    uint64_t now = clock_monotonic();
    if (now - broker->users.last_refusal_logged >= MICROSECONDS_PER_SECOND) {
        broker->users.last_refusal_logged = now;
        log_message("refused uid %u: %s", uid, why);
    }
}

static void enter(struct user *user, enum user_state state, double timer_seconds)
{
    struct broker *broker = user->broker;
    broker->users.serving -= user->state == USER_SERVING;
    broker->users.serving += state == USER_SERVING;
    user->state = state;
    ev_timer_stop(broker->loop, &user->timer);
    ev_timer_set(&user->timer, timer_seconds, 0);
    ev_timer_start(broker->loop, &user->timer);
}

/* A pending watcher's child has been reaped, and its pid may be another's by now. */
static void signal_server(const struct user *user, int number)
{
    if (ev_is_active(&user->server) && !ev_is_pending(&user->server))
        kill(user->server.pid, number);
}

static uint64_t count_in_channel(const struct user *user)
{
    int bytes = 0;
    ioctl(user->server_end, FIONREAD, &bytes);
    return (uint64_t)bytes;
}

static int take_first_waiting(struct user *user)
{
    struct waiting *first = STAILQ_FIRST(&user->waiting);
    int connection = first->connection;
    STAILQ_REMOVE_HEAD(&user->waiting, link);
    user->waiting_count--;
    free(first);
    return connection;
}

static void refuse_all(struct user *user, const char *why)
{
    ev_io_stop(user->broker->loop, &user->has_room);
    for (int connection; (connection = socket_receive_descriptor(user->server_end)) >= 0;)
        refuse(user->broker, connection, user->uid, why);
    while (user->waiting_count)
        refuse(user->broker, take_first_waiting(user), user->uid, why);
}

static void pass_on(struct user *user)
{
    struct broker *broker = user->broker;
    while (user->waiting_count) {
        int error = socket_send_descriptor(user->our_end, STAILQ_FIRST(&user->waiting)->connection);
        if (error == -EAGAIN) {
            ev_io_start(broker->loop, &user->has_room);
            return;
        }
        user->sent += error == 0;
        if (error == 0)
            disposal_add(broker, take_first_waiting(user));
        else
            refuse(broker, take_first_waiting(user), user->uid, strerror(-error));
    }
    ev_io_stop(broker->loop, &user->has_room);
}

static void on_room(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    pass_on(watcher->data);
}

static void destroy_user(struct user *user)
{
    struct broker *broker = user->broker;
    refuse_all(user, "the service is stopping");
    ev_timer_stop(broker->loop, &user->timer);
    disposal_add(broker, user->our_end);
    disposal_add(broker, user->server_end);
    table_remove(&broker->users.by_uid, &user->uid, sizeof user->uid);
    TAILQ_REMOVE(&broker->users.all, user, link);
    free(user);
    if (broker->stopping && TAILQ_EMPTY(&broker->users.all))
        ev_break(broker->loop, EVBREAK_ALL);
}

static const char broken_reason[] = "this user's server cannot run; the service's log says why";

static void mark_broken(struct user *user)
{
    enter(user, USER_BROKEN, broken_seconds);
    refuse_all(user, broken_reason);
}

static void stop_server(struct user *user)
{
    signal_server(user, SIGTERM);
    signal_server(user, SIGCONT);
    enter(user, USER_STOPPING, stopping_seconds);
}

static void keep_servers_to(struct broker *broker, uint64_t count)
{
    for (struct user *user = TAILQ_FIRST(&broker->users.all); user && broker->users.serving > count;
         user = TAILQ_NEXT(user, link))
        if (user->state == USER_SERVING)
            stop_server(user);
}

static void watch_for_progress(struct user *user)
{
    user->sent_at_last_check = user->sent;
    enter(user, USER_SERVING, (double)user->broker->settings.client_seconds);
}

static void start_server(struct user *user)
{
    struct broker *broker = user->broker;
    keep_servers_to(broker, broker->settings.servers - 1);
    pid_t pid = launch_server(broker, user->uid, user->server_end);
    if (pid < 0) {
        log_error(pid, "cannot start a server for uid %u", user->uid);
        mark_broken(user);
        return;
    }
    user->wants_visit = false;
    user->started = ev_now(broker->loop);
    ev_child_set(&user->server, pid, 0);
    ev_child_start(broker->loop, &user->server);
    watch_for_progress(user);
}

/* Only a client is a reason to stop another user's server for this one's; a visit is not. */
static void start_server_or_forget(struct user *user)
{
    struct broker *broker = user->broker;
    bool has_room = broker->users.serving < broker->settings.servers;
    if (count_in_channel(user) || user->waiting_count || (user->wants_visit && has_room)) {
        start_server(user);
        return;
    }
    if (user->wants_visit)
        broker->users.on_missed_visit(broker);
    destroy_user(user);
}

/* The next server takes over the journal. If a report in it is what kills them, several in a row
 * may die before that report is set aside. */
static void restart_after_death(struct user *user, int status)
{
    if (WIFSIGNALED(status))
        log_message("the server for uid %u was ended by signal %d", user->uid, WTERMSIG(status));
    else
        log_message("the server for uid %u exited with status %d", user->uid, WEXITSTATUS(status));
    if (ev_now(user->broker->loop) - user->started > healthy_seconds)
        user->deaths = 0;
    user->wants_visit = true;
    if (++user->deaths < DEATHS_MAX)
        enter(user, USER_BETWEEN_SERVERS, first_backoff_seconds * (1U << (user->deaths - 1)));
    else
        mark_broken(user);
}

static void on_server_exit(struct ev_loop *loop, ev_child *child, int events)
{
    (void)events;
    struct user *user = child->data;
    ev_child_stop(loop, child);
    enter(user, USER_BETWEEN_SERVERS, 0);
    int code = WIFEXITED(child->rstatus) ? WEXITSTATUS(child->rstatus) : -1;
    if (user->broker->stopping)
        destroy_user(user);
    else if (code == EXIT_FAILURE)
        mark_broken(user);
    else if (code == BROKERED_UNFINISHED)
        user->wants_visit = true;
    else if (code != EXIT_SUCCESS)
        restart_after_death(user, child->rstatus);
}

/* This is the servers' watchdog: a connection has lain in the channel for a whole period. */
static void check_progress(struct user *user)
{
    if (user->sent - count_in_channel(user) < user->sent_at_last_check) {
        log_message("the server for uid %u takes no connections, and is replaced", user->uid);
        signal_server(user, SIGKILL);
    }
    watch_for_progress(user);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct user *user = timer->data;
    switch (user->state) {
    case USER_SERVING:
        check_progress(user);
        break;
    case USER_STOPPING:
        signal_server(user, SIGKILL);
        break;
    case USER_BETWEEN_SERVERS:
        start_server_or_forget(user);
        break;
    case USER_BROKEN:
        destroy_user(user);
        break;
    }
}

/* Besides those that serve, as many again may be stopping, broken or between two servers. */
static uint64_t entries_max(const struct broker *broker)
{
    return 2 * broker->settings.servers;
}

/* No uid can take the descriptors that the others need. */
static uint64_t waiting_max(const struct broker *broker)
{
    uint64_t limit = broker->descriptor_limit, wanted = broker->settings.connections;
    uint64_t share =
        limit > SPARE_DESCRIPTORS ? (limit - SPARE_DESCRIPTORS) / entries_max(broker) : 0;
    share = share > 3 ? share - 2 : 1; /* less the channel's ends */
    return share < wanted ? share : wanted;
}

/* Returns a user whose server has been started, or NULL. */
static struct user *create_user(struct broker *broker, uid_t uid)
{
    struct users *users = &broker->users;
    struct user *user = users->by_uid.count < entries_max(broker) ? malloc(sizeof *user) : NULL;
    if (!user)
        return NULL;
    *user = (struct user){.broker = broker, .uid = uid, .state = USER_BETWEEN_SERVERS};
    int ends[2];
    if (table_put(&users->by_uid, &user->uid, sizeof uid, user) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        table_remove(&users->by_uid, &uid, sizeof uid);
        free(user);
        return NULL;
    }
    user->our_end = ends[0];
    user->server_end = ends[1];
    setsockopt(user->our_end, SOL_SOCKET, SO_SNDBUF, &(int){CHANNEL_BYTES}, sizeof(int));
    shutdown(user->our_end, SHUT_RD);
    STAILQ_INIT(&user->waiting);
    ev_init(&user->timer, on_timer);
    ev_init(&user->server, on_server_exit);
    ev_io_init(&user->has_room, on_room, user->our_end, EV_WRITE);
    user->timer.data = user->server.data = user->has_room.data = user;
    TAILQ_INSERT_HEAD(&users->all, user, link);
    start_server(user);
    return user;
}

/* Returns NULL, or why the connection cannot wait for this user's server. */
static const char *enqueue(struct user *user, int connection)
{
    if (user->state == USER_BROKEN)
        return broken_reason;
    if (user->waiting_count >= waiting_max(user->broker))
        return "too many connections wait for this user's server";
    struct waiting *waiting = malloc(sizeof *waiting);
    if (!waiting)
        return "the service is out of memory";
    waiting->connection = connection;
    STAILQ_INSERT_TAIL(&user->waiting, waiting, link);
    user->waiting_count++;
    return NULL;
}

void users_serve(struct broker *broker, uid_t uid, int connection)
{
    struct user *user =
        table_get(&broker->users.by_uid, &uid, sizeof uid) ?: create_user(broker, uid);
    const char *refusal = user ? enqueue(user, connection) : "the service has too many users now";
    if (refusal) {
        refuse(broker, connection, uid, refusal);
        return;
    }
    TAILQ_REMOVE(&broker->users.all, user, link);
    TAILQ_INSERT_TAIL(&broker->users.all, user, link);
    if (!ev_is_active(&user->has_room))
        pass_on(user);
}

bool users_visit(struct broker *broker, uid_t uid)
{
    struct user *user = table_get(&broker->users.by_uid, &uid, sizeof uid);
    if (user) /* Its server may be about to exit, so another one is started after it. */
        user->wants_visit = true;
    return user || (broker->users.serving < broker->settings.servers && create_user(broker, uid));
}

void users_reload(struct broker *broker)
{
    keep_servers_to(broker, broker->settings.servers);
    for (struct user *user = TAILQ_FIRST(&broker->users.all); user; user = TAILQ_NEXT(user, link)) {
        signal_server(user, SIGHUP);
        if (user->state == USER_SERVING)
            watch_for_progress(user);
    }
}

void users_close(struct broker *broker)
{
    keep_servers_to(broker, 0);
    for (struct user *user = TAILQ_FIRST(&broker->users.all), *next; user; user = next) {
        next = TAILQ_NEXT(user, link);
        if (user->state != USER_STOPPING)
            destroy_user(user);
    }
    if (TAILQ_EMPTY(&broker->users.all))
        ev_break(broker->loop, EVBREAK_ALL);
}
