/* Variables that release what they hold at the end of their scope, and small idioms. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define AUTO_FREE __attribute__((cleanup(cleanup_free)))
#define AUTO_CLOSE __attribute__((cleanup(cleanup_close)))
#define AUTO_DIRECTORY __attribute__((cleanup(cleanup_directory)))

static inline void cleanup_free(void *pointer)
{
    free(*(void **)pointer);
}

/* Closes `*fd` if it is open, sets it to -1, and keeps errno. */
static inline void cleanup_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void cleanup_directory(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

/* Moves a descriptor out of an AUTO_CLOSE variable. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Minus errno after a failed call, in a way that shows analyzers that it is negative. */
static inline int negative_errno(void)
{
    int error = -errno;
    return error < 0 ? error : -EIO;
}

/* Such an error says nothing of the file in hand, so it is passed on and never remembered. */
static inline bool error_is_shortage(int error)
{
    return error == -ENOMEM || error == -EMFILE || error == -ENFILE;
}
