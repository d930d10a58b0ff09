/* LLVM's demangler for C++, from libc++abi. */
#pragma once

#include "lib/base/buffer.h"

/* Appends the readable form. False if the name is not valid, or if that is longer than `limit`. */
bool llvm_demangle(const char *name, size_t limit, struct buffer *out);

/* The build renames the demangler's entry, and its calls of the allocator, to these. */
char *llvm_cxa_demangle(const char *name, char *memory, size_t *size, int *status);
void *llvm_demangler_malloc(size_t size);
void *llvm_demangler_realloc(void *block, size_t size);
void llvm_demangler_free(void *block);
