/* The loaded modules, as reports describe them. Async-signal-safe: no lock, no allocation, no
 * intercepted call, and errno is left alone. */
#pragma once

#include <limits.h>

#include "proto/wire.h"

enum {
    MODULE_LINK_SIZE = 64
};

struct loaded_module {
    struct wire_module wire;
    const struct link_map *link_map;
    const void *segments; /* its program headers */
    size_t segment_count;
    uint64_t first_mapping_end;
    bool is_executable; /* the file that /proc/self/exe opens */
};

/* Finds the module that holds `address`, and sets its bias, range and build-id. Reads only memory,
 * so it is quick. */
bool module_find(uintptr_t address, struct loaded_module *module);

/* Sets `id` if the notes of a segment have one. They are aligned as in memory. */
void module_read_build_id(struct bytes notes, uint64_t alignment, struct build_id *id);

/* The bytes from `address` to the end of its segment. None unless that has this PF_ flag. */
struct bytes module_segment_at(const struct loaded_module *module, uintptr_t address,
                               unsigned flag);

/* The whole executable segment that holds `address`, or with 0 the first one. */
struct bytes module_code(const struct loaded_module *module, uintptr_t address);

/* Notes the path of the program's file, unless it has already. Call it where the program or its
 * runtime could read /proc/self/exe too. Not safe while other threads ask for the path. */
void module_note_program(void);

/* That path, or without one the name by which the program was started. */
const char *module_program_path(void);

/* Adds the stamp, the flags and the absolute path, which is kept in `path` with a NUL after it.
 * Opens nothing. The vDSO gets the label "[vdso]" and no stamp. */
void module_identify_file(struct loaded_module *module, char path[PATH_MAX]);

/* The link in /proc to the file that is mapped. Anyone can read it, and open the executable's. */
const char *module_link(const struct loaded_module *module, char memory[MODULE_LINK_SIZE]);

/* Opens the module's file, if need be one that was deleted or replaced. For a module that is still
 * loaded, the last resort is a copy from memory. Returns a descriptor, -ESTALE
 * if the file no longer has the module's stamp, or another negative errno. */
int module_open_file(const struct wire_module *module);
