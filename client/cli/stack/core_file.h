/* Making a core something that the walker can seek in. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct core_file {
    const char *name; /* for messages */
    int fd;
    uid_t owner;
    bool is_damaged; /* it could not be unpacked to its end, which has been logged */
};

/* Opens the file, or standard input for "-". A core that is compressed, or comes through a pipe, is
 * copied to a temporary file that has no name. Logs its errors. */
int core_file_open(const char *path, struct core_file *core);
