/* Readable forms of C++, Rust and D symbol names. */
#pragma once

#include "lib/base/buffer.h"

enum {
    DEMANGLE_INPUT_MAX = 16 * 1024,
    DEMANGLE_OUTPUT_MAX = 256 * 1024,
};

enum demangle_form {
    DEMANGLE_FULL,         /* as gcc's tools spell it; what only LLVM can read, as LLVM does */
    DEMANGLE_NAME_ONLY,    /* for C++, no parameters and no return type */
    DEMANGLE_LLVM,         /* as llvm-symbolizer does, which reads Rust's older scheme as C++ */
    DEMANGLE_LLVM_FOR_CXX, /* the same, without its mistakes in Rust and in constrained templates */
};

/* Appends the readable form of `name`. Returns false, and appends nothing, if the name is not
 * mangled or is past a limit. */
bool demangle(const char *name, enum demangle_form form, struct buffer *out);

/* Changes a name in DEMANGLE_LLVM's form into that of an older clang. 0 stands for the newest. */
void demangle_as_clang_did(struct buffer *name, unsigned clang_version);
