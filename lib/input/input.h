/* Where a log's bytes come from: a descriptor, or a reader that decodes another input. */
#pragma once

#include <sys/types.h>

#include "lib/base/span.h"

enum {
    INPUT_NO_TIMEOUT = -1
};

struct input {
    const char *name; /* for messages */
    /* Gives up to `size` bytes as soon as it has any, and returns how many: 0 at the end, and
     * -ETIME if none came for `timeout` milliseconds. Other errors are logged, and are final. */
    ssize_t (*read)(struct input *input, char *data, size_t size, int timeout);
};

struct file_input {
    struct input input;
    int fd;
};

struct file_input input_from_file(const char *name, int fd);

/* For readers: moves the start of `held` to `data`, and returns how much that was. */
ssize_t input_hand_over(struct span *held, char *data, size_t size);

/* Logs a message if `start` shows that the log is in a form whose frames will be missed. */
void input_warn_of_form(const struct input *input, struct span start);
