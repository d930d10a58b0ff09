/* The broker: accepts on the system socket, and hands each connection to its uid's server. It
 * never reads from a connection, nor from anything that a user can write. */
#pragma once

#include "daemon/broker/disposal.h"
#include "daemon/broker/sweep.h"
#include "daemon/broker/user.h"
#include "lib/base/paths.h"
#include "lib/service/configuration.h"
#include "lib/service/listener.h"
#include "proto/places.h"

/* The last configuration that had no errors. The servers read this one. */
#define BROKER_ACTIVE_CONFIG SYSTEM_RUN_DIR "/" CONFIG_NAME

struct broker {
    struct ev_loop *loop;
    const struct configuration *configuration;
    struct settings settings;
    struct buffer server_program;
    uint64_t descriptor_limit;

    struct listener listener;
    struct users users;
    struct disposal disposal;
    struct sweep sweep;

    bool stopping;
    ev_signal terminate, interrupt, hang_up;
    ev_timer watchdog;
};

/* Serves on `listener`, which it takes over, until SIGTERM or SIGINT. Logs its errors. */
int broker_run(const struct configuration *configuration, int listener);
