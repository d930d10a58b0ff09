/* What a run sets up for its processes to find: its folder, the mailbox there, and the door at
 * which they can ask for that. See proto/run.h. */
#pragma once

#include <poll.h>

#include "lib/base/buffer.h"
#include "proto/run.h"

enum {
    /* Those at the door who have not sent a key yet. The oldest makes way for another. */
    LISTENER_CALLERS_MAX = 16,
    LISTENER_WATCHED_MAX = 1 + LISTENER_CALLERS_MAX,
};

struct listener {
    struct buffer folder;
    char key[RUN_KEY_SIZE];
    int door, file;
    struct run_mailbox *mailbox;
    int callers[LISTENER_CALLERS_MAX];
    size_t caller_count;
};

#define LISTENER_CLOSED {.door = -1, .file = -1}

/* Logs its errors. Call listener_deinit in either case. */
int listener_init(struct listener *listener, bool is_gate);

/* Lets go of this process's descriptors and mapping, and leaves the folder. */
void listener_deinit(struct listener *listener);

/* Lists what to poll before the next listener_answer_door, and returns how many. */
size_t listener_watch(const struct listener *listener, struct pollfd watched[LISTENER_WATCHED_MAX]);

/* Gives the mailbox to those who have sent the key. It never waits. */
void listener_answer_door(struct listener *listener);

/* Whether any process that has mapped the mailbox may still be alive. */
bool listener_has_processes(const struct listener *listener);

/* Waits for a moment if any process that has mapped the mailbox is still alive. */
void listener_wait_for_processes(const struct listener *listener);
