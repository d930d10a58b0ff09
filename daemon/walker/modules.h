/* The ELF files that a target has loaded, and where each can be read. */
#pragma once

#include <libelf.h>
#include <link.h>

#include "daemon/walker/target.h"

struct walked_module {
    struct target *target;
    const struct mapping *first;
    uint64_t bias, start, end;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    struct build_id build_id; /* as the memory has it */
    bool is_in_memory;        /* false if a core lacks its headers */
    int number;               /* in the report, or REPORT_NO_MODULE */

    /* The rest is set by modules_open. */
    bool is_open;
    Elf *elf;           /* for its unwind tables; NULL if there are none to be had */
    const char *source; /* NULL, or a path that opens the very file that was loaded */
    struct file_stamp stamp;
    struct bytes copy;      /* or else it may have been copied from memory */
    bool has_doubtful_file; /* there is a file, but nothing to prove it by */
};

/* Sorted and disjoint. They live as long as the target. */
struct modules {
    struct walked_module *items;
    size_t count;
};

struct modules modules_find_all(struct target *target);

/* NULL if none is there. */
struct walked_module *modules_at(struct modules modules, uint64_t address);

/* Does nothing a second time. */
void modules_open(struct walked_module *module);
