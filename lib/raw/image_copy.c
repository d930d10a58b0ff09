#include "lib/raw/image_copy.h"

static bool is_loaded(const ElfW(Phdr) * segment)
{
    return segment->p_type == PT_LOAD || segment->p_type == PT_DYNAMIC;
}

size_t image_copy_size(const struct image_source *source)
{
    size_t size = sizeof(ElfW(Ehdr));
    for (size_t i = 0; i < source->segment_count; i++) {
        const ElfW(Phdr) *segment = &source->segments[i];
        if (!is_loaded(segment))
            continue;
        if (segment->p_offset > IMAGE_COPY_SIZE_MAX || segment->p_filesz > IMAGE_COPY_SIZE_MAX)
            return 0;
        if (segment->p_offset + segment->p_filesz > size)
            size = segment->p_offset + segment->p_filesz;
    }
    return size <= IMAGE_COPY_SIZE_MAX ? size : 0;
}

/* The loader has added the bias to the addresses of the tables, unless it could not write there. */
static void undo_relocation(ElfW(Dyn) * entries, size_t count, uint64_t bias)
{
    for (size_t i = 0; i < count; i++) {
        long tag = entries[i].d_tag;
        bool is_table = tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH ||
                        tag == DT_GNU_HASH || tag == DT_VERSYM;
        if (is_table && entries[i].d_un.d_ptr >= bias)
            entries[i].d_un.d_ptr -= (ElfW(Addr))bias;
    }
}

bool image_copy_fill(const struct image_source *source, uint8_t *file, size_t size)
{
    for (size_t i = 0; i < source->segment_count; i++) {
        const ElfW(Phdr) *segment = &source->segments[i];
        bool is_dynamic = segment->p_type == PT_DYNAMIC;
        bool has_tables = !segment->p_offset || !(segment->p_flags & (PF_W | PF_X)) || is_dynamic;
        if (!is_loaded(segment) || !has_tables)
            continue;
        if (segment->p_offset + segment->p_filesz > size ||
            !source->read(source->context, source->bias + segment->p_vaddr,
                          file + segment->p_offset, segment->p_filesz))
            return false;
        if (is_dynamic && segment->p_offset % sizeof(long) == 0)
            undo_relocation((void *)(file + segment->p_offset),
                            segment->p_filesz / sizeof(ElfW(Dyn)), source->bias);
    }
    ElfW(Ehdr) *header = (void *)file;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    return true;
}
