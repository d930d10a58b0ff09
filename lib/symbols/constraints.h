/* Mending what LLVM's demangler makes of a template with a requires clause. */
#pragma once

#include "lib/base/buffer.h"

/* `out` ends, from `start` on, in LLVM's form of `name`. Where that says `f<int>(T)`, it is
 * replaced by one that says `f<int>(int)`. */
void constraints_fill_parameters(const char *name, size_t limit, struct buffer *out, size_t start);
