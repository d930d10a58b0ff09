/* What the kernel told the process at its start. Async-signal-safe, and errno is left alone.
 *
 * The kernel's copy, which getauxval reads, lies on the main stack, where an overflow of a buffer
 * can reach it. This one is taken when the library is loaded. */
#pragma once

#include <stdint.h>

/* For a large static variable. The preload is linked with these after the small ones, so that a
 * start touches few pages: a page fault is dearer than a system call. */
#define STARTUP_LARGE __attribute__((section(".bss.zz_large")))

enum startup_item {
    STARTUP_SECURE, /* setuid, setgid, or file capabilities */
    STARTUP_PAGE_SIZE,
    STARTUP_ENTRY,
    STARTUP_HEADERS,
    STARTUP_HEADER_COUNT,
    STARTUP_LOADER,
    STARTUP_VDSO,
    STARTUP_FILE_NAME,
    STARTUP_RANDOM,
    STARTUP_ITEM_COUNT,
};

/* 0 if the kernel gave none. */
uintptr_t startup_value(enum startup_item item);
