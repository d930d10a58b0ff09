#include "lib/raw/module.h"

#include <dlfcn.h>
#include <link.h>

#include "lib/raw/phrase.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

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

void module_read_build_id(struct bytes notes, uint64_t alignment, struct build_id *id)
{
    uint64_t unit = alignment == 8 ? 8 : 4;
    for (uint64_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes.size;) {
        const ElfW(Nhdr) *note = (const void *)(notes.data + at);
        uint64_t value = round_up(at + sizeof *note + note->n_namesz, unit);
        at = round_up(value + note->n_descsz, unit);
        if (value + note->n_descsz <= notes.size && note->n_type == NT_GNU_BUILD_ID &&
            note->n_namesz == sizeof "GNU" && phrase_after((const char *)(note + 1), "GNU") &&
            note->n_descsz <= BUILD_ID_MAX) {
            struct wire_writer writer = {id->bytes, BUILD_ID_MAX, 0};
            wire_put_bytes(&writer, notes.data + value, note->n_descsz);
            id->size = (uint8_t)note->n_descsz;
            return;
        }
    }
}

static void read_build_id(const ElfW(Phdr) * segment, struct wire_module *module)
{
    uint64_t start = module->bias + segment->p_vaddr;
    if (start >= module->start && start + segment->p_filesz <= module->end)
        module_read_build_id((struct bytes){(const uint8_t *)(uintptr_t)start, segment->p_filesz},
                             segment->p_align, &module->build_id);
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

const char *module_link(const struct loaded_module *module, char memory[MODULE_LINK_SIZE])
{
    struct phrase link = phrase_over(memory, MODULE_LINK_SIZE);
    phrase_add(&link, "/proc/self/map_files/");
    phrase_add_number(&link, module->wire.start, 16, 0);
    phrase_add(&link, "-");
    phrase_add_number(&link, module->first_mapping_end, 16, 0);
    return module->is_executable ? "/proc/self/exe" : memory;
}

static STARTUP_LARGE char program_path[PATH_MAX];
static bool has_program_path;

void module_note_program(void)
{
    if (has_program_path)
        return;
    long size = SYSTEM_CALL_ANYWAY(readlinkat, AT_FDCWD, "/proc/self/exe", program_path,
                                   sizeof program_path - 1);
    program_path[size < 0 ? 0 : phrase_without_deleted(program_path, (size_t)size)] = '\0';
    has_program_path = size > 0;
}

const char *module_program_path(void)
{
    return has_program_path ? program_path : (const char *)startup_value(STARTUP_FILE_NAME);
}

/* The kernel's name for the mapped file is absolute, follows renames, and tells of deletion. */
static bool ask_kernel(const char *link, struct phrase *path, bool *deleted)
{
    long size = SYSTEM_CALL(readlinkat, AT_FDCWD, link, path->text, path->capacity - 1);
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
    char memory[MODULE_LINK_SIZE];
    const char *link = module_link(module, memory);
    if (module->wire.start == startup_value(STARTUP_VDSO)) {
        phrase_add(&label, "[vdso]");
    } else if (!ask_kernel(link, &label, &deleted)) {
        const char *name = module->link_map->l_name;
        phrase_add_absolute(&label, *name ? name : module_program_path());
        module->wire.flags |= WIRE_MODULE_UNVERIFIED;
    } else if (system_stat(AT_FDCWD, module->is_executable || deleted ? link : path, &status) ==
               0) {
        module->wire.stamp = file_stamp_of(&status);
    } else {
        module->wire.flags |= WIRE_MODULE_UNVERIFIED;
    }
    module->wire.path = (struct bytes){(const uint8_t *)path, label.size};
}
