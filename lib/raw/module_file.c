/* Opening the file of a module, or else a copy of what is loaded of it. */
#include <sys/resource.h>

#include "lib/raw/image_copy.h"
#include "lib/raw/module.h"
#include "lib/raw/system_call.h"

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

static bool read_own(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    __builtin_memcpy(out, (const void *)(uintptr_t)address, size);
    return true;
}

static int copy_from_memory(const struct loaded_module *loaded)
{
    struct image_source source = {loaded->segments, loaded->segment_count, loaded->wire.bias,
                                  read_own, NULL};
    size_t size = image_copy_size(&source);
    struct rlimit64 limit = {0};
    SYSTEM_CALL(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    if (!size || size > limit.rlim_cur)
        return -EFBIG;
    int fd = system_avoid_standard(SYSTEM_CALL(memfd_create, "symd-image", MFD_CLOEXEC));
    if (fd < 0)
        return fd;
    uint8_t *file = SYSTEM_CALL(ftruncate, fd, size) == 0
                        ? system_map_file(fd, size, PROT_READ | PROT_WRITE, MAP_SHARED)
                        : NULL;
    bool is_filled = file && image_copy_fill(&source, file, size);
    if (file)
        SYSTEM_CALL(munmap, file, size);
    if (is_filled && SYSTEM_CALL(fchmod, fd, WIRE_COPY_MODE) == 0)
        return fd;
    system_close(fd);
    return -ENOMEM;
}

/* Whether the file has the module's build-id, which is in one of its notes. */
static bool has_loaded_notes(int fd, const struct loaded_module *loaded)
{
    const ElfW(Phdr) *segments = loaded->segments;
    uint8_t notes[512];
    for (size_t i = 0; i < loaded->segment_count; i++) {
        size_t size = segments[i].p_filesz < sizeof notes ? segments[i].p_filesz : sizeof notes;
        uintptr_t address = (uintptr_t)(loaded->wire.bias + segments[i].p_vaddr);
        if (segments[i].p_type == PT_NOTE &&
            module_segment_at(loaded, address, PF_R).size >= size &&
            (SYSTEM_CALL(pread64, fd, notes, size, segments[i].p_offset) != (long)size ||
             __builtin_memcmp(notes, (const void *)address, size) != 0))
            return false;
    }
    return loaded->wire.build_id.size;
}

/* The loader's name for a library from a memfd leads to it for as long as that stays open. */
static int open_loaded(const struct wire_module *module, struct loaded_module *loaded,
                       char path[PATH_MAX])
{
    char link[MODULE_LINK_SIZE];
    const char *const places[] = {module_link(loaded, link), path, loaded->link_map->l_name};
    for (size_t i = 0; i < sizeof places / sizeof *places && *path == '/'; i++) {
        int fd = open_if_same(places[i], &module->stamp);
        if (fd == -EMFILE || (fd >= 0 && (module->stamp.inode || has_loaded_notes(fd, loaded))))
            return fd;
        system_close(fd);
    }
    /* With no build-id, a module that has a file by now may be a later one in the same place. */
    module_identify_file(loaded, path);
    return module->build_id.size || (!module->stamp.inode && !loaded->wire.stamp.inode)
               ? copy_from_memory(loaded)
               : -ESTALE;
}

int module_open_file(const struct wire_module *module)
{
    char path[PATH_MAX];
    if (!module->path.size || module->path.size >= sizeof path)
        return -ENOENT;
    __builtin_memcpy(path, module->path.data, module->path.size);
    path[module->path.size] = '\0';
    int fd = *path == '/' ? open_if_same(path, &module->stamp) : -ENOENT;
    struct loaded_module loaded;
    if (fd == -EMFILE || (fd >= 0 && module->stamp.inode) ||
        !module_find((uintptr_t)module->start, &loaded) || loaded.wire.start != module->start ||
        loaded.wire.end != module->end || !build_id_equal(&loaded.wire.build_id, &module->build_id))
        return fd;
    system_close(fd);
    return open_loaded(module, &loaded, path);
}
