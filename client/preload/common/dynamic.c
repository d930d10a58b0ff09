#include "client/preload/common/dynamic.h"

#include "lib/raw/phrase.h"
#include "lib/raw/system_call.h"

enum {
    GNU_HASH_BUCKETS,
    GNU_HASH_FIRST_SYMBOL, /* those before it are imports */
    GNU_HASH_FILTER_WORDS,
    GNU_HASH_HEADER_WORDS = 4,
    VERSION_IS_OLD = 0x8000,
};

static uintptr_t value_of(const struct dynamic *dynamic, long tag)
{
    for (const ElfW(Dyn) *entry = dynamic->entries; entry && entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the bias to these entries, unless they are read-only. */
static const void *table_of(const struct dynamic *dynamic, long tag)
{
    uintptr_t address = value_of(dynamic, tag);
    return (const void *)(address && address < dynamic->bias ? address + dynamic->bias : address);
}

void dynamic_init(struct dynamic *dynamic, const struct link_map *module)
{
    *dynamic = (struct dynamic){.bias = module->l_addr, .entries = module->l_ld};
    dynamic->symbols = table_of(dynamic, DT_SYMTAB);
    dynamic->names = table_of(dynamic, DT_STRTAB);
    dynamic->gnu_hash = table_of(dynamic, DT_GNU_HASH);
    dynamic->hash = table_of(dynamic, DT_HASH);
    dynamic->versions = table_of(dynamic, DT_VERSYM);
}

static bool has_name(const struct dynamic *dynamic, size_t number, const char *name)
{
    return phrase_equals(dynamic->names + dynamic->symbols[number].st_name, name) &&
           (dynamic->versions && dynamic->versions[number] & VERSION_IS_OLD) == dynamic->wants_old;
}

/* Looks through the symbols that no GNU hash table covers. */
static const ElfW(Sym) * find_unhashed(const struct dynamic *dynamic, const char *name)
{
    uint32_t count = dynamic->gnu_hash ? dynamic->gnu_hash[GNU_HASH_FIRST_SYMBOL]
                     : dynamic->hash   ? dynamic->hash[1]
                                       : 0;
    for (uint32_t number = 1; number < count; number++)
        if (ELF64_ST_BIND(dynamic->symbols[number].st_info) == STB_WEAK ||
            dynamic->symbols[number].st_shndx)
            if (has_name(dynamic, number, name))
                return &dynamic->symbols[number];
    return NULL;
}

static const ElfW(Sym) * find_hashed(const struct dynamic *dynamic, const char *name)
{
    const uint32_t *header = dynamic->gnu_hash;
    const uint32_t *buckets = (const void *)((const ElfW(Addr) *)(header + GNU_HASH_HEADER_WORDS) +
                                             header[GNU_HASH_FILTER_WORDS]);
    const uint32_t *chains = buckets + header[GNU_HASH_BUCKETS];
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    uint32_t number = header[GNU_HASH_BUCKETS] ? buckets[hash % header[GNU_HASH_BUCKETS]] : 0;
    for (bool is_last = !number; !is_last; number++) {
        uint32_t found = chains[number - header[GNU_HASH_FIRST_SYMBOL]];
        if ((found | 1) == (hash | 1) && has_name(dynamic, number, name))
            return &dynamic->symbols[number];
        is_last = found & 1;
    }
    return NULL;
}

const ElfW(Sym) * dynamic_find(const struct dynamic *dynamic, const char *name)
{
    const ElfW(Sym) *symbol = (dynamic->gnu_hash ? find_hashed : find_unhashed)(dynamic, name);
    return symbol && symbol->st_shndx ? symbol : NULL;
}

uintptr_t dynamic_address(const struct dynamic *dynamic, const char *name)
{
    const ElfW(Sym) *symbol = dynamic_find(dynamic, name);
    return symbol ? dynamic->bias + symbol->st_value : 0;
}

bool dynamic_imports(const struct dynamic *dynamic, const char *name)
{
    const ElfW(Sym) *symbol = find_unhashed(dynamic, name);
    if (!symbol && dynamic->gnu_hash)
        symbol = find_hashed(dynamic, name); /* an import whose address is taken can be there */
    return symbol && !symbol->st_shndx;
}

static uintptr_t find_slot_in(const struct dynamic *dynamic, long table, long size,
                              const char *name)
{
    const Elf64_Rela *relocations = table_of(dynamic, table);
    size_t count = sizeof(long) == 8 ? value_of(dynamic, size) / sizeof *relocations : 0;
    for (size_t i = 0; i < count; i++) {
        size_t number = (size_t)ELF64_R_SYM(relocations[i].r_info);
        if (number && has_name(dynamic, number, name))
            return dynamic->bias + (uintptr_t)relocations[i].r_offset;
    }
    return 0;
}

uintptr_t dynamic_find_slot(const struct dynamic *dynamic, const char *name)
{
    return find_slot_in(dynamic, DT_JMPREL, DT_PLTRELSZ, name)
               ?: find_slot_in(dynamic, DT_RELA, DT_RELASZ, name);
}

bool dynamic_overwrite(uintptr_t address, const void *data, size_t size)
{
    int fd = system_open(AT_FDCWD, "/proc/self/mem", O_WRONLY);
    bool is_done = fd >= 0 && SYSTEM_CALL(pwrite64, fd, data, size, address) == (long)size;
    system_close(fd);
    return is_done;
}
