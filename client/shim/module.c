#include "client/shim/module.h"

#include <dlfcn.h>
#include <link.h>

#include "client/shim/phrase.h"
#include "client/shim/startup.h"
#include "client/shim/system_call.h"

#define OWN_EXECUTABLE "/proc/self/exe"

struct segments {
    const ElfW(Phdr) * headers;
    size_t count;
};

static uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

static const ElfW(Phdr) * first_of_type(struct segments segments, uint32_t type)
{
    for (size_t i = 0; i < segments.count; i++)
        if (segments.headers[i].p_type == type)
            return &segments.headers[i];
    return NULL;
}

/* Linkers put the ELF header and the program headers at the start of the first segment. */
static struct segments segments_of_library(const ElfW(Ehdr) * header)
{
    if (!phrase_after((const char *)header->e_ident, ELFMAG) ||
        header->e_phoff > startup_value(STARTUP_PAGE_SIZE))
        return (struct segments){0};
    return (struct segments){(const void *)((const char *)header + header->e_phoff),
                             header->e_phnum};
}

static void read_build_id(const ElfW(Phdr) * segment, struct wire_module *module)
{
    uint64_t start = module->bias + segment->p_vaddr, unit = segment->p_align == 8 ? 8 : 4;
    if (start < module->start || start + segment->p_filesz > module->end)
        return;
    for (uint64_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_filesz;) {
        const ElfW(Nhdr) *note = (const void *)(uintptr_t)(start + at);
        uint64_t value = round_up(at + sizeof *note + note->n_namesz, unit);
        at = round_up(value + note->n_descsz, unit);
        if (value + note->n_descsz <= segment->p_filesz && note->n_type == NT_GNU_BUILD_ID &&
            note->n_namesz == sizeof "GNU" && phrase_after((const char *)(note + 1), "GNU") &&
            note->n_descsz <= BUILD_ID_MAX) {
            struct wire_writer id = {module->build_id.bytes, BUILD_ID_MAX, 0};
            wire_put_bytes(&id, (const void *)(uintptr_t)(start + value), note->n_descsz);
            module->build_id.size = (uint8_t)note->n_descsz;
            return;
        }
    }
}

bool module_find(uintptr_t address, struct loaded_module *module)
{
    struct dl_find_object found, program;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    bool is_program = _dl_find_object((void *)startup_value(STARTUP_ENTRY), &program) == 0 &&
                      program.dlfo_link_map == found.dlfo_link_map;
    struct segments segments = is_program
                                   ? (struct segments){(const void *)startup_value(STARTUP_HEADERS),
                                                       startup_value(STARTUP_HEADER_COUNT)}
                                   : segments_of_library(found.dlfo_map_start);
    const ElfW(Phdr) *first = first_of_type(segments, PT_LOAD);
    if (!first)
        return false;

    /* A library's link map can lie in a damaged heap, so its bias comes from its headers. */
    uint64_t page = startup_value(STARTUP_PAGE_SIZE), linked_start = first->p_vaddr & ~(page - 1);
    uint64_t bias =
        is_program ? found.dlfo_link_map->l_addr : (uintptr_t)found.dlfo_map_start - linked_start;
    bool started_by_loader = first_of_type(segments, PT_INTERP) && !startup_value(STARTUP_LOADER);
    *module = (struct loaded_module){
        .wire = {.bias = bias, .start = bias + linked_start},
        .link_map = found.dlfo_link_map,
        .segments = segments.headers,
        .segment_count = segments.count,
        .first_mapping_end = round_up(bias + first->p_vaddr + first->p_filesz, page),
        .is_executable = is_program && !started_by_loader,
    };
    for (size_t i = 0; i < segments.count; i++)
        if (segments.headers[i].p_type == PT_LOAD)
            module->wire.end = bias + segments.headers[i].p_vaddr + segments.headers[i].p_memsz;
    for (size_t i = 0; i < segments.count && !module->wire.build_id.size; i++)
        if (segments.headers[i].p_type == PT_NOTE)
            read_build_id(&segments.headers[i], &module->wire);
    return true;
}

