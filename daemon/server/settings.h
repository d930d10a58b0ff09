/* What an administrator can tune in a server. */
#pragma once

#include "daemon/cache/cache.h"
#include "daemon/store/retention.h"

struct settings {
    struct cache_options cache; /* its `directory` is ignored */
    struct retention retention;
    uint64_t connections;
    uint64_t pending_reports; /* acknowledged, and not stored yet */
    uint64_t pending_bytes;   /* of those reports, and of messages that are still arriving */
    uint64_t reports_per_second;
    uint64_t indexers;       /* that run at once */
    uint64_t client_seconds; /* how long a client may stay silent, or leave a reply unread */
};

static inline struct settings settings_default(void)
{
    return (struct settings){
        .retention = {.count = 250000, .bytes = UINT64_C(4) << 30, .seconds = RETENTION_UNLIMITED},
        .connections = 4096,
        .pending_reports = 20000,
        .pending_bytes = UINT64_C(512) << 20,
        .reports_per_second = 50000,
        .indexers = 8,
        .client_seconds = 30,
    };
}
