/* How `symctl catch`, the kernel and the catcher work together. All are of one release.
 *
 * `symctl catch on` saves the kernel's settings, and has it pipe each core to symd-catcher. That
 * starts as root, while the dying process waits for the pipe to close. It opens what only root can,
 * and runs `symctl --report-caught` as the report's owner, which has the walker read the stacks
 * from the process's memory. The catcher only peeks at the start of the pipe, so it can then hand
 * the whole core to whatever took cores before. */
#pragma once

#include <stdint.h>

#define CATCHER_PROGRAM "libexec/symd/symd-catcher"

/* Like the kernel's settings, this folder lasts until the next boot. */
#define CATCH_DIR "/run/symd-catch"
/* The pattern names this link, since it has room for only 127 bytes, and splits at spaces. */
#define CATCHER_LINK CATCH_DIR "/symd-catcher"
/* Followed by a setting's name: what the kernel had before. */
#define CATCH_EARLIER CATCH_DIR "/earlier-"

/* Each argument of the catcher is the letter of a specifier of core(5), and then its value. It gets
 * these, and those of the earlier pattern. */
#define CATCHER_SPECIFIERS "PIpugdsche"

#define CAUGHT_PROGRAM "bin/symctl"
#define CAUGHT_OPTION "--report-caught"

enum {
    CATCH_HOLD_SECONDS = 20, /* for which a process waits for its report */
    CAUGHT_FILES_MAX = 1024,
};

/* The standard input of `symctl --report-caught`. A descriptor is negative if it could not be had,
 * as when the process was killed meanwhile. */
struct caught {
    int pid, inner_pid, signal;
    char name[16], host[65]; /* as the process knew them */
    int hold;                /* a pipe: the process is let go when the reporter ends */
    int head;                /* a file with the core, up to the end of its notes */
    int process;             /* its folder in /proc, and then some entries of that */
    int memory, auxiliary_vector, root, directory;
    uint32_t file_count;
    struct caught_file {
        uint64_t address; /* where it is mapped as code */
        int fd;
    } files[CAUGHT_FILES_MAX];
};
