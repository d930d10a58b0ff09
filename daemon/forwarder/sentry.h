/* The server that a DSN names, and one request to it. */
#pragma once

#include "lib/base/buffer.h"

#define ENV_SENTRY_DSN "SYMD_SENTRY_DSN"

enum {
    SENTRY_REQUEST_SECONDS = 20,
    SENTRY_PAUSE_SECONDS_MAX = 3600,
    SENTRY_CAUSE_SIZE = 400,
};

struct sentry {
    void *curl;
    struct curl_slist *headers;
    char *key;
    uint64_t mark; /* tells this DSN from others without giving it away; never 0 */
};

enum sentry_verdict {
    SENTRY_ACCEPTED,
    SENTRY_TOO_LARGE,
    SENTRY_REFUSED, /* the same event would always be */
    SENTRY_FAILED,  /* for a reason that is not the event's, so it is to be sent again */
};

struct sentry_answer {
    enum sentry_verdict verdict;
    uint64_t pause;                /* microseconds in which the server wants no event */
    char cause[SENTRY_CAUSE_SIZE]; /* unless it was accepted; never has the key */
};

/* Connects to nothing yet. Logs its errors, without the DSN: -EINVAL says that it is none. Call
 * sentry_deinit in either case. */
int sentry_init(struct sentry *sentry, const char *dsn);
void sentry_deinit(struct sentry *sentry);

struct sentry_answer sentry_post(struct sentry *sentry, struct bytes envelope);
