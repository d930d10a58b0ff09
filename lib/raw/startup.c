#include "lib/raw/startup.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/auxv.h>

static const uint8_t types[STARTUP_ITEM_COUNT] = {
    [STARTUP_SECURE] = AT_SECURE,      [STARTUP_PAGE_SIZE] = AT_PAGESZ,
    [STARTUP_ENTRY] = AT_ENTRY,        [STARTUP_HEADERS] = AT_PHDR,
    [STARTUP_HEADER_COUNT] = AT_PHNUM, [STARTUP_LOADER] = AT_BASE,
    [STARTUP_VDSO] = AT_SYSINFO_EHDR,  [STARTUP_FILE_NAME] = AT_EXECFN,
    [STARTUP_RANDOM] = AT_RANDOM,
};

static uintptr_t values[STARTUP_ITEM_COUNT];
static _Atomic bool copied;

/* Another library's constructor can report before this one has run. */
static __attribute__((constructor, noinline)) void copy_values(void)
{
    int saved = errno;
    for (enum startup_item item = 0; item < STARTUP_ITEM_COUNT; item++)
        values[item] = getauxval(types[item]);
    errno = saved;
    copied = true;
}

uintptr_t startup_value(enum startup_item item)
{
    if (!copied)
        copy_values();
    return values[item];
}
