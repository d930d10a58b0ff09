/* What tells one module from another: its build-id, and the stamp of the file it came from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum {
    BUILD_ID_MAX = 64
};

struct build_id {
    uint8_t size; /* 0 if the module has none, or it is not known */
    uint8_t bytes[BUILD_ID_MAX];
};

/* Changes whenever the file is written or replaced. All zero means unknown, or no such file. */
struct file_stamp {
    uint64_t device, inode, size, modified_ns, changed_ns;
};

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && __builtin_memcmp(a->bytes, b->bytes, a->size) == 0;
}

static inline struct file_stamp file_stamp_of(const struct stat *status)
{
    return (struct file_stamp){
        .device = status->st_dev,
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .modified_ns =
            (uint64_t)status->st_mtim.tv_sec * 1000000000U + (uint64_t)status->st_mtim.tv_nsec,
        .changed_ns =
            (uint64_t)status->st_ctim.tv_sec * 1000000000U + (uint64_t)status->st_ctim.tv_nsec,
    };
}

/* Linking, renaming and removing a file change its ctime and nothing else. */
static inline bool file_stamp_same_contents(const struct file_stamp *a, const struct file_stamp *b)
{
    return a->device == b->device && a->inode == b->inode && a->size == b->size &&
           a->modified_ns == b->modified_ns;
}

static inline bool file_stamp_equal(const struct file_stamp *a, const struct file_stamp *b)
{
    return file_stamp_same_contents(a, b) && a->changed_ns == b->changed_ns;
}
