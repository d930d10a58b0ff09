/* Where one uid's socket, cache, reports and spools are. */
#pragma once

#include <sys/types.h>

#include "lib/base/arena.h"
#include "proto/places.h"

#define CONFIG_NAME "symd.conf"
#define STORE_LOCK_NAME "store.lock"
/* In a uid's folder of the service, once `symctl catch` has put a report there. */
#define CAUGHT_MARK_NAME "caught"
#define SYSTEM_SOCKET SYSTEM_RUN_DIR "/" SOCKET_NAME
#define SYSTEM_CONFIG "/etc/" CONFIG_NAME

enum paths_layout {
    PATHS_USER,    /* SYMD_DIR if it is set, or else the XDG folders */
    PATHS_SERVICE, /* the service's folders for this uid */
    PATHS_CLIENT,  /* those of the daemon that a client would reach: the user's, or the service's */
};

enum {
    PATHS_SPOOLS_MAX = 2
};

struct paths {
    bool is_service;
    const char *socket;
    const char *config; /* need not exist */
    const char *cache;
    const char *state;                    /* holds reports/, journal/ and set-aside/ */
    const char *spools[PATHS_SPOOLS_MAX]; /* the second may be NULL */
    struct arena arena;
};

/* All paths are absolute. No folder is made. Logs its errors. */
int paths_init(struct paths *paths, enum paths_layout layout);
void paths_deinit(struct paths *paths);

/* From now on PATHS_CLIENT is the service's layout, whatever the environment says. */
void paths_insist_on_service(void);

/* The uid that an entry of the service's folders is named after. */
bool paths_parse_uid(const char *name, uid_t *uid);
