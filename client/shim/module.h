/* The loaded modules, as reports describe them. Async-signal-safe: no lock, no allocation, no
 * intercepted call, and errno is left alone. */
#pragma once

#include <limits.h>

#include "proto/wire.h"

struct loaded_module {
    struct wire_module wire;
    const struct link_map *link_map;
    uint64_t first_mapping_end;
    bool is_executable; /* the file that /proc/self/exe opens */
};

/* Finds the module that holds `address`, and sets its bias, range and build-id. Reads only memory,
 * so it is quick. */
bool module_find(uintptr_t address, struct loaded_module *module);

/* Adds the stamp, the flags and the absolute path, which is kept in `path` with a NUL after it.
 * Opens nothing. The vDSO gets the label "[vdso]" and no stamp. */
void module_identify_file(struct loaded_module *module, char path[PATH_MAX]);

/* Opens the module's file, the executable even if it was deleted or replaced. Returns a descriptor,
 * -ESTALE if the file no longer has the module's stamp, or another negative errno. */
int module_open(const struct wire_module *module);
