/* Compilers describe a C++ class only in the units that have its constructor or its vtable. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Replaces the declaration of a class with its definition, from any unit of the same file. */
bool definition_find(Dwarf_Die *type);

/* Forgets what was found, before the file is closed. */
void definition_forget_all(void);
