#include "daemon/indexer/elf/image.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <unistd.h>

#include "lib/base/hash.h"
#include "lib/index/index.h"

enum {
    COMPRESS_TYPE_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which the elf.h of Debian 12 lacks */
    CHECKSUM_STEP = 2 << 20,
    SAMPLE_COUNT = 8, /* of each section */
    SAMPLE_SIZE = 32 << 10,
    PLACED_ALIGNMENT = 16,
};

/* libelf fails alike for a bad file and for want of memory, and only errno tells which. A shortage
 * must not be stored as a fact about the module. */
static void check_memory(void)
{
    if (errno == ENOMEM)
        memory_exhausted();
}

/* As a loader would. Nothing lies near 0, where `ld -r` leaves the debug info of discarded code. */
static void place_sections(struct image *image)
{
    uint64_t next = INDEX_FIRST_PLACED_ADDRESS;
    GElf_Shdr header;
    while (gelf_getshdr(elf_getscn(image->elf, image->placed.count), &header)) {
        bool is_loaded = (header.sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC;
        *VECTOR_ADD(image->placed) = is_loaded ? next : 0;
        next = is_loaded ? ((next + header.sh_size) | (PLACED_ALIGNMENT - 1)) + 1 : next;
    }
}

static bool read_headers(struct image *image, Elf *elf)
{
    check_memory();
    *image = (struct image){.elf = elf};
    if (!elf || elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &image->header)) {
        image_close(image);
        return false;
    }
    image->bytes.data = (const uint8_t *)elf_rawfile(elf, &image->bytes.size);
    size_t count = 0;
    if (elf_getshdrnum(elf, &count) < 0 || elf_getshdrstrndx(elf, &image->section_names) < 0 ||
        (image->header.e_shoff && !count))
        image->damaged = true;
    if (image->header.e_type == ET_REL)
        place_sections(image);
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    check_memory();
    if (size > 0 && size <= BUILD_ID_MAX) {
        image->build_id.size = (uint8_t)size;
        memcpy(image->build_id.bytes, id, (size_t)size);
    }
    return true;
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static pthread_once_t libelf_started = PTHREAD_ONCE_INIT;

const char *image_open(struct image *image, int fd)
{
    pthread_once(&libelf_started, start_libelf);
    errno = 0;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    /* Keeps libelf from copying a file that it cannot map: memory_release would zero the copy. */
    elf_cntl(elf, ELF_C_FDDONE);
    if (!read_headers(image, elf))
        return "it is not an ELF file";
    image->fd = dup(fd);
    if (image->bytes.data)
        return NULL;
    image_close(image);
    return "its file system does not let it be mapped";
}

bool image_open_memory(struct image *image, char *data, size_t size)
{
    pthread_once(&libelf_started, start_libelf);
    errno = 0;
    return read_headers(image, elf_memory(data, size));
}

void image_close(struct image *image)
{
    elf_end(image->elf);
    if (image->fd > 0)
        close(image->fd);
    free(image->placed.items);
    *image = (struct image){0};
}

bool image_get_header(const struct image *image, Elf_Scn *section, GElf_Shdr *header)
{
    if (!gelf_getshdr(section, header))
        return false;
    if (image->header.e_type == ET_REL)
        header->sh_addr = image_placed_address(image, elf_ndxscn(section));
    return true;
}

const char *image_next_section(struct image *image, Elf_Scn **section, GElf_Shdr *header)
{
    while ((*section = elf_nextscn(image->elf, *section))) {
        const char *name = image_get_header(image, *section, header)
                               ? elf_strptr(image->elf, image->section_names, header->sh_name)
                               : NULL;
        if (name)
            return name;
        image->damaged = true;
    }
    return NULL;
}

static struct bytes bytes_in_file(struct image *image, uint64_t offset, uint64_t size)
{
    struct cursor cursor = cursor_over(image->bytes);
    cursor_bytes(&cursor, offset);
    struct bytes bytes = cursor_bytes(&cursor, size);
    image->damaged |= cursor.failed;
    return bytes;
}

struct bytes image_section_bytes(struct image *image, const GElf_Shdr *header)
{
    if (header->sh_type == SHT_NOBITS)
        return (struct bytes){0};
    return bytes_in_file(image, header->sh_offset, header->sh_size);
}

struct bytes image_find_section(struct image *image, const char *name)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    for (const char *found; (found = image_next_section(image, &section, &header));)
        if (strcmp(found, name) == 0)
            return image_section_bytes(image, &header);
    return (struct bytes){0};
}

