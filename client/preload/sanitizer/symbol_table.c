#include "client/preload/sanitizer/symbol_table.h"

#include "lib/raw/phrase.h"
#include "lib/raw/system_call.h"

/* Empty if it does not lie in the file, or is not aligned. */
static struct bytes part_of(struct bytes file, uint64_t offset, uint64_t size, size_t alignment)
{
    bool fits = offset <= file.size && size <= file.size - offset && offset % alignment == 0;
    return fits ? (struct bytes){file.data + offset, (size_t)size} : (struct bytes){0};
}

static const ElfW(Sym) *
    find_in(struct bytes table, struct bytes names, unsigned type, const char *prefix)
{
    const ElfW(Sym) *symbols = (const void *)table.data;
    if (!names.size || names.data[names.size - 1])
        return NULL;
    for (size_t i = 0; i < table.size / sizeof *symbols; i++) {
        const ElfW(Sym) *symbol = &symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) == type && symbol->st_shndx &&
            symbol->st_name < names.size &&
            phrase_after((const char *)names.data + symbol->st_name, prefix))
            return symbol;
    }
    return NULL;
}

const ElfW(Sym) * symbol_table_find(struct bytes file, unsigned type, const char *prefix)
{
    const ElfW(Ehdr) *header = (const void *)file.data;
    if (file.size < sizeof *header)
        return NULL;
    struct bytes table =
        part_of(file, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)), sizeof(long));
    const ElfW(Shdr) *sections = (const void *)table.data;
    for (size_t i = 0; table.size && i < header->e_shnum; i++) {
        if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= header->e_shnum)
            continue;
        const ElfW(Shdr) *names = &sections[sections[i].sh_link];
        return find_in(part_of(file, sections[i].sh_offset, sections[i].sh_size, sizeof(long)),
                       part_of(file, names->sh_offset, names->sh_size, 1), type, prefix);
    }
    return NULL;
}

struct bytes symbol_table_map_file(struct loaded_module module)
{
    char path[PATH_MAX];
    struct stat status;
    module_identify_file(&module, path);
    int fd = module.wire.stamp.inode ? module_open_file(&module.wire) : -1;
    void *file = fd >= 0 && system_stat(fd, "", &status) == 0
                     ? system_map_file(fd, (size_t)status.st_size, PROT_READ, MAP_PRIVATE)
                     : NULL;
    system_close(fd);
    return (struct bytes){file, file ? (size_t)status.st_size : 0};
}

ElfW(Sym) symbol_table_look_up(struct loaded_module module, unsigned type, const char *prefix)
{
    struct bytes file = symbol_table_map_file(module);
    const ElfW(Sym) *found = file.size ? symbol_table_find(file, type, prefix) : NULL;
    ElfW(Sym) symbol = found ? *found : (ElfW(Sym)){0};
    SYSTEM_CALL(munmap, file.data, file.size);
    return symbol;
}
