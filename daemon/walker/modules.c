#include "daemon/walker/modules.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/raw/image_copy.h"
#include "lib/raw/module.h"

enum {
    SEGMENTS_MAX = 64,
    NOTES_SIZE_MAX = 4096,
    NEIGHBOURS_SEARCHED = 8,
    DESCRIPTORS_SEARCHED = 1024,
};

static bool read_segments(struct walked_module *module, memory_reader *read, void *context,
                          uint64_t start)
{
    ElfW(Ehdr) header;
    if (!read(context, start, &header, sizeof header) || memcmp(&header, ELFMAG, SELFMAG) != 0 ||
        header.e_machine != module->target->architecture->machine ||
        header.e_phentsize != sizeof(ElfW(Phdr)) || !header.e_phnum ||
        header.e_phnum > SEGMENTS_MAX)
        return false;
    ElfW(Phdr) *segments = arena_allocate(&module->target->arena, header.e_phnum, sizeof *segments);
    module->segments = segments;
    module->segment_count = header.e_phnum;
    return segments &&
           read(context, start + header.e_phoff, segments, header.e_phnum * sizeof *segments);
}

static bool read_from_file(void *fd, uint64_t offset, void *out, size_t size)
{
    return pread(*(int *)fd, out, size, (off_t)offset) == (ssize_t)size;
}

/* False if the file is not mapped as its headers say: it is then data, or another build. */
static bool lay_out(struct walked_module *module)
{
    const struct mapping *first = module->first;
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (!module->end)
            module->bias = first->start - (segment->p_vaddr - segment->p_offset);
        uint64_t address = module->bias + segment->p_vaddr;
        const struct mapping *there = mappings_find(&module->target->mappings, address);
        if (segment->p_filesz && there && *there->path == '/' &&
            strcmp(there->path, first->path) == 0 &&
            address - there->start + there->offset != segment->p_offset)
            return false;
        module->end = address + segment->p_memsz;
    }
    return module->end > module->start;
}

static void read_build_id(struct walked_module *module)
{
    for (size_t i = 0; i < module->segment_count && !module->build_id.size; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        uint64_t notes[NOTES_SIZE_MAX / sizeof(uint64_t)];
        size_t size = segment->p_filesz < sizeof notes ? segment->p_filesz : sizeof notes;
        if (segment->p_type == PT_NOTE &&
            target_read(module->target, module->bias + segment->p_vaddr, notes, size))
            module_read_build_id((struct bytes){(const uint8_t *)notes, size}, segment->p_align,
                                 &module->build_id);
    }
}

static void add_module(struct target *target, const struct mapping *first, struct modules *modules)
{
    struct walked_module module = {target, first, .start = first->start,
                                   .number = REPORT_NO_MODULE};
    module.is_in_memory = read_segments(&module, target_read, target, first->start);
    if (module.is_in_memory) {
        if (!lay_out(&module))
            return;
        read_build_id(&module);
    } else {
        char byte;
        AUTO_CLOSE int fd = target->live_id || target_read(target, first->start, &byte, 1)
                                ? -1
                                : file_open_regular(AT_FDCWD, first->path, 0);
        if (fd < 0 || !read_segments(&module, read_from_file, &fd, 0) || !lay_out(&module))
            return;
    }
    struct walked_module *item =
        arena_append(&target->arena, &modules->items, &modules->count, sizeof module);
    if (item)
        *item = module;
}

/* Reading a mapping of data can block on its disk, or disturb its device. A module has several. */
static bool may_start_module(const struct mappings *mappings, size_t number)
{
    const struct mapping *first = &mappings->items[number];
    if (first->offset || *first->path != '/' ||
        (span_starts(span_of(first->path), "/dev/") &&
         !span_starts(span_of(first->path), "/dev/shm/")))
        return false;
    for (size_t i = number + 1; i < mappings->count && i <= number + NEIGHBOURS_SEARCHED; i++)
        if (strcmp(mappings->items[i].path, first->path) == 0)
            return true;
    return first->is_code;
}