void image_load_section(struct image *image, Elf_Scn *handle, const char *name,
                        struct section *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(handle, &header))
        return;
    struct cursor stored = image_cursor(image, image_section_bytes(image, &header));
    enum section_compression compression = COMPRESSION_NONE;
    uint64_t size = 0;
    if (cursor_left(&stored) && header.sh_flags & SHF_COMPRESSED) {
        GElf_Chdr format = {0};
        gelf_getchdr(handle, &format);
        cursor_bytes(&stored, gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT));
        compression = format.ch_type == COMPRESS_TYPE_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_ZLIB;
        size = format.ch_size;
        if (format.ch_type != ELFCOMPRESS_ZLIB && format.ch_type != COMPRESS_TYPE_ZSTD)
            cursor_fail(&stored);
    } else if (name[1] == 'z' && cursor_left(&stored) > 4 && memcmp(stored.at, "ZLIB", 4) == 0) {
        cursor_bytes(&stored, 4);
        stored.big_endian = true;
        compression = COMPRESSION_ZLIB;
        size = cursor_u64(&stored);
    }
    if (stored.failed ||
        !section_init(section, cursor_bytes(&stored, cursor_left(&stored)), compression, size))
        image->damaged = true;
    section->fd = image->fd;
    section->file_offset = header.sh_offset;
}

const char *image_debug_suffix(const char *name)
{
    if (name[0] != '.')
        return NULL;
    name += name[1] == 'z' ? 2 : 1;
    return strncmp(name, "debug_", strlen("debug_")) == 0 ? name + strlen("debug_") : NULL;
}

bool image_has_dwarf(struct image *image)
{
    return image_find_section(image, ".debug_info").size ||
           image_find_section(image, ".zdebug_info").size;
}

static bool next_load_segment(struct image *image, int *number, GElf_Phdr *segment)
{
    while (gelf_getphdr(image->elf, (*number)++, segment))
        if (segment->p_type == PT_LOAD)
            return true;
    return false;
}

struct bytes image_bytes_at(struct image *image, uint64_t address)
{
    GElf_Phdr segment;
    for (int number = 0; next_load_segment(image, &number, &segment);) {
        uint64_t offset = address - segment.p_vaddr;
        if (offset < segment.p_filesz)
            return bytes_in_file(image, segment.p_offset + offset, segment.p_filesz - offset);
    }
    return (struct bytes){0};
}

