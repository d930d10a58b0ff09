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
    /* Of a reader: the input that it decodes, and what frees all that it holds. */
    struct input *source;
    void (*deinit)(struct input *input);
};

struct file_input {
    struct input input;
    int fd;
};

struct file_input input_from_file(const char *name, int fd);

/* Each of the next three puts a reader in front of `*input`, and returns 0 or a logged error. */

/* Unpacks gzip, zstd, xz, bzip2 and lz4 with libarchive, and passes anything else through. A
 * timeout counts only for what is passed through, and not for its first bytes. */
int input_unpack(struct input **input);

/* Turns UTF-16 and UTF-32 into UTF-8 with iconv, if a byte order mark declares them. */
int input_decode(struct input **input);

/* Turns the JSON entries of a journal or of Docker into lines of text, each after the time and the
 * source of its entry. A log with no entry among its first lines passes through. */
int input_read_entries(struct input **input);

#define AUTO_INPUT __attribute__((cleanup(input_remove_readers)))

void input_remove_readers(struct input **input);

/* For readers: puts one of `size` zeroed bytes in front, with the functions of `reader`. */
int input_add_reader(struct input **input, size_t size, struct input reader);

/* For readers: moves the start of `held` to `data`, and returns how much that was. */
ssize_t input_hand_over(struct span *held, char *data, size_t size);

/* Logs a message if `start` shows that the log is in a form whose frames will be missed. */
void input_warn_of_form(const struct input *input, struct span start);
