#include "daemon/indexer/elf/symbol_table.h"

#include <lzma.h>

#include "daemon/indexer/elf/symbol_loader.h"
#include "lib/base/cleanup.h"

enum {
    MINI_DEBUG_INFO_MAX = 1 << 30,
    LIBC_CODE_SIZE_MAX = 4 << 20,
    XZ_STEP = 64 << 10,
    VERSION_HIDDEN = 0x8000,
    DESCRIBED_SECTIONS_MAX = 256, /* code lies in the first few */
};

static struct cursor cursor_at_item(const struct source *source, struct bytes items, size_t number,
                                    size_t size)
{
    struct cursor cursor = image_cursor(source->image, items);
    cursor_bytes(&cursor, number * size);
    return cursor;
}

static size_t entry_size(const struct source *source)
{
    bool is_64_bit = source->image->header.e_ident[EI_CLASS] == ELFCLASS64;
    return is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* Not gelf_getsym, which needs section headers: a truncated file has lost those first. */
GElf_Sym source_read_foreign_entry(const struct source *source, size_t number)
{
    size_t size = entry_size(source);
    struct cursor cursor = cursor_at_item(source, source->entries, number, size);
    GElf_Sym entry = {.st_name = cursor_u32(&cursor)};
    if (size == sizeof(Elf32_Sym)) {
        entry.st_value = cursor_u32(&cursor);
        entry.st_size = cursor_u32(&cursor);
    }
    entry.st_info = cursor_u8(&cursor);
    entry.st_other = cursor_u8(&cursor);
    entry.st_shndx = cursor_u16(&cursor);
    if (size == sizeof(Elf64_Sym)) {
        entry.st_value = cursor_u64(&cursor);
        entry.st_size = cursor_u64(&cursor);
    }
    return entry;
}

/* The marks that assemblers leave: $x, $d and their kin on Arm and RISC-V, and local labels. */
static bool is_marker(const char *name, unsigned type)
{
    return !name[0] || (type == STT_NOTYPE && name[0] == '$') || strncmp(name, ".L", 2) == 0;
}

/* In the first ABI of 64-bit PowerPC, a function's symbol points to a descriptor among the data. */
static size_t follow_descriptor(struct loader *loader, size_t section, uint64_t *address)
{
    if (section >= loader->sections.count ||
        loader->sections.items[section].sh_flags & SHF_EXECINSTR)
        return section;
    struct cursor descriptor =
        image_cursor(loader->module, image_bytes_at(loader->module, *address));
    uint64_t code = cursor_u64(&descriptor);
    for (size_t i = 0; i < loader->sections.count && i < DESCRIBED_SECTIONS_MAX; i++) {
        const GElf_Shdr *header = &loader->sections.items[i];
        if (header->sh_flags & SHF_EXECINSTR && code - header->sh_addr < header->sh_size) {
            *address = code;
            return i;
        }
    }
    return section;
}

struct symbol_list *loader_classify(struct loader *loader, const struct source *source,
                                    size_t number, const GElf_Sym *entry, struct symbol *symbol)
{
    unsigned type = GELF_ST_TYPE(entry->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    size_t section = entry->st_shndx;
    if (section == SHN_XINDEX) {
        struct cursor cursor = cursor_at_item(source, source->extended_indexes, number, 4);
        section = cursor_u32(&cursor);
    } else if (section >= SHN_LORESERVE) {
        return NULL;
    }
    if (section == SHN_UNDEF || (!is_function && type != STT_OBJECT && type != STT_NOTYPE))
        return NULL;

    *symbol =
        (struct symbol){.address = entry->st_value + image_placed_address(source->image, section),
                        .size = entry->st_size,
                        .is_typed = type == STT_FUNC || type == STT_OBJECT};
    uint16_t machine = source->image->header.e_machine;
    if (is_function && (machine == EM_ARM || machine == EM_MIPS))
        symbol->address &= ~UINT64_C(1); /* the Thumb or microMIPS bit */
    if (is_function && machine == EM_PPC64)
        section = follow_descriptor(loader, section, &symbol->address);
    symbol->limit = symbol->address;
    if (section < loader->sections.count) {
        const GElf_Shdr *header = &loader->sections.items[section];
        if ((header->sh_flags & (SHF_ALLOC | SHF_TLS)) != SHF_ALLOC ||
            symbol->address - header->sh_addr >= header->sh_size)
            return NULL;
        symbol->limit = header->sh_addr + header->sh_size;
        is_function |= type == STT_NOTYPE && header->sh_flags & SHF_EXECINSTR;
    }
    if (is_function)
        return &loader->table->functions;
    /* Labels in data, such as _edata and __bss_start, mark bounds and name nothing. */
    return symbol->is_typed || symbol->size ? &loader->table->variables : NULL;
}

static const char *keep_name(struct loader *loader, const char *name, const char *end)
{
    if (!*end && !loader->copy_names)
        return name;
    return arena_copy_text(&loader->table->arena, name, (size_t)(end - name));
}

/* Public names have no underscores in front, and copies have a suffix. */
static uint16_t rank(const struct symbol *symbol, unsigned binding, bool is_old_version)
{
    const char *name = symbol->name;
    unsigned bits = symbol->size != 0;
    bits = bits << 1 | symbol->is_typed;
    bits = bits << 1 | symbol->is_exported;
    bits = bits << 1 | !is_old_version;
    bits = bits << 1 | !symbol->has_suffix;
    bits = bits << 1 | (name[0] != '_' || name[1] == 'Z' || name[1] == 'R');
    bits = bits << 1 | (name[1] != '_' || strncmp(name, "__GI_", strlen("__GI_")) != 0);
    bits = bits << 1 | (binding != STB_LOCAL);
    bits = bits << 1 | (binding != STB_WEAK);
    return (uint16_t)bits;
}

void loader_add_symbol(struct loader *loader, struct source *source, size_t number)
{
    GElf_Sym entry;
    source_read_entry(source, number, &entry);
    if (GELF_ST_TYPE(entry.st_info) == STT_FILE)
        source->file = entry.st_name;
    if (entry.st_name >= source->names.size)
        return;
    const char *name = (const char *)source->names.data + entry.st_name;
    struct symbol symbol;
    struct symbol_list *list = loader_classify(loader, source, number, &entry, &symbol);
    if (!list || is_marker(name, GELF_ST_TYPE(entry.st_info)))
        return;

    const char *version = strchrnul(name + 1, '@');
    struct cursor versions = cursor_at_item(source, source->versions, number, 2);
    bool is_old_version =
        (version[0] && version[1] != '@') || cursor_u16(&versions) & VERSION_HIDDEN;
    symbol.name = keep_name(loader, name, version);
    symbol.name_length = (uint32_t)(version - name);
    unsigned binding = GELF_ST_BIND(entry.st_info);
    if (binding == STB_LOCAL && source->file && source->file < source->names.size)
        symbol.file = (const char *)source->names.data + source->file;
    if (symbol.file && loader->copy_names)
        symbol.file = memory_keep_text(&loader->table->arena, symbol.file);
    /* A file of debug info alone has lost .dynsym, so there the binding has to tell. */
    unsigned visibility = GELF_ST_VISIBILITY(entry.st_other);
    bool may_export = source->is_dynamic ||
                      (!loader->has_dynamic_table && source->image->header.e_type == ET_DYN);
    symbol.is_exported = may_export && binding != STB_LOCAL &&
                         (visibility == STV_DEFAULT || visibility == STV_PROTECTED);
    symbol.is_listed = source->image == loader->module;
    symbol.has_suffix = memchr(name, '.', symbol.name_length);
    symbol.rank = rank(&symbol, binding, is_old_version);
    *VECTOR_ADD(list->symbols) = symbol;
    loader->table->has_symbols = true;
}

static void add_all(struct loader *loader, struct source *source, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        GElf_Sym later;
        source_read_entry(source, i + SYMBOLS_AHEAD < count ? i + SYMBOLS_AHEAD : i, &later);
        if (later.st_name < source->names.size)
            __builtin_prefetch(source->names.data + later.st_name);
        loader_add_symbol(loader, source, i);
    }
    /* Few names are read again before the index is written, when much else has been freed. */
    if (count && source->names.size) {
        memory_release(source->entries.data, source->entries.data + source->entries.size);
        memory_release(source->names.data, source->names.data + source->names.size);
    }
}

static void add_source(struct loader *loader, struct source *source)
{
    while (source->names.size && source->names.data[source->names.size - 1])
        source->names.size--;
    const GElf_Ehdr *header = &source->image->header;
    source->is_native = entry_size(source) == sizeof(GElf_Sym) &&
                        (header->e_ident[EI_DATA] == ELFDATA2MSB) == (BYTE_ORDER == BIG_ENDIAN);
    size_t count = source->entries.size / entry_size(source);
    /* A descriptor's value says nothing of where its code is. */
    bool has_descriptors = header->e_machine == EM_PPC64 && (header->e_flags & EF_PPC64_ABI) < 2;
    (loader->wanted && !has_descriptors ? loader_add_wanted : add_all)(loader, source, count);
    loader->has_dynamic_table |= count && source->is_dynamic;
    loader->table->has_full_table |= count && !source->is_dynamic;
}

static void list_sections(struct loader *loader, struct image *image)
{
    loader->sections.count = 0;
    GElf_Shdr header;
    while (image_get_header(image, elf_getscn(image->elf, loader->sections.count), &header))
        *VECTOR_ADD(loader->sections) = header;
}

static void add_section(struct loader *loader, struct image *image, unsigned type)
{
    list_sections(loader, image);
    struct source source = {.image = image, .is_dynamic = type == SHT_DYNSYM};
    for (size_t i = 0; i < loader->sections.count; i++) {
        const GElf_Shdr *header = &loader->sections.items[i];
        if (header->sh_type == type && header->sh_link < loader->sections.count) {
            source.entries = image_section_bytes(image, header);
            source.names = image_section_bytes(image, &loader->sections.items[header->sh_link]);
        } else if (header->sh_type == SHT_GNU_versym && source.is_dynamic) {
            source.versions = image_section_bytes(image, header);
        } else if (header->sh_type == SHT_SYMTAB_SHNDX && !source.is_dynamic) {
            source.extended_indexes = image_section_bytes(image, header);
        }
    }
    add_source(loader, &source);
}

/* The last chain of a GNU hash table ends at the last symbol. */
static uint64_t count_by_gnu_hash(struct cursor table, size_t word_size)
{
    uint32_t buckets = cursor_u32(&table), first = cursor_u32(&table);
    uint64_t filter_words = cursor_u32(&table), last = 0;
    cursor_bytes(&table, 4 + filter_words * word_size);
    for (uint32_t i = 0; i < buckets && !table.failed; i++) {
        uint32_t start = cursor_u32(&table);
        last = start > last ? start : last;
    }
    if (last < first)
        return 0;
    cursor_bytes(&table, 4 * (last - first));
    while (!(cursor_u32(&table) & 1) && !table.failed)
        last++;
    return table.failed ? 0 : last + 1;
}

/* Finds the dynamic symbols as the loader does, for a file without section headers. */
static void add_dynamic_segment(struct loader *loader, struct image *image)
{
    struct cursor tags = {0};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++)
        if (segment.p_type == PT_DYNAMIC)
            tags = image_cursor(image, image_bytes_at(image, segment.p_vaddr));
    struct source source = {.image = image, .is_dynamic = true};
    bool is_64_bit = entry_size(&source) == sizeof(Elf64_Sym);
    uint64_t count = 0;
    for (uint64_t tag; (tag = is_64_bit ? cursor_u64(&tags) : cursor_u32(&tags));) {
        struct bytes bytes =
            image_bytes_at(image, is_64_bit ? cursor_u64(&tags) : cursor_u32(&tags));
        struct cursor hash = image_cursor(image, bytes);
        if (tag == DT_SYMTAB)
            source.entries = bytes;
        else if (tag == DT_STRTAB)
            source.names = bytes;
        else if (tag == DT_VERSYM)
            source.versions = bytes;
        else if (tag == DT_GNU_HASH)
            count = count_by_gnu_hash(hash, is_64_bit ? 8 : 4);
        else if (tag == DT_HASH && !count && cursor_u32(&hash))
            count = cursor_u32(&hash);
    }
    if (count <= source.entries.size / entry_size(&source)) {
        source.entries.size = (size_t)count * entry_size(&source);
        add_source(loader, &source);
    }
}

