/* Whether a sanitizer wraps the functions of libc too. Such a runtime sets up its own signal
 * stacks, and would show the frame of another wrapper in its reports. */
#pragma once

#include <stdbool.h>

extern void __asan_init(void) __attribute__((weak, visibility("default")));
extern void __hwasan_init(void) __attribute__((weak, visibility("default")));
extern void __lsan_init(void) __attribute__((weak, visibility("default")));
extern void __msan_init(void) __attribute__((weak, visibility("default")));
extern void __tsan_init(void) __attribute__((weak, visibility("default")));

static inline bool has_intercepting_sanitizer(void)
{
    return __asan_init || __hwasan_init || __lsan_init || __msan_init || __tsan_init;
}