static struct bytes find_segment(const struct loaded_module *module, uintptr_t address,
                                 unsigned flag)
{
    const ElfW(Phdr) *headers = module->segments;
    for (size_t i = 0; i < module->segment_count; i++) {
        uintptr_t start = (uintptr_t)module->wire.bias + headers[i].p_vaddr;
        if (headers[i].p_type == PT_LOAD && headers[i].p_flags & flag &&
            (!address || address - start < headers[i].p_memsz))
            return (struct bytes){(const uint8_t *)start, headers[i].p_memsz};
    }
    return (struct bytes){0};
}

struct bytes module_segment_at(const struct loaded_module *module, uintptr_t address, unsigned flag)
{
    struct bytes whole = address ? find_segment(module, address, flag) : (struct bytes){0};
    size_t skipped = whole.size ? address - (uintptr_t)whole.data : 0;
    return (struct bytes){(const uint8_t *)address, whole.size - skipped};
}

struct bytes module_code(const struct loaded_module *module, uintptr_t address)
{
    return find_segment(module, address, PF_X);
}

/* The kernel's name for the mapped file is absolute, follows renames, and tells of deletion. */
static bool ask_kernel(const struct loaded_module *module, struct phrase *path, bool *deleted)
{
    char memory[64];
    struct phrase link = phrase_over(memory, sizeof memory);
    phrase_add(&link, "/proc/self/map_files/");
    phrase_add_number(&link, module->wire.start, 16, 0);
    phrase_add(&link, "-");
    phrase_add_number(&link, module->first_mapping_end, 16, 0);
    long size = SYSTEM_CALL(readlinkat, AT_FDCWD, module->is_executable ? OWN_EXECUTABLE : memory,
                            path->text, path->capacity - 1);
    if (size <= 0)
        return false;
    path->size = phrase_without_deleted(path->text, (size_t)size);
    *deleted = path->size < (size_t)size;
    path->text[path->size] = '\0';
    return true;
}

void module_identify_file(struct loaded_module *module, char path[PATH_MAX])
{
    struct phrase label = phrase_over(path, PATH_MAX);
    struct stat status;
    bool deleted = false;
    if (module->wire.start == startup_value(STARTUP_VDSO)) {
        phrase_add(&label, "[vdso]");
    } else if (!ask_kernel(module, &label, &deleted)) {
        const char *name = module->link_map->l_name;
        phrase_add_absolute(&label, *name ? name : (const char *)startup_value(STARTUP_FILE_NAME));
        module->wire.flags |= WIRE_MODULE_UNVERIFIED;
    } else if ((module->is_executable || !deleted) &&
               system_stat(AT_FDCWD, module->is_executable ? OWN_EXECUTABLE : path, &status) == 0) {
        module->wire.stamp = file_stamp_of(&status);
    } else {
        module->wire.flags |= WIRE_MODULE_UNVERIFIED;
    }
    module->wire.path = (struct bytes){(const uint8_t *)path, label.size};
}

/* The time of the last change is left out: deleting or renaming a file sets it. */
static bool has_stamp(const struct stat *status, const struct file_stamp *stamp)
{
    struct file_stamp found = file_stamp_of(status);
    found.changed_ns = stamp->changed_ns;
    return file_stamp_equal(&found, stamp);
}

static int open_if_same(const char *path, const struct file_stamp *stamp)
{
    struct stat status;
    int fd = system_open(AT_FDCWD, path, O_RDONLY);
    if (fd < 0 || (system_stat(fd, "", &status) == 0 && S_ISREG(status.st_mode) &&
                   (!stamp->inode || has_stamp(&status, stamp))))
        return fd;
    system_close(fd);
    return -ESTALE;
}

int module_open_file(const struct wire_module *module)
{
    char path[PATH_MAX];
    if (!module->path.size || module->path.size >= sizeof path || module->path.data[0] != '/')
        return -ENOENT;
    struct wire_writer copy = {(uint8_t *)path, sizeof path, 0};
    wire_put_bytes(&copy, module->path.data, module->path.size);
    path[module->path.size] = '\0';
    int fd = open_if_same(path, &module->stamp);
    return fd >= 0 || !module->stamp.inode ? fd : open_if_same(OWN_EXECUTABLE, &module->stamp);
}
