#include "daemon/broker/broker.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"
#include "lib/service/loop.h"
#include "lib/service/supervisor.h"

enum {
    DESCRIPTORS_WANTED = 524288
};

static void on_connection(struct ev_loop *loop, int connection)
{
    struct broker *broker = ev_userdata(loop);
    uid_t uid = socket_peer(connection);
    if (uid == SOCKET_NO_PEER)
        disposal_add(broker, connection);
    else
        users_serve(broker, uid, connection);
}

static int configure(struct broker *broker)
{
    const struct configuration *configuration = broker->configuration;
    struct settings settings;
    AUTO_BUFFER struct buffer text = {0};
    int error = settings_load(&settings, configuration->path, configuration->need, &text);
    if (error == 0 && text.failed)
        error = log_error(-ENOMEM, "cannot read %s", configuration->path);
    if (error == 0 && (error = file_publish(BROKER_ACTIVE_CONFIG, text.data, text.size)) == 0)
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
        users_reload(broker);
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
    users_close(broker);
}

int broker_run(const struct configuration *configuration, int listener)
{
    static struct broker broker;
    broker.configuration = configuration;
    broker.descriptor_limit = file_raise_descriptor_limit(DESCRIPTORS_WANTED);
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
    TAILQ_INIT(&broker.users.all);
    broker.users.on_missed_visit = sweep_visit_everyone;
    sweep_start(&broker);
    supervisor_start(broker.loop, &broker.watchdog);
    ev_run(broker.loop, 0);
    return 0;
}
