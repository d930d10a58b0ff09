#include "daemon/walker/files.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <zlib.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/cache/folder.h"
#include "lib/raw/image_copy.h"
#include "proto/walker.h"

enum {
    DESCRIPTORS_SEARCHED = 1024,
    LINKS_FOLLOWED = 8,
    GO_NOTE_SIZE_MIN = 96,
    GO_NOTE_SIZE_MAX = 256,
};

Elf_Scn *files_find_section(Elf *elf, const char *name)
{
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type != SHT_NOBITS &&
            strcmp(elf_strptr(elf, names, header->sh_name) ?: "", name) == 0)
            return section;
    }
    return NULL;
}

/* A link to an absolute path means that path under the same root. */
static const char *under_root(struct arena *arena, const char *path)
{
    path = arena_printf(arena, WALKER_ROOT "%s", path);
    char next[PATH_MAX];
    ssize_t size;
    for (int i = 0; i < LINKS_FOLLOWED && (size = readlink(path, next, sizeof next)) > 0; i++) {
        size_t kept = *next == '/' ? strlen(WALKER_ROOT) : (size_t)(file_base_name(path) - path);
        path = arena_printf(arena, "%.*s%.*s", (int)kept, path, (int)size, next);
    }
    return path;
}

/* The mapping is private, since tables.c changes section headers. */
static Elf *map_file(int fd)
{
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    elf_cntl(elf, ELF_C_FDDONE);
    return elf;
}

static bool has_build_id(Elf *elf, const struct build_id *id)
{
    const void *bytes;
    return dwelf_elf_gnu_build_id(elf, &bytes) == id->size &&
           memcmp(bytes, id->bytes, id->size) == 0;
}

static const char *path_by_build_id(struct walked_module *module, const char *root,
                                    const char *suffix)
{
    char digits[BUILD_ID_TEXT_SIZE] = {0};
    hex_encode(module->build_id.bytes, module->build_id.size, digits);
    return arena_printf(&module->target->arena, "%s/.build-id/%.2s/%s%s", root, digits, digits + 2,
                        suffix);
}

