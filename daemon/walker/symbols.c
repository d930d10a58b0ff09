#include "daemon/walker/symbols.h"

#include "daemon/walker/files.h"

/* With no `name`, the function at the link-time `address` is wanted. */
static struct symbol search_file(Elf *elf, const char *table, const char *name, uint64_t address)
{
    Elf_Scn *section = files_find_section(elf, table);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    size_t count = data && data->d_type == ELF_T_SYM ? data->d_size / sizeof(Elf64_Sym) : 0;
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = (const Elf64_Sym *)data->d_buf + i;
        bool is_there = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                        address - symbol->st_value < symbol->st_size;
        if (symbol->st_shndx == SHN_UNDEF || (!name && !is_there))
            continue;
        const char *found = elf_strptr(elf, elf64_getshdr(section)->sh_link, symbol->st_name);
        if (found && (!name || strcmp(found, name) == 0))
            return (struct symbol){found, symbol->st_value};
    }
    return (struct symbol){"", 0};
}

static struct symbol search(struct walked_module *module, const char *name, uint64_t address)
{
    files_open(module);
    struct symbol found = search_file(module->elf, ".dynsym", name, address);
    if (!found.address) {
        bool is_stripped = !files_find_section(module->elf, ".symtab");
        found = search_file(is_stripped ? files_open_debug(module) : module->elf, ".symtab", name,
                            address);
    }
    found.address += found.address ? module->bias : 0;
    return found;
}

struct symbol symbols_function_at(struct walked_module *module, uint64_t address)
{
    return search(module, NULL, address - module->bias);
}

uint64_t symbols_address_of(struct walked_module *module, const char *name)
{
    return search(module, name, 0).address;
}
