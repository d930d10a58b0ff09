/* Writing a plain core file by the kernel's rules, which core(5) gives. */
#pragma once

#include "daemon/catcher/crash.h"

/* Copies standard input to `path`, as the process sees that, with its rights and within its limits.
 * This process keeps that root and those rights. Like the kernel, it is silent if there is no file
 * to be had. */
int core_file_write(const struct crash *crash, const char *path);
