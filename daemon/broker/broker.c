#include "daemon/broker/broker.h"

#include <stdio.h>
#include <sys/socket.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"
#include "lib/service/loop.h"
#include "lib/service/supervisor.h"
#include "proto/wire.h"

enum {
    DESCRIPTORS_WANTED = 524288,
    REFUSAL_SIZE = 256,
};

void broker_refuse(struct broker *broker, int connection, uid_t uid, const char *why)
{
    uint8_t reply[REFUSAL_SIZE];
    struct wire_writer writer = {reply, sizeof reply, 0};
    wire_put_header(&writer, WIRE_REPLY, (uint8_t[WIRE_ID_SIZE]){0});
    size_t mark = wire_begin_record(&writer, WIRE_RESULT);
    wire_put_integer(&writer, WIRE_BUSY, 2);
    wire_put_text(&writer, why);
    wire_end_record(&writer, mark);
    wire_end_message(&writer);
    if (writer.size <= writer.capacity)
        send(connection, reply, writer.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    shutdown(connection, SHUT_RDWR);
    disposal_add(broker, connection);

    uint64_t now = clock_monotonic();
    if (now - broker->last_refusal_logged >= MICROSECONDS_PER_SECOND) {
        broker->last_refusal_logged = now;
        log_message("refused uid %u: %s", uid, why);
    }
}

static void on_connection(struct ev_loop *loop, int connection)
{
    struct broker *broker = ev_userdata(loop);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        disposal_add(broker, connection);
    else
        seats_serve(broker, peer.uid, connection);
}

static int publish_configuration(const struct buffer *text)
{
    static const char draft[] = BROKER_ACTIVE_CONFIG ".new";
    int error = text->failed ? -ENOMEM : file_save(AT_FDCWD, draft, text->data, text->size);
    if (error == 0 && (chmod(draft, 0644) < 0 || rename(draft, BROKER_ACTIVE_CONFIG) < 0))
        error = negative_errno();
    return error < 0 ? log_error(error, "cannot write " BROKER_ACTIVE_CONFIG) : 0;
}

static int configure(struct broker *broker)
{
    const struct configuration *configuration = broker->configuration;
    struct settings settings;
    AUTO_BUFFER struct buffer text = {0};
    int error = settings_load(&settings, configuration->path, configuration->need, &text);
    if (error == 0 && (error = publish_configuration(&text)) == 0)
        broker->settings = settings;
    return error;
}

static void on_hang_up(struct ev_loop *loop, ev_signal *signal, int events)
{
    (void)signal, (void)events;
    struct broker *broker = ev_userdata(loop);
    if (configure(broker) < 0) {
        log_message("the settings stay as they were");
    } else if (!broker->stopping) {
        seats_reload(broker);
        sweep_visit_everyone(broker);
    }
}

static void on_stop(struct ev_loop *loop, ev_signal *signal, int events)
{
    (void)signal, (void)events;
    struct broker *broker = ev_userdata(loop);
    supervisor_announce_stop();
    listener_drain(loop, &broker->listener);
    listener_stop(loop, &broker->listener);
    sweep_stop(broker);
    broker->stopping = true;
    seats_close(broker);
}

int broker_run(const struct configuration *configuration, int listener)
{
    static struct broker broker;
    broker.configuration = configuration;
    broker.descriptor_limit = loop_raise_descriptor_limit(DESCRIPTORS_WANTED);
    int error = file_find_installed("bin/symd", &broker.server_program);
    if (error < 0)
        return log_error(error, "cannot find bin/symd under this program's prefix");
    if (!(broker.loop = loop_create(&broker, true)))
        return log_error(-ENOSYS, "cannot start an event loop");
    if ((error = configure(&broker)) < 0)
        return error;

    loop_watch_signal(broker.loop, &broker.terminate, SIGTERM, on_stop);
    loop_watch_signal(broker.loop, &broker.interrupt, SIGINT, on_stop);
    loop_watch_signal(broker.loop, &broker.hang_up, SIGHUP, on_hang_up);
    listener_start(broker.loop, &broker.listener, listener,
                   (struct listener_handlers){.next = socket_accept, .opened = on_connection});
    TAILQ_INIT(&broker.seats.all);
    sweep_start(&broker);
    supervisor_start(broker.loop, &broker.watchdog);
    ev_run(broker.loop, 0);
    return 0;
}
