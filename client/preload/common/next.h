/* For the libc functions that the preload wraps. */
#pragma once

#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default")))

/* The definition that the program would have got without the preload. dlsym is not safe in a signal
 * handler, so constructors call this once for each; only code that runs before them does it late.
 */
static inline void *next_definition(void **known, const char *name)
{
    void *function = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (!function) {
        function = dlsym(RTLD_NEXT, name);
        __atomic_store_n(known, function, __ATOMIC_RELAXED);
    }
    return function;
}
