/* What is mapped where in a process. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/span.h"

struct mapping {
    uint64_t start, end, offset;
    uint64_t inode;       /* 0 if unknown */
    const char *path;     /* "" for none, and without the kernel's mark on a deleted file */
    bool is_code;         /* false if unknown */
    uint64_t stored_size; /* of a segment of a core, which has so many bytes at `offset` */
};

/* In the order of their addresses. All zero is an empty list. */
struct mappings {
    struct mapping *items;
    size_t count;
    struct arena arena;
};

/* Copies the path. Once all are added, they must be sorted. */
void mappings_add(struct mappings *mappings, struct mapping mapping, struct span path);

/* Of those that overlap, it keeps the first. */
void mappings_sort(struct mappings *mappings);

/* Adds the lines of /proc/PID/maps. */
void mappings_parse(struct mappings *mappings, struct span text);

/* NULL if nothing is mapped there. */
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);
