/* The folder through which sanitized processes hand their reports to `symctl run`. Both sides use
 * this code, so it makes raw system calls only.
 *
 *     collector            locked for as long as the run collects
 *     socket               takes descriptors of modules, in a message whose id is the image's
 *     IMAGE                wire records that describe a program as it started
 *     IMAGE-N.PID          a log, written by a sanitizer's runtime; or a link to the user's log
 *     IMAGE-N.PID.about    wire records that describe its process and modules
 *     IMAGE-N.PID.done     a struct log_progress
 *
 * An image is one exec of a sanitized program, with the processes forked from it. IMAGE is a random
 * id in hex. That file is locked through a mapping, so the lock needs no descriptor, and is freed
 * when the last of those processes has gone. */
#pragma once

#include <sys/stat.h>

#include "proto/wire.h"

#define ENV_RUN_FOLDER "SYMD_RUN_FOLDER"
#define ENV_RUN_STDERR "SYMD_RUN_STDERR" /* "DEVICE:INODE" of the run's own, in hex */
#define ENV_DEFER "SYMD_DEFER"
#define ENV_KEEP_LIBRARIES "SYMD_KEEP_LIBRARIES"

#define RUN_LOCK_NAME "collector"
#define RUN_SOCKET_NAME "socket"
#define RUN_ABOUT_SUFFIX ".about"
#define RUN_DONE_SUFFIX ".done"

enum {
    RUN_IMAGE_LENGTH = 2 * WIRE_ID_SIZE,
    RUN_PATH_SIZE = 1024,
    RUN_STREAM_NAME_SIZE = 40,
    /* The id of a report ends in this many zeros if its process has printed it on the run's stderr.
     */
    RUN_SHOWN_MARK_SIZE = 7,
    /* A record in .about files alone, u64 size of the log: what follows holds from there on. */
    RUN_RECORD_POSITION = 1000,
};

/* How many bytes of a log have been dealt with. */
struct log_progress {
    uint64_t echoed;    /* sent to the process's stderr, or shown by the run in its place */
    uint64_t collected; /* taken by the collector */
    uint64_t examined;  /* by the collector, which waits for the rest of a report */
};

/* Whom a process's stderr leads to. */
enum audience {
    AUDIENCE_RUN,    /* the run's own, where the run prints the finished report */
    AUDIENCE_NOBODY, /* closed, or /dev/null */
    AUDIENCE_READER, /* a parent's pipe, or a file */
};

/* Writes the value of ENV_RUN_STDERR for `fd`. */
void run_name_stream(int fd, char name[RUN_STREAM_NAME_SIZE]);
enum audience run_audience_of(int fd, const char *run_stream);

/* Reads the progress of the log at `path`, and returns a descriptor for its file. */
int run_open_progress(const char *path, struct log_progress *progress);

enum echo_flag {
    ECHO_ALL = 1,            /* also a last line that has no end yet */
    ECHO_NO_BLOCK = 2,       /* stop where `target` is full, or if the other side is echoing */
    ECHO_SKIP_COLLECTED = 4, /* write nothing, and count what was collected as echoed */
};

/* Copies to `target` what has not been echoed of the first `end` bytes of `log`, whose progress is
 * in `done`. Placeholders are left out, which gives the frames of symbolize=0. */
void run_echo(int log, uint64_t end, int done, int target, unsigned flags);
