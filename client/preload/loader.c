/* The loader's functions that the preload wraps. Each ends in a jump, so it leaves no frame in a
 * sanitizer's stacks. */
#include <link.h>

#include "client/preload/common/next.h"
#include "client/preload/sanitizer/hooks.h"
#include "client/preload/sanitizer/interface.h"
#include "lib/raw/settings.h"

EXPORTED const struct hooks *const symd_preloaded_hooks_2 = &hooks;

EXPORTED int dlclose(void *handle)
{
    const char *keeps = settings_get(SETTING_KEEP_LIBRARIES);
    return keeps && *keeps == '1' ? 0 : NEXT(dlclose)(handle);
}

struct visitor {
    int (*visit)(struct dl_phdr_info *module, size_t size, void *argument);
    void *argument;
};

static int visit_unless_preload(struct dl_phdr_info *module, size_t size, void *argument)
{
    extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
    const struct visitor *visitor = argument;
    return module->dlpi_addr == (uintptr_t)&__ehdr_start
               ? 0
               : visitor->visit(module, size, visitor->argument);
}

static volatile bool is_first_walk_over; /* or clang runs the constructor as it compiles */

__attribute__((constructor)) static void end_first_walk(void)
{
    is_first_walk_over = true;
}

/* A shared ASan begins by checking that it is the first library, lest another replace malloc. This
 * one does not, so it stays out of that first walk. verify_asan_link_order=0 would be lost whenever
 * a test sets ASAN_OPTIONS. */
EXPORTED int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data)
{
    if (is_first_walk_over || !__asan_report_present)
        return NEXT(dl_iterate_phdr)(callback, data);
    end_first_walk();
    static struct visitor first; /* not on the stack, so that both calls are jumps */
    first = (struct visitor){callback, data};
    return NEXT(dl_iterate_phdr)(visit_unless_preload, &first);
}