struct modules modules_find_all(struct target *target)
{
    struct modules modules = {0};
    const struct mappings *mappings = &target->mappings;
    struct mapping *vdso = target->vdso ? arena_allocate(&target->arena, 1, sizeof *vdso) : NULL;
    if (vdso)
        *vdso = (struct mapping){.start = target->vdso, .path = "[vdso]"};
    for (size_t i = 0; i <= mappings->count && modules.count < WIRE_MODULES_MAX - 1; i++) {
        const struct mapping *next = i < mappings->count ? &mappings->items[i] : NULL;
        if (vdso && (!next || vdso->start <= next->start)) {
            add_module(target, vdso, &modules);
            vdso = NULL;
        }
        if (next && (!modules.count || next->start >= modules.items[modules.count - 1].end) &&
            may_start_module(mappings, i))
            add_module(target, next, &modules);
    }
    return modules;
}

static int compare_with_address(const void *address, const void *item)
{
    const struct walked_module *module = item;
    return *(const uint64_t *)address < module->start ? -1
                                                      : *(const uint64_t *)address >= module->end;
}

struct walked_module *modules_at(struct modules modules, uint64_t address)
{
    return modules.count ? bsearch(&address, modules.items, modules.count, sizeof *modules.items,
                                   compare_with_address)
                         : NULL;
}

static bool has_build_id(Elf *elf, const struct build_id *id)
{
    const void *bytes;
    return dwelf_elf_gnu_build_id(elf, &bytes) == id->size &&
           memcmp(bytes, id->bytes, id->size) == 0;
}

/* Without a build-id, nothing in a core proves that a file is the one that was loaded. If it is
 * older than the core, its tables are used, but not its names. */
static void try_file(struct walked_module *module, const char *path)
{
    const struct target *target = module->target;
    struct file_stamp stamp;
    AUTO_CLOSE int fd = module->elf ? -1 : file_open_stamped(path, &stamp);
    if (fd < 0)
        return;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    elf_cntl(elf, ELF_C_FDDONE);
    bool is_proven = module->build_id.size ? has_build_id(elf, &module->build_id)
                     : target->live_id     ? stamp.inode == module->first->inode
                                           : target->trusts_files;
    module->has_doubtful_file = !is_proven && !module->build_id.size && !target->live_id;
    if (is_proven) {
        module->source = path;
        module->stamp = stamp;
    }
    if (is_proven || (module->has_doubtful_file && stamp.modified_ns <= target->written_ns))
        module->elf = elf;
    else
        elf_end(elf);
}

/* The process may be in a container, and its file deleted or in a memfd. */
static void try_files_of_process(struct walked_module *module)
{
    struct arena *arena = &module->target->arena;
    const struct mapping *first = module->first;
    int id = module->target->live_id;
    try_file(module, arena_printf(arena, "/proc/%d/root%s", id, first->path));
    try_file(module, first->path);
    try_file(module, arena_printf(arena, "/proc/%d/exe", id));
    try_file(module, arena_printf(arena, "/proc/%d/map_files/%jx-%jx", id, (uintmax_t)first->start,
                                  (uintmax_t)first->end));
    for (int fd = 0; !module->elf && fd < DESCRIPTORS_SEARCHED; fd++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", id, fd);
        if (file_stamp_at(path).inode == first->inode)
            try_file(module, arena_printf(arena, "%s", path));
    }
}

static void try_files_of_core(struct walked_module *module)
{
    try_file(module, module->first->path);
    char core[PATH_MAX];
    ssize_t size = module->build_id.size ? readlink("/proc/self/fd/0", core, sizeof core - 1) : -1;
    if (size <= 0)
        return;
    core[size] = '\0';
    try_file(module,
             arena_printf(&module->target->arena, "%.*s%s", (int)(file_base_name(core) - core),
                          core, file_base_name(module->first->path)));
}

static void copy_from_memory(struct walked_module *module)
{
    struct image_source source = {module->segments, module->segment_count, module->bias,
                                  target_read, module->target};
    size_t size = image_copy_size(&source);
    uint8_t *copy = size ? calloc(size, 1) : NULL;
    if (copy && image_copy_fill(&source, copy, size)) {
        module->copy = (struct bytes){copy, size};
        module->elf = elf_memory((char *)copy, size);
    } else {
        free(copy);
    }
}

void modules_open(struct walked_module *module)
{
    if (module->is_open)
        return;
    module->is_open = true;
    if (*module->first->path == '/')
        (module->target->live_id ? try_files_of_process : try_files_of_core)(module);
    if (!module->elf && module->is_in_memory)
        copy_from_memory(module);
}
