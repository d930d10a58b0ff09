/* The dynamic symbols of one loaded module. dlsym will not do: it also searches the module's
 * dependencies, and it allocates when it finds nothing. The loader has used these tables already,
 * so they are trusted. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct dynamic {
    uintptr_t bias;
    const ElfW(Dyn) * entries;
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *hash; /* either may be NULL */
    const ElfW(Versym) * versions;   /* may be NULL */
    bool wants_old; /* look-ups then find the version of a symbol that is not its default */
};

void dynamic_init(struct dynamic *dynamic, const struct link_map *module);

/* The module's own definition, in its default version, or NULL. */
const ElfW(Sym) * dynamic_find(const struct dynamic *dynamic, const char *name);

/* Its address, or 0. */
uintptr_t dynamic_address(const struct dynamic *dynamic, const char *name);

/* Whether the module has a weak reference to a symbol that it does not define. */
bool dynamic_imports(const struct dynamic *dynamic, const char *name);

/* The entry of the global offset table through which the module calls a function, or 0. */
uintptr_t dynamic_find_slot(const struct dynamic *dynamic, const char *name);

/* Writes to a page that is not writable, and changes no mapping. */
bool dynamic_overwrite(uintptr_t address, const void *data, size_t size);
