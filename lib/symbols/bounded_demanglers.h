/* LLVM's demangler for C++, and libiberty's for D, each within a limit. */
#pragma once

#include "lib/base/buffer.h"

/* Append the readable form. False if the name is not valid, or if that is longer than `limit`. */
bool llvm_demangle(const char *name, size_t limit, struct buffer *out);
bool d_demangle(const char *name, size_t limit, struct buffer *out);
