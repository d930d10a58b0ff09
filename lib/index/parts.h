/* The indexes that there are of one module: a whole one, or partial ones that each cover some
 * addresses. They are read from mapped files. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/index/index.h"

enum {
    PARTS_MAX = 256
};

/* All zero is an empty set. */
struct parts {
    struct index *items[PARTS_MAX];
    size_t count;
    unsigned share; /* the sum of theirs; 0 if the index is whole */
    /* A struct bytes for each. They outlive their indexes, so that no string is left dangling. */
    struct buffer mappings;
};

#define AUTO_PARTS __attribute__((cleanup(parts_deinit)))

void parts_deinit(struct parts *parts);

/* Maps the first `size` bytes of a file, and takes its indexes in place of the present ones. With
 * `keep`, those stay as far as there is room. `fd` can be closed afterwards. Returns -EBADMSG, and
 * changes nothing, if the file is damaged or of another version. */
int parts_load(struct parts *parts, int fd, uint64_t size, bool keep);

/* The bytes of the file that was loaded last. */
struct bytes parts_file(const struct parts *parts);

/* The index that covers `address`, or NULL. It can also be one that has just proved damaged, whose
 * look-ups then say so. */
struct index *parts_find(const struct parts *parts, uint64_t address);
