/* For the libc functions that the preload wraps. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

/* The definition that the program would have got without the preload, or NULL. Unlike dlsym it is
 * safe in a signal handler and after a fork, and leaves the heap and dlerror() as they are. With
 * `is_old` it is the one of the version that is no longer the default. */
void *next_definition(const char *name, bool is_old);

/* That of a function, which is looked up at its first use. */
#define NEXT_NAMED(function, name)                                                                 \
    ({                                                                                             \
        static void *_Atomic known;                                                                \
        (__typeof__(function) *)(known ?: (known = next_definition(name, false)));                 \
    })
#define NEXT(function) NEXT_NAMED(function, #function)