/* Go's linker writes an id of its own, in the page with the headers, which a core has. */
static bool has_go_build_id(const struct walked_module *module, Elf *elf)
{
    Elf_Scn *section = files_find_section(elf, ".note.go.buildid");
    const Elf_Data *note = section ? elf_rawdata(section, NULL) : NULL;
    char loaded[GO_NOTE_SIZE_MAX];
    /* A shorter one was chosen by hand, and need not change with the program. */
    return note && note->d_size >= GO_NOTE_SIZE_MIN && note->d_size <= sizeof loaded &&
           target_read(module->target, module->bias + elf64_getshdr(section)->sh_addr, loaded,
                       note->d_size) &&
           memcmp(loaded, note->d_buf, note->d_size) == 0;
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
    Elf *elf = map_file(fd);
    bool is_proven = target->trusts_files || has_go_build_id(module, elf);
    if (module->build_id.size)
        is_proven = has_build_id(elf, &module->build_id);
    else if (target->live_id)
        is_proven |= stamp.inode == module->file->inode;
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

/* Code that was moved to huge pages can be mapped from a file that is no ELF file, or not whole. */
static void try_given_files(struct walked_module *module)
{
    const struct target *target = module->target;
    for (size_t i = 0; i < target->given_count && !module->elf; i++) {
        const struct mapping *mapping = mappings_find(&target->mappings, target->given[i]);
        int fd = WALKER_FIRST_FILE_FD + (int)i;
        struct stat status;
        if (!mapping || mapping->start < module->start || mapping->start >= module->end ||
            strcmp(mapping->path, module->file->path) != 0 || fstat(fd, &status) < 0)
            continue;
        module->elf = map_file(fd);
        module->given = fd;
        module->stamp = file_stamp_of(&status);
    }
}

/* The process's file may have been deleted, or be in a memfd. */
static void try_files_of_process(struct walked_module *module)
{
    struct arena *arena = &module->target->arena;
    const struct mapping *file = module->file;
    int id = module->target->live_id;
    try_file(module, arena_printf(arena, "/proc/%d/exe", id));
    try_file(module, arena_printf(arena, "/proc/%d/map_files/%jx-%jx", id, (uintmax_t)file->start,
                                  (uintmax_t)file->end));
    for (int fd = 0; !module->elf && file->inode && fd < DESCRIPTORS_SEARCHED; fd++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd/%d", id, fd);
        if (file_stamp_at(path).inode == file->inode)
            try_file(module, arena_copy_string(arena, path));
    }
}

static void try_files_by_build_id(struct walked_module *module)
{
    struct target *target = module->target;
    if (*target->folder)
        try_file(module, arena_printf(&target->arena, "%s/%s", target->folder,
                                      file_base_name(module->file->path)));
    try_file(module, under_root(&target->arena, path_by_build_id(module, SYSTEM_DEBUG_ROOT, "")));
    for (size_t i = 0; i < target->debug_root_count; i++) {
        try_file(module, path_by_build_id(module, target->debug_roots[i], ""));
        try_file(module, path_by_build_id(module, target->debug_roots[i], SUFFIX_FETCHED_PROGRAM));
    }
}

static void try_loaded_file(struct walked_module *module)
{
    struct target *target = module->target;
    const char *path = module->file->path;
    try_given_files(module);
    try_file(module, under_root(&target->arena, path));
    /* Under another root, the host's file of that name is most likely another. */
    if (module->build_id.size || target->live_id || !target->has_root)
        try_file(module, path);
    if (!module->elf && target->live_id)
        try_files_of_process(module);
    if (!module->elf && module->build_id.size)
        try_files_by_build_id(module);
}

static bool is_debug_file(const struct walked_module *module, Elf *elf)
{
    if (module->build_id.size)
        return has_build_id(elf, &module->build_id);
    GElf_Word checksum;
    size_t size;
    const char *bytes = elf_rawfile(elf, &size);
    return bytes && dwelf_elf_gnu_debuglink(module->elf, &checksum) &&
           crc32_z(0, (const uint8_t *)bytes, size) == checksum;
}

static void try_debug_file(struct walked_module *module, const char *path)
{
    struct file_stamp stamp;
    AUTO_CLOSE int fd = module->debug.elf ? -1 : file_open_stamped(path, &stamp);
    Elf *elf = map_file(fd);
    if (elf && is_debug_file(module, elf))
        module->debug = (struct debug_file){elf, path, stamp};
    else
        elf_end(elf);
}

/* Only a file that the host does not have at the same path. */
static void try_debug_file_under_root(struct walked_module *module, const char *path)
{
    const char *inside = under_root(&module->target->arena, path);
    struct file_stamp theirs = file_stamp_at(inside), ours = file_stamp_at(path);
    if (theirs.inode && !file_stamp_equal(&theirs, &ours))
        try_debug_file(module, inside);
}

typedef void debug_file_trier(struct walked_module *module, const char *path);

/* Tries what the module's debug link names, for a module at `path`, under a debug root or "". */
static void try_debug_link(struct walked_module *module, const char *root, const char *path,
                           debug_file_trier *try)
{
    GElf_Word checksum;
    const char *name = module->elf ? dwelf_elf_gnu_debuglink(module->elf, &checksum) : NULL;
    if (!name)
        return;
    struct arena *arena = &module->target->arena;
    int length = (int)(file_base_name(path) - path);
    try(module, arena_printf(arena, "%s%.*s%s", root, length, path, name));
    if (!*root)
        try(module, arena_printf(arena, "%.*s.debug/%s", length, path, name));
}

static void try_debug_root(struct walked_module *module, const char *root, debug_file_trier *try)
{
    if (module->build_id.size)
        try(module, path_by_build_id(module, root, SUFFIX_DEBUG));
    try_debug_link(module, root, module->file->path, try);
}

/* The daemon searches the host's folders, starting from the module's path. It never gets to those
 * of a container or a sysroot, or to the folder of a file that was found elsewhere. */
static void try_debug_files_that_daemon_lacks(struct walked_module *module)
{
    if (module->target->has_root) {
        try_debug_root(module, SYSTEM_DEBUG_ROOT, try_debug_file_under_root);
        try_debug_link(module, "", module->file->path, try_debug_file_under_root);
    }
    if (module->source && *module->target->folder &&
        !span_ends(span_of(module->source), module->file->path))
        try_debug_link(module, "", module->source, try_debug_file);
}

Elf *files_open_debug(struct walked_module *module)
{
    const struct target *target = module->target;
    if (module->has_sought_debug_file)
        return module->debug.elf;
    module->has_sought_debug_file = true;
    for (size_t i = 0; i < target->debug_root_count; i++)
        try_debug_root(module, target->debug_roots[i], try_debug_file);
    try_debug_link(module, "", module->file->path, try_debug_file);
    return module->debug.elf;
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

void files_open(struct walked_module *module)
{
    if (module->is_open)
        return;
    module->is_open = true;
    bool is_file = strcmp(module->file->path, VDSO_NAME) != 0;
    if (is_file)
        try_loaded_file(module);
    bool is_proven = module->source || module->given;
    if (!module->elf && module->is_in_memory)
        copy_from_memory(module);
    if (!is_file || (!is_proven && !module->build_id.size) ||
        files_find_section(module->elf, ".debug_info"))
        return;
    try_debug_files_that_daemon_lacks(module);
    if (!is_proven)
        files_open_debug(module);
    if (module->debug.elf) {
        module->source = module->debug.path;
        module->stamp = module->debug.stamp;
    }
}

static bool read_from_file(struct walked_module *module, uint64_t address, void *out, size_t size)
{
    files_open(module);
    size_t file_size;
    const char *file = module->copy.size ? NULL : elf_rawfile(module->elf, &file_size);
    for (size_t i = 0; file && i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        uint64_t start = address - module->bias - segment->p_vaddr;
        uint64_t offset = segment->p_offset + start;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < segment->p_filesz &&
            offset < file_size && size <= file_size - offset) {
            memcpy(out, file + offset, size);
            return true;
        }
    }
    return false;
}

bool files_read(struct modules modules, uint64_t address, void *out, size_t size)
{
    if (target_read(modules.target, address, out, size))
        return true;
    struct walked_module *module = modules_at(modules, address);
    return module && read_from_file(module, address, out, size);
}

uint64_t files_read_word(struct modules modules, uint64_t address)
{
    uint64_t word;
    return files_read(modules, address, &word, sizeof word) ? word : 0;
}

bool files_read_text(struct modules modules, uint64_t address, char *out, size_t size)
{
    size_t length = 0;
    while (length + 1 < size && files_read(modules, address + length, out + length, 1) &&
           out[length])
        length++;
    out[length] = '\0';
    return length;
}
