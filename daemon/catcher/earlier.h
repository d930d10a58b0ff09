/* Giving the core to whatever took cores before `symctl catch on`, as the kernel would have. */
#pragma once

#include "daemon/catcher/crash.h"

/* If that is a program, it takes this one's place, with the kernel's own pipe. Logs its errors. */
int earlier_take_core(struct crash *crash);
