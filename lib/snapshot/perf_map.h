/* The names that a JIT compiler lists in /tmp/perf-PID.map, in lines of "START SIZE NAME". */
#pragma once

#include <sys/types.h>

#include "proto/cursor.h"

enum {
    PERF_ADDRESSES_MAX = 8192, /* further ones get no name */
    PERF_NAME_SIZE = 256,      /* a longer name is cut */
};

/* All zero is an empty set. It is large, but only what is in use is touched. */
struct perf_names {
    size_t count;
    uint64_t addresses[PERF_ADDRESSES_MAX]; /* sorted */
    char names[PERF_ADDRESSES_MAX][PERF_NAME_SIZE];
};

/* Whose map it is. Anyone can write to /tmp, and pids are used again. */
struct perf_owner {
    int root; /* a descriptor of its root folder, or AT_FDCWD */
    int pid;  /* as the process knows it */
    uid_t uid;
    uint64_t start_ms; /* on CLOCK_BOOTTIME; 0 if unknown */
};

/* All addresses are added before the map is read. */
void perf_names_want(struct perf_names *names, uint64_t address);

/* Reads nothing unless the map belongs to the owner, and was written since that started. */
void perf_names_load(struct perf_names *names, const struct perf_owner *owner);

/* Takes the whole lines of `text`, and returns their size. A later line replaces an earlier one. */
size_t perf_names_take(struct perf_names *names, struct bytes text);

/* NULL if the address has none. */
const char *perf_names_get(const struct perf_names *names, uint64_t address);
