/* LLVM's demangler for C++, from libc++abi, and libiberty's for D, each within a limit. */
#pragma once

#include "lib/base/buffer.h"

/* Append the readable form. False if the name is not valid, or if that is longer than `limit`. */
bool llvm_demangle(const char *name, size_t limit, struct buffer *out);
bool d_demangle(const char *name, size_t limit, struct buffer *out);

/* The build renames the demanglers' entries, and their calls of the allocator, to these. */
char *llvm_cxa_demangle(const char *name, char *memory, size_t *size, int *status);
char *bounded_dlang_demangle(const char *name, int options);
void *demangler_malloc(size_t size);
void *demangler_realloc(void *block, size_t size);
void demangler_free(void *block);
