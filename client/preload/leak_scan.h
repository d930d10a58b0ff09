/* LeakSanitizer reads all static memory of its own module, which is 5 to 10 MB of pages that were
 * never touched. Mapping them in one call, in place of a fault each, saves a passing test more time
 * than the preload costs it. Nothing is allocated: they stay the kernel's one page of zeros. */
#pragma once

#include <stdint.h>

/* Does that if `visitor`, which is about to be shown the modules, is the leak check's. */
void leak_scan_prepare(uintptr_t visitor);
