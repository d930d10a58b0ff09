#include "daemon/indexer/types/session.h"

#include <stdio.h>

#include "daemon/indexer/types/definition.h"
#include "lib/base/cleanup.h"

static const struct {
    enum debug_section section;
    const char *name;
} needed[] = {
    {DEBUG_INFO, "info"},   {DEBUG_ABBREV, "abbrev"},           {DEBUG_STR, "str"},
    {DEBUG_TYPES, "types"}, {DEBUG_STR_OFFSETS, "str_offsets"}, {DEBUG_LINE_STR, "line_str"},
};

/* The start of an ELF file that has those sections, after the two that every one has. */
struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[2 + COUNT_OF(needed)];
    char names[1 + COUNT_OF(needed)][32];
};

static Elf *copy_sections(struct type_session *session, struct debug_file *file, bool is_split)
{
    size_t size = sizeof(struct headers);
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        if (!section_wait(&file->sections[needed[i].section], SIZE_MAX))
            return NULL;
        size += file->sections[needed[i].section].bytes.size;
    }
    struct headers *headers = (void *)(session->memory = memory_check(calloc(size, 1)));
    headers->file =
        (Elf64_Ehdr){.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                                 file->big_endian ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT},
                     .e_type = ET_DYN,
                     .e_version = EV_CURRENT,
                     .e_shoff = offsetof(struct headers, sections),
                     .e_shentsize = sizeof(Elf64_Shdr),
                     .e_shnum = COUNT_OF(headers->sections),
                     .e_shstrndx = 1};
    headers->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                        .sh_offset = offsetof(struct headers, names),
                                        .sh_size = sizeof headers->names};
    size_t offset = sizeof *headers;
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        struct bytes bytes = file->sections[needed[i].section].bytes;
        if (!bytes.size)
            continue;
        snprintf(headers->names[1 + i], sizeof *headers->names, ".debug_%s%s", needed[i].name,
                 is_split ? ".dwo" : "");
        headers->sections[2 + i] =
            (Elf64_Shdr){(Elf64_Word)((1 + i) * sizeof *headers->names), SHT_PROGBITS,
                         .sh_offset = offset, .sh_size = bytes.size};
        memcpy(session->memory + offset, bytes.data, bytes.size);
        offset += bytes.size;
    }
    Elf_Data header = {&headers->file, ELF_T_EHDR, EV_CURRENT, .d_size = sizeof headers->file};
    Elf_Data table = {headers->sections, ELF_T_SHDR, EV_CURRENT,
                      .d_size = sizeof headers->sections};
    elf64_xlatetof(&table, &table, headers->file.e_ident[EI_DATA]);
    elf64_xlatetof(&header, &header, headers->file.e_ident[EI_DATA]);
    return elf_memory(session->memory, size);
}

void type_session_open(struct type_session *session, struct debug_file *file, struct image *image)
{
    *session = (struct type_session){0};
    Elf *elf = image && !debug_file_is_compressed(file)
                   ? image->elf
                   : (session->copy = copy_sections(session, file, !image));
    session->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

void type_session_close(struct type_session *session)
{
    definition_forget_all();
    dwarf_end(session->dwarf);
    elf_end(session->copy);
    free(session->memory);
    *session = (struct type_session){0};
}
