#include "daemon/indexer/elf/relocation.h"

#include <limits.h>

#include "lib/base/cleanup.h"
#include "lib/index/varint.h"

enum operation {
    SET,
    ADD,
    SUBTRACT,
};

enum {
    ULEB = 0, /* in place of a width: the number keeps as many bytes as it has */
    /* Not in the elf.h of Debian 12. */
    SECTION_CREL = 0x40000014, /* LLVM's compact relocations */
    BPF_ABS64 = 2,
    BPF_ABS32 = 3,
    RISCV_SET_ULEB = 60,
    RISCV_SUB_ULEB = 61,
    LARCH_ADD_ULEB = 107,
    LARCH_SUB_ULEB = 108,
};

/* The types that debug info has for addresses and offsets. Others, such as those for thread-local
 * variables, fill nothing that is indexed. Where a linker may shrink code, even a length is the
 * difference of two symbols. */
static const struct relocation_type {
    uint16_t machine, type;
    uint8_t width, operation;
} types[] = {
    {EM_X86_64, R_X86_64_32, 4, SET},
    {EM_X86_64, R_X86_64_64, 8, SET},
    {EM_386, R_386_32, 4, SET},
    {EM_AARCH64, R_AARCH64_ABS32, 4, SET},
    {EM_AARCH64, R_AARCH64_ABS64, 8, SET},
    {EM_ARM, R_ARM_ABS32, 4, SET},
    {EM_PPC, R_PPC_ADDR32, 4, SET},
    {EM_PPC64, R_PPC64_ADDR32, 4, SET},
    {EM_PPC64, R_PPC64_ADDR64, 8, SET},
    {EM_S390, R_390_32, 4, SET},
    {EM_S390, R_390_64, 8, SET},
    {EM_MIPS, R_MIPS_32, 4, SET},
    {EM_MIPS, R_MIPS_64, 8, SET},
    {EM_BPF, BPF_ABS32, 4, SET},
    {EM_BPF, BPF_ABS64, 8, SET},
    {EM_RISCV, R_RISCV_32, 4, SET},
    {EM_RISCV, R_RISCV_64, 8, SET},
    {EM_RISCV, R_RISCV_ADD16, 2, ADD},
    {EM_RISCV, R_RISCV_SUB16, 2, SUBTRACT},
    {EM_RISCV, R_RISCV_ADD32, 4, ADD},
    {EM_RISCV, R_RISCV_SUB32, 4, SUBTRACT},
    {EM_RISCV, R_RISCV_ADD64, 8, ADD},
    {EM_RISCV, R_RISCV_SUB64, 8, SUBTRACT},
    {EM_RISCV, RISCV_SET_ULEB, ULEB, SET},
    {EM_RISCV, RISCV_SUB_ULEB, ULEB, SUBTRACT},
    {EM_LOONGARCH, R_LARCH_32, 4, SET},
    {EM_LOONGARCH, R_LARCH_64, 8, SET},
    {EM_LOONGARCH, R_LARCH_ADD16, 2, ADD},
    {EM_LOONGARCH, R_LARCH_SUB16, 2, SUBTRACT},
    {EM_LOONGARCH, R_LARCH_ADD32, 4, ADD},
    {EM_LOONGARCH, R_LARCH_SUB32, 4, SUBTRACT},
    {EM_LOONGARCH, R_LARCH_ADD64, 8, ADD},
    {EM_LOONGARCH, R_LARCH_SUB64, 8, SUBTRACT},
    {EM_LOONGARCH, LARCH_ADD_ULEB, ULEB, ADD},
    {EM_LOONGARCH, LARCH_SUB_ULEB, ULEB, SUBTRACT},
};

struct relocation {
    uint64_t offset, addend;
    uint32_t symbol, type;
};

struct relocator {
    struct image *image;
    Elf_Data *symbols, *extended_indexes;
    uint8_t *data;
    size_t size;
    bool has_addends; /* without them, an addend is what stands in the place */
};

bool relocation_knows_machine(uint16_t machine)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].machine == machine)
            return true;
    return false;
}

static const struct relocation_type *find_type(uint16_t machine, uint32_t type)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].machine == machine && types[i].type == type)
            return &types[i];
    return NULL;
}

static uint64_t read_word(struct cursor *cursor, unsigned width)
{
    return width == 8 ? cursor_u64(cursor) : width == 4 ? cursor_u32(cursor) : cursor_u16(cursor);
}

/* Not gelf_getrela, which misreads 64-bit MIPS: there a symbol is followed by three types. */
static struct relocation read_relocation(const struct relocator *relocator, struct cursor *entries)
{
    const GElf_Ehdr *header = &relocator->image->header;
    unsigned word = header->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    struct relocation entry = {.offset = read_word(entries, word)};
    if (word == 8 && header->e_machine == EM_MIPS) {
        entry.symbol = cursor_u32(entries);
        cursor_bytes(entries, 3);
        entry.type = cursor_u8(entries);
    } else {
        uint64_t info = read_word(entries, word);
        entry.symbol = (uint32_t)(word == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
        entry.type = (uint32_t)(word == 8 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));
    }
    entry.addend = relocator->has_addends ? read_word(entries, word) : 0;
    return entry;
}

