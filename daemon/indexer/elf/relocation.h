/* Object files and kernel modules, whose debug info is right only once it has been relocated. */
#pragma once

#include "daemon/indexer/elf/image.h"

bool relocation_knows_machine(uint16_t machine);

/* Applies the relocations of a debug section, if it has any, to a copy of its bytes. Symbols count
 * from the addresses that the image has given to their sections. */
void relocation_apply(struct image *image, Elf_Scn *handle, struct section *section);
