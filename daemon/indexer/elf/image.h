/* An ELF file, mapped and read through libelf. One thread at a time may use it. */
#pragma once

#include <gelf.h>

#include "daemon/indexer/elf/intervals.h"
#include "daemon/indexer/elf/section.h"
#include "proto/identity.h"

/* All zero is a closed image. */
struct image {
    Elf *elf;
    int fd; /* its own, for reading a few bytes; 0 or less if it has none */
    GElf_Ehdr header;
    struct bytes bytes;
    struct build_id build_id;
    size_t section_names;
    VECTOR(uint64_t) placed; /* in a relocatable file, the address given to each section */
    bool damaged;            /* a header or a section that was asked for lies outside the file */
};

/* Returns NULL, or why the file cannot be used. `fd` can be closed afterwards. */
const char *image_open(struct image *image, int fd);
bool image_open_memory(struct image *image, char *data, size_t size);
void image_close(struct image *image);

static inline struct cursor image_cursor(const struct image *image, struct bytes bytes)
{
    struct cursor cursor = cursor_over(bytes);
    cursor.big_endian = image->header.e_ident[EI_DATA] == ELFDATA2MSB;
    return cursor;
}

static inline uint64_t image_placed_address(const struct image *image, size_t section)
{
    return section < image->placed.count ? image->placed.items[section] : 0;
}

/* As gelf_getshdr, but in a relocatable file with the address that the section was given. */
bool image_get_header(const struct image *image, Elf_Scn *section, GElf_Shdr *header);

/* Steps through the sections, from a NULL `*section`. Returns the name, or NULL after the last. */
const char *image_next_section(struct image *image, Elf_Scn **section, GElf_Shdr *header);

/* The bytes of a section as the file has them: none for SHT_NOBITS, or if they are cut off. */
struct bytes image_section_bytes(struct image *image, const GElf_Shdr *header);
struct bytes image_find_section(struct image *image, const char *name);

/* The size of a section as the file has it, or 0. */
static inline size_t image_section_size(struct image *image, const char *name)
{
    return image->elf ? image_find_section(image, name).size : 0;
}

/* Prepares to read a section that may be compressed in any of the three ways. */
void image_load_section(struct image *image, Elf_Scn *handle, const char *name,
                        struct section *section);

/* If `name` is .debug_X or .zdebug_X, returns X; otherwise NULL. */
const char *image_debug_suffix(const char *name);
bool image_has_dwarf(struct image *image);

/* The file's bytes from a link-time address to the end of its segment. */
struct bytes image_bytes_at(struct image *image, uint64_t address);

/* Sets `code` and `data` to the sorted, disjoint addresses that hold instructions, and anything
 * else but the templates of thread-local variables. */
void image_get_layout(struct image *image, interval_vector *code, interval_vector *data);
void image_get_load_span(struct image *image, uint64_t *start, uint64_t *end);

/* All zero if there is none, or more than one. */
GElf_Phdr image_only_code_segment(struct image *image);

/* Adds the start of each function that .eh_frame_hdr lists, and sorts them. */
void image_get_unwound_functions(struct image *image, interval_vector *starts);

typedef VECTOR(struct bytes) bytes_vector;

/* Adds the sections that hold instructions. A file of debug info alone has none. */
void image_get_code(struct image *image, bytes_vector *code);

/* Stripping changes neither. The second reads only samples of much code. Each is 0 if there is no
 * code. Any thread may call these. */
uint64_t image_checksum(const bytes_vector *code);
uint64_t image_sample(const bytes_vector *code);
