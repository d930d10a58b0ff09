/* The ELF files that a target has loaded, and where each can be read. */
#pragma once

#include <elfutils/libdw.h>
#include <link.h>

#include "daemon/walker/target.h"

#define VDSO_NAME "[vdso]"

enum table_place {
    TABLE_EH_FRAME,
    TABLE_DEBUG_FRAME,
    TABLE_IN_DEBUG_FILE,
    TABLE_PLACE_COUNT,
};

struct walked_module {
    struct target *target;
    const struct mapping *file; /* one that still has its path, if any has */
    uint64_t bias, start, end;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    struct build_id build_id; /* as the memory has it */
    bool is_in_memory;        /* false if a core lacks its headers */
    int number;               /* in the report, or REPORT_NO_MODULE */

    /* These are set by files_open. */
    bool is_open;
    Elf *elf;           /* for its unwind tables; NULL if there are none to be had */
    const char *source; /* NULL, or a path that opens the very file, or its debug file */
    int given;          /* 0, or the descriptor as which the very file came */
    struct file_stamp stamp;
    struct bytes copy;      /* or else it may have been copied from memory */
    bool has_doubtful_file; /* there is a file, but nothing to prove it by */

    bool has_sought_debug_file;
    struct debug_file {
        Elf *elf; /* NULL for none */
        const char *path;
        struct file_stamp stamp;
    } debug;
    Dwarf_CFI *tables[TABLE_PLACE_COUNT]; /* each can be NULL */
    unsigned tables_opened;
    struct go_table {
        bool is_sought;
        struct bytes bytes;  /* empty for none */
        uint64_t code_start; /* in the process */
    } go;
};

/* Sorted and disjoint. They live as long as the target. */
struct modules {
    struct target *target;
    struct walked_module *items;
    size_t count;
};

struct modules modules_find_all(struct target *target);

/* NULL if none is there. */
struct walked_module *modules_at(struct modules modules, uint64_t address);
