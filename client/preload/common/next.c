#include "client/preload/common/next.h"

#include <dlfcn.h>

#include "client/preload/common/dynamic.h"

/* The loader lists the libraries that a program starts with in the order that it searches them, and
 * never unloads one. libc is among them and ends each search, so its lock is not needed. */
void *next_definition(const char *name, bool is_old)
{
    struct dl_find_object own;
    if (_dl_find_object((void *)next_definition, &own) != 0)
        return NULL;
    for (struct link_map *module = own.dlfo_link_map->l_next; module; module = module->l_next) {
        struct dynamic dynamic;
        dynamic_init(&dynamic, module);
        dynamic.wants_old = is_old;
        const ElfW(Sym) *symbol = dynamic_find(&dynamic, name);
        if (symbol)
            return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
                       ? dlsym(RTLD_NEXT, name)
                       : (void *)(dynamic.bias + symbol->st_value);
    }
    return NULL;
}
