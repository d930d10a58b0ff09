#include "client/preload/leak_scan.h"

#include <link.h>
#include <sys/mman.h>

#include "client/preload/sanitizer/interface.h"
#include "lib/raw/module.h"
#include "lib/raw/run_link.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

enum {
    NEARBY_SIZE = 16 * 1024 /* the check's visitors are linked just after its exported function */
};

void leak_scan_prepare(uintptr_t visitor)
{
    static bool is_done;
    struct loaded_module runtime;
    if (is_done || !__lsan_do_leak_check ||
        visitor - (uintptr_t)__lsan_do_leak_check > NEARBY_SIZE || !module_find(visitor, &runtime))
        return;
    is_done = true;
    /* A sandbox may forbid the call, and only a run's process knows whether it has entered one. */
    if (!run_link_exists() || run_link_is_confined())
        return;
    const ElfW(Phdr) *segments = runtime.segments;
    for (size_t i = 0; i < runtime.segment_count; i++) {
        uintptr_t start = (uintptr_t)runtime.wire.bias + segments[i].p_vaddr;
        uintptr_t offset = start % startup_value(STARTUP_PAGE_SIZE);
        if (segments[i].p_type == PT_LOAD && segments[i].p_memsz > segments[i].p_filesz)
            SYSTEM_CALL(madvise, start - offset, offset + segments[i].p_memsz, MADV_POPULATE_READ);
    }
}
