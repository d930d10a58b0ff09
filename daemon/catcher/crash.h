/* What the kernel says of a dying process, in the catcher's arguments and in /proc. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/span.h"

enum {
    /* Values of %d and of fs.suid_dumpable. */
    DUMPS_AS_USER = 1,
    DUMPS_AS_ROOT = 2,
};

struct crash {
    const char *values[UCHAR_MAX + 1]; /* by specifier; NULL if it was not passed */
    int process;                       /* its folder in /proc, or -1 if it has gone */
    struct buffer status;              /* that file of the folder */
};

void crash_init(struct crash *crash, char **arguments);
void crash_deinit(struct crash *crash);

/* The value of a specifier: "" or 0 if there is none. */
const char *crash_text(const struct crash *crash, char specifier);
uint64_t crash_number(const struct crash *crash, char specifier);

/* Reads at most `room` numbers from the line of `status` with this key, and returns how many. */
size_t crash_ids(const struct crash *crash, const char *key, unsigned *ids, size_t room);

/* The process's user, or root if that user could not have read its memory. */
uid_t crash_owner(const struct crash *crash);