static bool unpack_xz(struct bytes packed, struct buffer *out)
{
    lzma_stream stream = {.next_in = packed.data, .avail_in = packed.size};
    lzma_ret status = lzma_stream_decoder(&stream, MINI_DEBUG_INFO_MAX, 0);
    while (status == LZMA_OK && out->size < MINI_DEBUG_INFO_MAX && buffer_reserve(out, XZ_STEP)) {
        stream.next_out = (uint8_t *)out->data + out->size;
        stream.avail_out = XZ_STEP;
        status = lzma_code(&stream, LZMA_FINISH);
        out->size += XZ_STEP - stream.avail_out;
    }
    lzma_end(&stream);
    if (out->failed || status == LZMA_MEM_ERROR)
        memory_exhausted();
    return status == LZMA_STREAM_END;
}

static void add_mini_debug_info(struct loader *loader, struct image *module)
{
    struct bytes packed = image_find_section(module, ".gnu_debugdata");
    AUTO_BUFFER struct buffer unpacked = {0};
    struct image image;
    if (!packed.size)
        return;
    if (!unpack_xz(packed, &unpacked) || !image_open_memory(&image, unpacked.data, unpacked.size)) {
        module->damaged = true;
        return;
    }
    loader->copy_names = true;
    add_section(loader, &image, SHT_SYMTAB);
    image_close(&image);
}