void image_get_layout(struct image *image, interval_vector *code, interval_vector *data)
{
    interval_vector found[2] = {0}; /* data, then code */
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    while (image_next_section(image, &section, &header))
        if ((header.sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC)
            intervals_add(&found[!!(header.sh_flags & SHF_EXECINSTR)], header.sh_addr,
                          header.sh_addr + header.sh_size, 0);
    /* Segments are second best: the first holds address 0, where linkers put discarded code. */
    bool has_sections = found[0].count || found[1].count;
    GElf_Phdr segment;
    for (int number = 0; !has_sections && next_load_segment(image, &number, &segment);) {
        uint64_t start = segment.p_vaddr ? segment.p_vaddr : image->header.e_ehsize;
        intervals_add(&found[0], start, segment.p_vaddr + segment.p_memsz, 0);
        if (segment.p_flags & PF_X)
            intervals_add(&found[1], start, segment.p_vaddr + segment.p_memsz, 0);
    }
    intervals_flatten(&found[0], data);
    intervals_flatten(&found[1], code);
    free(found[0].items);
    free(found[1].items);
}

void image_get_load_span(struct image *image, uint64_t *start, uint64_t *end)
{
    *start = UINT64_MAX;
    *end = 0;
    GElf_Phdr segment;
    for (int number = 0; next_load_segment(image, &number, &segment);) {
        if (segment.p_vaddr < *start)
            *start = segment.p_vaddr;
        if (segment.p_vaddr + segment.p_memsz > *end)
            *end = segment.p_vaddr + segment.p_memsz;
    }
    if (*start > *end)
        *start = *end;
}

GElf_Phdr image_only_code_segment(struct image *image)
{
    GElf_Phdr code = {0}, segment;
    for (int number = 0; next_load_segment(image, &number, &segment);) {
        if (segment.p_flags & PF_X && code.p_flags)
            return (GElf_Phdr){0};
        code = segment.p_flags & PF_X ? segment : code;
    }
    return code;
}

void image_get_unwound_functions(struct image *image, interval_vector *starts)
{
    /* The version, and the encodings that every linker uses. */
    static const uint8_t layout[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                     DW_EH_PE_datarel | DW_EH_PE_sdata4};
    GElf_Phdr segment;
    for (int number = 0; gelf_getphdr(image->elf, number, &segment); number++) {
        if (segment.p_type != PT_GNU_EH_FRAME)
            continue;
        struct cursor table = image_cursor(image, image_bytes_at(image, segment.p_vaddr));
        struct bytes header = cursor_bytes(&table, sizeof layout + sizeof(uint32_t));
        uint32_t count = cursor_u32(&table);
        if (table.failed || memcmp(header.data, layout, sizeof layout) != 0)
            return;
        for (; count && cursor_left(&table) >= 2 * sizeof(uint32_t); count--) {
            uint64_t start = segment.p_vaddr + (uint64_t)(int64_t)(int32_t)cursor_u32(&table);
            intervals_add(starts, start, start, 0);
            cursor_u32(&table);
        }
        intervals_sort(starts);
        return;
    }
}

void image_get_code(struct image *image, bytes_vector *code)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    while (image_next_section(image, &section, &header))
        if (header.sh_flags & SHF_EXECINSTR)
            *VECTOR_ADD(*code) = image_section_bytes(image, &header);
}

uint64_t image_checksum(const bytes_vector *code)
{
    uint64_t chain[2] = {0};
    for (size_t i = 0; i < code->count; i++) {
        struct cursor rest = cursor_over(code->items[i]);
        for (size_t left; (left = cursor_left(&rest));) {
            struct bytes step = cursor_bytes(&rest, left < CHECKSUM_STEP ? left : CHECKSUM_STEP);
            chain[1] = hash_bytes(step.data, step.size);
            chain[0] = hash_bytes(chain, sizeof chain);
            if (step.size == CHECKSUM_STEP)
                memory_release(step.data, rest.at);
        }
    }
    return chain[0];
}

uint64_t image_sample(const bytes_vector *code)
{
    uint64_t chain[2] = {0};
    for (size_t i = 0; i < code->count; i++) {
        struct bytes all = code->items[i];
        size_t stride =
            all.size / SAMPLE_COUNT > SAMPLE_SIZE ? all.size / SAMPLE_COUNT : SAMPLE_SIZE;
        for (size_t at = 0; at < all.size; at += stride) {
            size_t left = all.size - at;
            chain[1] = hash_bytes(all.data + at, left < SAMPLE_SIZE ? left : SAMPLE_SIZE) ^ left;
            chain[0] = hash_bytes(chain, sizeof chain);
        }
        if (stride > SAMPLE_SIZE)
            memory_release(all.data, all.data + all.size);
    }
    return chain[0];
}
