/* Gives libdw the DWARF that the indexer has found. libdw itself reads neither zstd nor packages.
 */
#pragma once

#include <elfutils/libdw.h>

#include "daemon/indexer/dwarf/debug_file.h"

/* All zero is a closed one. */
struct type_session {
    Dwarf *dwarf; /* NULL if libdw cannot read the file */
    Elf *copy;
    char *memory;
};

/* `image` is the file's own, or NULL for a split unit. */
void type_session_open(struct type_session *session, struct debug_file *file, struct image *image);
void type_session_close(struct type_session *session);