/* In a stripped file, a function with no size would reach over those that have lost their names. */
static void stop_at_unnamed_functions(struct symbol_list *functions, struct image *module)
{
    interval_vector starts = {0};
    bool loaded = false;
    for (size_t i = 0; i < functions->symbols.count; i++) {
        struct symbol *symbol = &functions->symbols.items[i];
        if (symbol->size)
            continue;
        if (!loaded)
            image_get_unwound_functions(module, &starts);
        loaded = true;
        size_t next = intervals_count_before(&starts, symbol->address + 1);
        if (next < starts.count && starts.items[next].start < symbol->limit)
            symbol->limit = starts.items[next].start;
    }
    free(starts.items);
}

/* The frame after this function is no return address, so a stripped libc gets its name back. Its
 * unwind entry starts a byte early, and it does nothing but call rt_sigreturn. */
static void name_signal_return(struct symbol_list *functions, struct image *module)
{
    static const char name[] = "__restore_rt", code[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
    interval_vector starts = {0};
    if (module->header.e_machine == EM_X86_64 &&
        image_only_code_segment(module).p_filesz < LIBC_CODE_SIZE_MAX)
        image_get_unwound_functions(module, &starts);
    for (size_t i = 0; i < starts.count; i++) {
        uint64_t address = starts.items[i].start + 1, size = sizeof code - 1;
        struct bytes bytes = address % 16 ? (struct bytes){0} : image_bytes_at(module, address);
        if (bytes.size >= size && memcmp(bytes.data, code, size) == 0)
            *VECTOR_ADD(functions->symbols) = (struct symbol){
                name, .address = address, .size = size, .name_length = sizeof name - 1};
    }
    free(starts.items);
}

void symbol_table_init(struct symbol_table *table, struct image *module, struct image *debug_file,
                       const interval_vector *wanted, const struct build_request *request)
{
    *table = (struct symbol_table){0};
    struct loader loader = {
        .table = table, .module = module, .wanted = wanted, .threads = request->threads};
    add_section(&loader, module, SHT_DYNSYM);
    if (!loader.sections.count)
        add_dynamic_segment(&loader, module);
    size_t dynamic_count = table->functions.symbols.count;
    add_section(&loader, module, SHT_SYMTAB);
    for (size_t i = 0; table->has_full_table && i < dynamic_count; i++)
        table->functions.symbols.items[i].is_listed = false;
    if (debug_file->elf)
        add_section(&loader, debug_file, SHT_SYMTAB);
    if (!table->has_full_table)
        add_mini_debug_info(&loader, module);
    if (!table->has_full_table) {
        stop_at_unnamed_functions(&table->functions, module);
        name_signal_return(&table->functions, module);
    }
    free(loader.sections.items);
    if (table->arena.failed)
        memory_exhausted();
    symbol_list_sort(&table->functions, request->reverse);
    symbol_list_sort(&table->variables, request->reverse);
    symbol_list_flatten(&table->functions, true);
    symbol_list_flatten(&table->variables, false);
}

void symbol_table_deinit(struct symbol_table *table)
{
    symbol_list_deinit(&table->functions);
    symbol_list_deinit(&table->variables);
    arena_deinit(&table->arena);
}
