#include "lib/raw/program.h"

#include <link.h>

#include "lib/raw/phrase.h"
#include "lib/raw/system_call.h"
#include "proto/call_site.h"

enum {
    HEADERS_MAX = 32,       /* PT_INTERP must come before the loaded segments */
    LAST_SECTIONS_MAX = 24, /* .comment lies among the last, with the debug info */
    COMMENT_SIZE = 512,
};

/* How many whole items it got. */
static size_t read_items(int fd, void *items, size_t size, size_t count, uint64_t offset)
{
    long got = offset > INT64_MAX ? 0 : SYSTEM_CALL(pread64, fd, items, size * count, offset);
    return got < 0 ? 0 : (size_t)got / size;
}

static enum program_kind kind_of_elf(int fd, const ElfW(Ehdr) * header)
{
    ElfW(Phdr) segments[HEADERS_MAX];
    size_t count = header->e_phnum < HEADERS_MAX ? header->e_phnum : HEADERS_MAX;
    count = read_items(fd, segments, sizeof *segments, count, header->e_phoff);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type != PT_INTERP)
            continue;
        char loader[PROGRAM_INTERPRETER_SIZE];
        loader[read_items(fd, loader, 1, sizeof loader - 1, segments[i].p_offset)] = '\0';
        return phrase_find(loader, "ld-musl") ? PROGRAM_FOREIGN : PROGRAM_DYNAMIC;
    }
    return PROGRAM_STATIC;
}

static bool names_mold(int fd, const ElfW(Shdr) * section)
{
    char text[COMMENT_SIZE];
    size_t size = section->sh_size < sizeof text ? section->sh_size : sizeof text - 1;
    size = read_items(fd, text, 1, size, section->sh_offset);
    text[size] = '\0';
    for (const char *at = text; at < text + size; at += __builtin_strlen(at) + 1)
        if (phrase_after(at, "mold "))
            return true;
    return false;
}

/* mold signs in .comment, which is a section of strings that is not loaded. */
static bool is_by_mold(int fd, const ElfW(Ehdr) * header)
{
    ElfW(Shdr) sections[LAST_SECTIONS_MAX];
    size_t count = header->e_shnum < LAST_SECTIONS_MAX ? header->e_shnum : LAST_SECTIONS_MAX;
    count = read_items(fd, sections, sizeof *sections, count,
                       header->e_shoff + (header->e_shnum - count) * sizeof *sections);
    for (size_t i = 0; i < count; i++)
        if (sections[i].sh_flags == (SHF_MERGE | SHF_STRINGS) && names_mold(fd, &sections[i]))
            return true;
    return false;
}

void program_inspect(int fd, struct program *program)
{
    union {
        ElfW(Ehdr) header;
        char text[PROGRAM_INTERPRETER_SIZE + 1];
    } start = {0};
    read_items(fd, start.text, 1, PROGRAM_INTERPRETER_SIZE, 0);
    program->kind = PROGRAM_DYNAMIC;
    program->is_by_mold = false;
    const char *line = phrase_after(start.text, "#!");
    if (line) {
        struct phrase name = phrase_over(program->interpreter, sizeof program->interpreter);
        while (!name.size && phrase_take_item(&line, " \t\n", &name))
            continue;
        program->kind = PROGRAM_SCRIPT;
    } else if (phrase_after(start.text, ELFMAG)) {
        bool is_native = start.header.e_machine == native_machine() &&
                         start.header.e_phentsize == sizeof(ElfW(Phdr));
        program->kind = is_native ? kind_of_elf(fd, &start.header) : PROGRAM_FOREIGN;
        program->is_by_mold = program->kind == PROGRAM_DYNAMIC && is_by_mold(fd, &start.header);
    }
}
