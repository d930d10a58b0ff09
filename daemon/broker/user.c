#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/broker/broker.h"
#include "daemon/broker/launch.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"
#include "proto/brokered.h"

static const double first_backoff_seconds = 0.005;
static const double healthy_seconds = 10;  /* a server that lived so long has no record of deaths */
static const double stopping_seconds = 10; /* from SIGTERM to SIGKILL */
static const double broken_seconds = 2;

enum {
    DEATHS_MAX = 10,
    /* Room for some 40 connections. The kernel counts those in a channel against root. */
    CHANNEL_BYTES = 16 * 1024,
    SPARE_DESCRIPTORS = 512,
};

enum seat_state {
    SEAT_SERVING,
    SEAT_STOPPING, /* its server has been sent SIGTERM */
    SEAT_VACANT,   /* between two servers */
    SEAT_BROKEN,   /* its server cannot run, so clients are refused for a while */
};

struct waiting {
    STAILQ_ENTRY(waiting) link;
    int connection;
};

struct seat {
    TAILQ_ENTRY(seat) link;
    struct broker *broker;
    uid_t uid;
    enum seat_state state;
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

static void enter(struct seat *seat, enum seat_state state, double timer_seconds)
{
    struct broker *broker = seat->broker;
    broker->seats.serving -= seat->state == SEAT_SERVING;
    broker->seats.serving += state == SEAT_SERVING;
    seat->state = state;
    ev_timer_stop(broker->loop, &seat->timer);
    ev_timer_set(&seat->timer, timer_seconds, 0);
    ev_timer_start(broker->loop, &seat->timer);
}

/* A pending watcher's child has been reaped, and its pid may be another's by now. */
static void signal_server(const struct seat *seat, int number)
{
    if (ev_is_active(&seat->server) && !ev_is_pending(&seat->server))
        kill(seat->server.pid, number);
}

static uint64_t count_in_channel(const struct seat *seat)
{
    int bytes = 0;
    ioctl(seat->server_end, FIONREAD, &bytes);
    return (uint64_t)bytes;
}

static int take_first_waiting(struct seat *seat)
{
    struct waiting *first = STAILQ_FIRST(&seat->waiting);
    int connection = first->connection;
    STAILQ_REMOVE_HEAD(&seat->waiting, link);
    seat->waiting_count--;
    free(first);
    return connection;
}

static void refuse_all(struct seat *seat, const char *why)
{
    ev_io_stop(seat->broker->loop, &seat->has_room);
    for (int connection; (connection = socket_receive_descriptor(seat->server_end)) >= 0;)
        broker_refuse(seat->broker, connection, seat->uid, why);
    while (seat->waiting_count)
        broker_refuse(seat->broker, take_first_waiting(seat), seat->uid, why);
}

static void pass_on(struct seat *seat)
{
    struct broker *broker = seat->broker;
    while (seat->waiting_count) {
        int error = socket_send_descriptor(seat->our_end, STAILQ_FIRST(&seat->waiting)->connection);
        if (error == -EAGAIN) {
            ev_io_start(broker->loop, &seat->has_room);
            return;
        }
        seat->sent += error == 0;
        if (error == 0)
            disposal_add(broker, take_first_waiting(seat));
        else
            broker_refuse(broker, take_first_waiting(seat), seat->uid, strerror(-error));
    }
    ev_io_stop(broker->loop, &seat->has_room);
}

static void on_room(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    pass_on(watcher->data);
}

static void destroy_seat(struct seat *seat)
{
    struct broker *broker = seat->broker;
    refuse_all(seat, "the service is stopping");
    ev_timer_stop(broker->loop, &seat->timer);
    disposal_add(broker, seat->our_end);
    disposal_add(broker, seat->server_end);
    table_remove(&broker->seats.by_uid, &seat->uid, sizeof seat->uid);
    TAILQ_REMOVE(&broker->seats.all, seat, link);
    free(seat);
    if (broker->stopping && TAILQ_EMPTY(&broker->seats.all))
        ev_break(broker->loop, EVBREAK_ALL);
}

static const char broken_words[] = "this user's server cannot run; the service's log says why";

static void break_seat(struct seat *seat)
{
    enter(seat, SEAT_BROKEN, broken_seconds);
    refuse_all(seat, broken_words);
}

static void stop_server(struct seat *seat)
{
    signal_server(seat, SIGTERM);
    signal_server(seat, SIGCONT);
    enter(seat, SEAT_STOPPING, stopping_seconds);
}

static void keep_servers_to(struct broker *broker, uint64_t count)
{
    for (struct seat *seat = TAILQ_FIRST(&broker->seats.all); seat && broker->seats.serving > count;
         seat = TAILQ_NEXT(seat, link))
        if (seat->state == SEAT_SERVING)
            stop_server(seat);
}

static void watch_for_progress(struct seat *seat)
{
    seat->sent_at_last_check = seat->sent;
    enter(seat, SEAT_SERVING, (double)seat->broker->settings.client_seconds);
}

static void start_server(struct seat *seat)
{
    struct broker *broker = seat->broker;
    keep_servers_to(broker, broker->settings.servers - 1);
    pid_t pid = launch_server(broker, seat->uid, seat->server_end);
    if (pid < 0) {
        log_error(pid, "cannot start a server for uid %u", seat->uid);
        break_seat(seat);
        return;
    }
    seat->wants_visit = false;
    seat->started = ev_now(broker->loop);
    ev_child_set(&seat->server, pid, 0);
    ev_child_start(broker->loop, &seat->server);
    watch_for_progress(seat);
}

/* A visit displaces nobody. */
static void fill_or_give_up(struct seat *seat)
{
    struct broker *broker = seat->broker;
    bool has_room = broker->seats.serving < broker->settings.servers;
    if (count_in_channel(seat) || seat->waiting_count || (seat->wants_visit && has_room)) {
        start_server(seat);
        return;
    }
    if (seat->wants_visit)
        sweep_visit_everyone(broker);
    destroy_seat(seat);
}

/* The next server takes in the journal. Several in a row may die before the report that does it
 * is set aside. */
static void mourn(struct seat *seat, int status)
{
    if (WIFSIGNALED(status))
        log_message("the server for uid %u was ended by signal %d", seat->uid, WTERMSIG(status));
    else
        log_message("the server for uid %u exited with status %d", seat->uid, WEXITSTATUS(status));
    if (ev_now(seat->broker->loop) - seat->started > healthy_seconds)
        seat->deaths = 0;
    seat->wants_visit = true;
    if (++seat->deaths < DEATHS_MAX)
        enter(seat, SEAT_VACANT, first_backoff_seconds * (1U << (seat->deaths - 1)));
    else
        break_seat(seat);
}

static void on_server_exit(struct ev_loop *loop, ev_child *child, int events)
{
    (void)events;
    struct seat *seat = child->data;
    ev_child_stop(loop, child);
    enter(seat, SEAT_VACANT, 0);
    int code = WIFEXITED(child->rstatus) ? WEXITSTATUS(child->rstatus) : -1;
    if (seat->broker->stopping)
        destroy_seat(seat);
    else if (code == EXIT_FAILURE)
        break_seat(seat);
    else if (code == BROKERED_UNFINISHED)
        seat->wants_visit = true;
    else if (code != EXIT_SUCCESS)
        mourn(seat, child->rstatus);
}

/* This is the servers' watchdog: a connection has lain in the channel for a whole period. */
static void check_progress(struct seat *seat)
{
    if (seat->sent - count_in_channel(seat) < seat->sent_at_last_check) {
        log_message("the server for uid %u takes no connections, and is replaced", seat->uid);
        signal_server(seat, SIGKILL);
    }
    watch_for_progress(seat);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct seat *seat = timer->data;
    switch (seat->state) {
    case SEAT_SERVING:
        check_progress(seat);
        break;
    case SEAT_STOPPING:
        signal_server(seat, SIGKILL);
        break;
    case SEAT_VACANT:
        fill_or_give_up(seat);
        break;
    case SEAT_BROKEN:
        destroy_seat(seat);
        break;
    }
}

/* Besides those that serve, as many again may be stopping, vacant or broken. */
static uint64_t seats_max(const struct broker *broker)
{
    return 2 * broker->settings.servers;
}

/* No uid can take the descriptors that the others need. */
static uint64_t waiting_max(const struct broker *broker)
{
    uint64_t limit = broker->descriptor_limit, wanted = broker->settings.connections;
    uint64_t share =
        limit > SPARE_DESCRIPTORS ? (limit - SPARE_DESCRIPTORS) / seats_max(broker) : 0;
    share = share > 3 ? share - 2 : 1; /* less the channel's ends */
    return share < wanted ? share : wanted;
}

/* Returns a seat whose server has been started, or NULL. */
static struct seat *create_seat(struct broker *broker, uid_t uid)
{
    struct seats *seats = &broker->seats;
    struct seat *seat = seats->by_uid.count < seats_max(broker) ? malloc(sizeof *seat) : NULL;
    if (!seat)
        return NULL;
    *seat = (struct seat){.broker = broker, .uid = uid, .state = SEAT_VACANT};
    int ends[2];
    if (table_put(&seats->by_uid, &seat->uid, sizeof uid, seat) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        table_remove(&seats->by_uid, &uid, sizeof uid);
        free(seat);
        return NULL;
    }
    seat->our_end = ends[0];
    seat->server_end = ends[1];
    setsockopt(seat->our_end, SOL_SOCKET, SO_SNDBUF, &(int){CHANNEL_BYTES}, sizeof(int));
    shutdown(seat->our_end, SHUT_RD);
    STAILQ_INIT(&seat->waiting);
    ev_init(&seat->timer, on_timer);
    ev_init(&seat->server, on_server_exit);
    ev_io_init(&seat->has_room, on_room, seat->our_end, EV_WRITE);
    seat->timer.data = seat->server.data = seat->has_room.data = seat;
    TAILQ_INSERT_HEAD(&seats->all, seat, link);
    start_server(seat);
    return seat;
}

/* Returns NULL, or why the connection cannot wait at the seat. */
static const char *enqueue(struct seat *seat, int connection)
{
    if (seat->state == SEAT_BROKEN)
        return broken_words;
    if (seat->waiting_count >= waiting_max(seat->broker))
        return "too many connections wait for this user's server";
    struct waiting *waiting = malloc(sizeof *waiting);
    if (!waiting)
        return "the service is out of memory";
    waiting->connection = connection;
    STAILQ_INSERT_TAIL(&seat->waiting, waiting, link);
    seat->waiting_count++;
    return NULL;
}

void seats_serve(struct broker *broker, uid_t uid, int connection)
{
    struct seat *seat =
        table_get(&broker->seats.by_uid, &uid, sizeof uid) ?: create_seat(broker, uid);
    const char *refusal = seat ? enqueue(seat, connection) : "the service has too many users now";
    if (refusal) {
        broker_refuse(broker, connection, uid, refusal);
        return;
    }
    TAILQ_REMOVE(&broker->seats.all, seat, link);
    TAILQ_INSERT_TAIL(&broker->seats.all, seat, link);
    if (!ev_is_active(&seat->has_room))
        pass_on(seat);
}

bool seats_visit(struct broker *broker, uid_t uid)
{
    struct seat *seat = table_get(&broker->seats.by_uid, &uid, sizeof uid);
    if (seat) /* Its server may have had its last look already. */
        seat->wants_visit = true;
    return seat || (broker->seats.serving < broker->settings.servers && create_seat(broker, uid));
}

void seats_reload(struct broker *broker)
{
    keep_servers_to(broker, broker->settings.servers);
    for (struct seat *seat = TAILQ_FIRST(&broker->seats.all); seat; seat = TAILQ_NEXT(seat, link)) {
        signal_server(seat, SIGHUP);
        if (seat->state == SEAT_SERVING)
            watch_for_progress(seat);
    }
}

void seats_close(struct broker *broker)
{
    keep_servers_to(broker, 0);
    for (struct seat *seat = TAILQ_FIRST(&broker->seats.all), *next; seat; seat = next) {
        next = TAILQ_NEXT(seat, link);
        if (seat->state != SEAT_STOPPING)
            destroy_seat(seat);
    }
    if (TAILQ_EMPTY(&broker->seats.all))
        ev_break(broker->loop, EVBREAK_ALL);
}
