#include "daemon/walker/modules.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/raw/module.h"
#include "proto/walker.h"

enum {
    SEGMENTS_MAX = 64,
    NOTES_SIZE_MAX = 4096,
    NEIGHBOURS_SEARCHED = 8,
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
    const struct mapping *first = module->file;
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

/* A loader of huge pages moves segments to anonymous memory, or to a file of its own. The path is
 * then only in the mappings that it has left, of which those of the data come last. */
static void find_own_file(struct walked_module *module)
{
    const struct mapping *found = NULL;
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        uint64_t address = module->bias + segment->p_vaddr;
        const struct mapping *there = mappings_find(&module->target->mappings, address);
        if (segment->p_type == PT_LOAD && segment->p_filesz && there && *there->path == '/' &&
            address - there->start + there->offset == segment->p_offset)
            found = there;
    }
    module->file = found ?: module->file;
}

/* A core can lack the page with a module's headers. */
static int open_for_headers(struct target *target, const char *path)
{
    if (*path != '/')
        return -1;
    return file_open_regular(
        AT_FDCWD, target->has_root ? arena_printf(&target->arena, WALKER_ROOT "%s", path) : path,
        0);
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
        find_own_file(&module);
    } else {
        char byte;
        AUTO_CLOSE int fd = target->live_id || target_read(target, first->start, &byte, 1)
                                ? -1
                                : open_for_headers(target, first->path);
        if (fd < 0 || !read_segments(&module, read_from_file, &fd, 0) || !lay_out(&module))
            return;
    }
    arena_append_copy(&target->arena, &modules->items, &modules->count, &module, sizeof module);
}

/* Reading a mapping of data can block on its disk, or disturb its device. A module has several. */
static bool may_start_module(const struct mappings *mappings, size_t number)
{
    const struct mapping *first = &mappings->items[number];
    const struct mapping *next = number + 1 < mappings->count ? first + 1 : NULL;
    if (!*first->path)
        return first->is_code || (next && next->start == first->end && next->is_code);
    if (first->offset || *first->path != '/' ||
        (text_starts(first->path, "/dev/") && !text_starts(first->path, "/dev/shm/")))
        return false;
    for (size_t i = number + 1; i < mappings->count && i <= number + NEIGHBOURS_SEARCHED; i++)
        if (strcmp(mappings->items[i].path, first->path) == 0)
            return true;
    return first->is_code;
}

struct modules modules_find_all(struct target *target)
{
    struct modules modules = {.target = target};
    const struct mappings *mappings = &target->mappings;
    struct mapping *vdso = target->vdso ? arena_allocate(&target->arena, 1, sizeof *vdso) : NULL;
    if (vdso)
        *vdso = (struct mapping){.start = target->vdso, .path = VDSO_NAME};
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
