/* A function's name without what compilers and optimization levels disagree on. */
#pragma once

#include "lib/base/buffer.h"

enum {
    PLAIN_NAME_SIZE = 256 /* a longer name is cut */
};

/* Keeps the scopes and the name of a demangled function, as in "net::Parser::feed". Gone are the
 * return type, parameters, template arguments, ABI tags, anonymous namespaces, the names of
 * lambdas, the suffixes of clones and Rust's hashes. Returns `plain`. */
char *plain_name(const char *function, char plain[PLAIN_NAME_SIZE]);

/* For a row of a table: the plain name of a C++ function, and any other name as it is. */
const char *short_name(const char *function, char memory[PLAIN_NAME_SIZE]);
