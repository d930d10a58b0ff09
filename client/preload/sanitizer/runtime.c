#include "client/preload/sanitizer/runtime.h"

#include <link.h>

#include "client/shim/phrase.h"
#include "client/shim/system_call.h"
#include "proto/cursor.h"

#define DECLARE(result, name, parameters) __attribute__((weak)) EXPORTED result __##name parameters;
#define ADDRESS(result, name, parameters) __##name,

RUNTIME_FUNCTIONS(DECLARE)

struct runtime_calls calls = {RUNTIME_FUNCTIONS(ADDRESS)};

bool runtime_starts_early(void)
{
    const struct link_map *program = _r_debug.r_map;
    for (const ElfW(Dyn) *entry = program ? program->l_ld : NULL; entry && entry->d_tag; entry++)
        if (entry->d_tag == DT_PREINIT_ARRAY)
            return true;
    return false;
}

static void take_function(const char *symbol, uintptr_t address)
{
    const char *rest;
#define TAKE(result, name, parameters)                                                             \
    if ((rest = phrase_after(symbol, "__" #name)) && !*rest)                                       \
        calls.name = (__typeof__(calls.name))address;
    RUNTIME_FUNCTIONS(TAKE)
}

/* Empty if it does not lie in the file, or is not aligned. */
static struct bytes part_of(struct bytes file, uint64_t offset, uint64_t size, size_t alignment)
{
    bool fits = offset <= file.size && size <= file.size - offset && offset % alignment == 0;
    return fits ? (struct bytes){file.data + offset, (size_t)size} : (struct bytes){0};
}

static void read_symbols(struct bytes table, struct bytes names)
{
    const ElfW(Sym) *symbols = (const void *)table.data;
    if (!names.size || names.data[names.size - 1])
        return;
    for (size_t i = 0; i < table.size / sizeof *symbols; i++) {
        const ElfW(Sym) *symbol = &symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_shndx ||
            symbol->st_name >= names.size)
            continue;
        const char *name = (const char *)names.data + symbol->st_name;
        if (name[0] == '_' && name[1] == '_' && name[2] >= 'a')
            take_function(name, _r_debug.r_map->l_addr + symbol->st_value);
    }
}

static void read_program(struct bytes file)
{
    const ElfW(Ehdr) *header = (const void *)file.data;
    struct bytes table =
        part_of(file, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)), sizeof(long));
    const ElfW(Shdr) *sections = (const void *)table.data;
    for (size_t i = 0; table.size && i < header->e_shnum; i++) {
        if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= header->e_shnum)
            continue;
        const ElfW(Shdr) *names = &sections[sections[i].sh_link];
        read_symbols(part_of(file, sections[i].sh_offset, sections[i].sh_size, sizeof(long)),
                     part_of(file, names->sh_offset, names->sh_size, 1));
    }
}

bool runtime_find_unexported(void)
{
    static bool has_looked;
    if (has_looked || calls.sanitizer_set_report_path || !runtime_starts_early())
        return false;
    has_looked = true;
    struct stat status;
    int fd = system_open(AT_FDCWD, "/proc/self/exe", O_RDONLY);
    void *file = fd >= 0 && system_stat(fd, "", &status) == 0
                     ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                     : MAP_FAILED;
    system_close(fd);
    if (file == MAP_FAILED)
        return false;
    read_program((struct bytes){file, (size_t)status.st_size});
    munmap(file, (size_t)status.st_size);
    return calls.sanitizer_set_report_path;
}
