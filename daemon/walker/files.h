/* Finding the files of a module: the one that was loaded, and its debug file. */
#pragma once

#include "daemon/walker/modules.h"

/* Sets `elf`, and what says where the module's names are. Does nothing a second time. */
void files_open(struct walked_module *module);

/* The module's separate debug file, or NULL. */
Elf *files_open_debug(struct walked_module *module);

/* As target_read. The code and the constants that a core leaves out come from their files. */
bool files_read(struct modules modules, uint64_t address, void *out, size_t size);

/* The same for eight bytes. 0 if they cannot be read. */
uint64_t files_read_word(struct modules modules, uint64_t address);

/* The same for a string, which is cut if need be. False if it is empty. */
bool files_read_text(struct modules modules, uint64_t address, char *out, size_t size);

/* NULL if the file has none of that name, or only its header. */
Elf_Scn *files_find_section(Elf *elf, const char *name);