static bool find_symbol_value(const struct relocator *relocator, uint32_t number, uint64_t *value)
{
    GElf_Sym symbol;
    Elf32_Word section = 0;
    if (number > INT_MAX || !gelf_getsymshndx(relocator->symbols, relocator->extended_indexes,
                                              (int)number, &symbol, &section))
        return false;
    if (symbol.st_shndx < SHN_LORESERVE)
        section = symbol.st_shndx;
    *value = symbol.st_value + image_placed_address(relocator->image, section);
    return true;
}

static bool apply(const struct relocator *relocator, struct relocation entry)
{
    const struct relocation_type *type = find_type(relocator->image->header.e_machine, entry.type);
    uint64_t value;
    if (!type)
        return true;
    if (entry.offset >= relocator->size || !find_symbol_value(relocator, entry.symbol, &value))
        return false;
    uint8_t *place = relocator->data + entry.offset;
    size_t room = relocator->size - (size_t)entry.offset;
    struct cursor old = image_cursor(
        relocator->image, (struct bytes){place, room < VARINT_SIZE_MAX ? room : VARINT_SIZE_MAX});
    uint64_t before = type->width == ULEB ? cursor_uleb(&old) : read_word(&old, type->width);
    if (old.failed)
        return false;
    value += entry.addend;
    if (type->operation == SUBTRACT)
        value = before - value;
    else if (type->operation == ADD || !relocator->has_addends)
        value += before;
    for (size_t i = 0, width = (size_t)(old.at - place); i < width; i++) {
        if (type->width == ULEB)
            place[i] = (uint8_t)((place[i] & 0x80) | (value >> 7 * i & 0x7f));
        else
            place[old.big_endian ? width - 1 - i : i] = (uint8_t)(value >> 8 * i);
    }
    return true;
}

static bool apply_table(struct relocator *relocator, struct cursor entries)
{
    while (cursor_left(&entries))
        if (!apply(relocator, read_relocation(relocator, &entries)) || entries.failed)
            return false;
    return true;
}

/* The header has the count, whether there are addends, and the power of two by which offsets are
 * divided. An entry holds how it differs from the one before. The low bits of its first byte say
 * which of the symbol, the type and the addend do, and the others start the offset's difference. */
static bool apply_compact_table(struct relocator *relocator, struct cursor entries)
{
    uint64_t header = cursor_uleb(&entries), shift = header & 3;
    relocator->has_addends = header & 4;
    unsigned flag_bits = relocator->has_addends ? 3 : 2;
    bool is_64_bit = relocator->image->header.e_ident[EI_CLASS] == ELFCLASS64;
    struct relocation entry = {0};
    for (uint64_t count = header >> 3; count; count--) {
        uint8_t first = cursor_u8(&entries);
        uint64_t step = (first & 0x7fU) >> flag_bits;
        if (first & 0x80)
            step |= cursor_uleb(&entries) << (7 - flag_bits);
        entry.offset = (entry.offset + (step << shift)) & (is_64_bit ? UINT64_MAX : UINT32_MAX);
        if (first & 1)
            entry.symbol += (uint32_t)cursor_sleb(&entries);
        if (first & 2)
            entry.type += (uint32_t)cursor_sleb(&entries);
        if (first & 4 && relocator->has_addends)
            entry.addend += (uint64_t)cursor_sleb(&entries);
        if (entries.failed || !apply(relocator, entry))
            return false;
    }
    return !entries.failed;
}

void relocation_apply(struct image *image, Elf_Scn *handle, struct section *section)
{
    struct relocator relocator = {.image = image, .size = section->bytes.size};
    GElf_Shdr header, table = {0};
    for (Elf_Scn *other = NULL; image_next_section(image, &other, &header);) {
        if (header.sh_type == SHT_SYMTAB_SHNDX)
            relocator.extended_indexes = elf_getdata(other, NULL);
        else if ((header.sh_type == SHT_REL || header.sh_type == SHT_RELA ||
                  header.sh_type == SECTION_CREL) &&
                 header.sh_info == elf_ndxscn(handle))
            table = header;
    }
    if (!table.sh_size || !relocator.size)
        return;
    relocator.has_addends = table.sh_type == SHT_RELA;
    relocator.symbols = elf_getdata(elf_getscn(image->elf, table.sh_link), NULL);
    relocator.data = section_make_writable(section);
    struct cursor entries = image_cursor(image, image_section_bytes(image, &table));
    bool is_sound =
        relocator.data && cursor_left(&entries) &&
        (table.sh_type == SECTION_CREL ? apply_compact_table : apply_table)(&relocator, entries);
    /* Half of the relocations would give wrong names. */
    if (!is_sound)
        section_deinit(section);
    image->damaged |= !is_sound;
}
