/* Readable forms of C++ and Rust symbol names. */
#pragma once

#include "daemon/base/buffer.h"

enum {
    DEMANGLE_INPUT_MAX = 16 * 1024,
    DEMANGLE_OUTPUT_MAX = 256 * 1024,
};

enum demangle_form {
    DEMANGLE_FULL,
    DEMANGLE_NAME_ONLY, /* no parameters and no return type */
};

/* Appends the readable form of `name`. Returns false, and appends nothing, if the name is not
 * mangled or is past a limit. */
bool demangle(const char *name, enum demangle_form form, struct buffer *out);

/* Turns each "> >" of a demangled name into ">>". */
void demangle_join_brackets(struct buffer *name);
