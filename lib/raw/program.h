/* What sort of program a file is, as far as a preload is concerned. Async-signal-safe. */
#pragma once

#include <stdbool.h>

enum {
    PROGRAM_INTERPRETER_SIZE = 256 /* the kernel reads no more of a script's first line */
};

enum program_kind {
    PROGRAM_DYNAMIC, /* also what is not understood, which a shell will get */
    PROGRAM_SCRIPT,
    PROGRAM_STATIC,
    PROGRAM_FOREIGN, /* of another architecture or C library, whose loader refuses the preload */
};

struct program {
    enum program_kind kind;
    bool is_by_mold;
    char interpreter[PROGRAM_INTERPRETER_SIZE]; /* of a script */
};

/* Reads a few small parts of the file, which may be damaged. */
void program_inspect(int fd, struct program *program);
