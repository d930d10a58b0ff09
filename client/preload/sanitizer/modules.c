#include "client/preload/sanitizer/modules.h"

#include <link.h>

#include "lib/raw/phrase.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

enum {
    KNOWN_MAX = 1024 /* past it, the oldest gives way */
};

/* Mapped, since a leak check reads all static memory. */
static struct known_module *known;
static uint32_t last_serial;

/* Runtimes call a library what the loader calls it. The loader's list is read without its lock,
 * which a thread that the leak checker has stopped may hold. */
static uintptr_t address_inside(const char *name)
{
    struct loaded_module program;
    if (!module_find(startup_value(STARTUP_ENTRY), &program))
        return 0;
    for (const struct link_map *map = program.link_map; map; map = map->l_next) {
        const char *rest = phrase_after(name, map->l_name);
        if (rest && !*rest && *name)
            return (uintptr_t)map->l_ld;
    }
    module_note_program();
    const char *rest = phrase_after(name, module_program_path());
    return rest && (!*rest || phrase_after(rest, " (deleted)")) ? startup_value(STARTUP_ENTRY) : 0;
}

static bool is_same(const struct known_module *entry, struct loaded_module *found)
{
    const struct wire_module *old = &entry->loaded.wire;
    if (old->start != found->wire.start || old->end != found->wire.end ||
        !build_id_equal(&old->build_id, &found->wire.build_id))
        return false;
    if (old->build_id.size || found->is_executable)
        return true;
    char path[PATH_MAX];
    struct loaded_module fresh = *found;
    module_identify_file(&fresh, path);
    return file_stamp_equal(&old->stamp, &fresh.wire.stamp);
}

static size_t entries_used(void)
{
    return last_serial < KNOWN_MAX ? last_serial : KNOWN_MAX;
}

/* ThreadSanitizer's frames tell a library by its base name alone, and that is of the link by which
 * it was loaded. */
static void use_loaders_name(struct known_module *entry)
{
    const char *name = entry->loaded.link_map->l_name;
    struct wire_module *wire = &entry->loaded.wire;
    if (entry->loaded.is_executable || !wire->stamp.inode)
        return;
    char memory[PATH_MAX];
    struct phrase path = phrase_over(memory, sizeof memory);
    struct stat status;
    phrase_add_absolute(&path, name);
    if (system_stat(AT_FDCWD, path.text, &status) < 0)
        return;
    struct file_stamp stamp = file_stamp_of(&status);
    if (!file_stamp_equal(&stamp, &wire->stamp))
        return;
    struct phrase kept = phrase_over(entry->path, sizeof entry->path);
    phrase_add(&kept, path.text);
    wire->path.size = kept.size;
}

static struct known_module *find_or_add(uintptr_t address)
{
    struct loaded_module found;
    if (!module_find(address, &found) ||
        (!known && !(known = system_map(KNOWN_MAX * sizeof *known))))
        return NULL;
    for (struct known_module *entry = known; entry < known + entries_used(); entry++) {
        const struct wire_module *old = &entry->loaded.wire;
        if (!entry->serial || old->end <= found.wire.start || old->start >= found.wire.end)
            continue;
        if (is_same(entry, &found))
            return entry;
        entry->serial = 0; /* it was unloaded */
    }
    struct known_module *entry = &known[last_serial++ % KNOWN_MAX];
    entry->loaded = found;
    entry->serial = last_serial;
    entry->sent_in = 0;
    module_identify_file(&entry->loaded, entry->path);
    use_loaders_name(entry);
    return entry;
}

struct known_module *modules_find(const char *name)
{
    return find_or_add(address_inside(name));
}

struct known_module *modules_at(uintptr_t address)
{
    return last_serial < KNOWN_MAX ? find_or_add(address) : NULL;
}

void modules_find_all(void)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        modules_at((uintptr_t)map->l_ld);
}

/* A link, a rename or a removal changes a file's stamp, and the daemon files an index under that of
 * the descriptor that it was built from. So the stamp is renewed. */
int modules_put(struct wire_writer *message, struct known_module *module, size_t number,
                bool with_file)
{
    struct wire_module *wire = &module->loaded.wire;
    struct stat status;
    int fd = with_file ? module_open_file(wire) : -1;
    if (fd >= 0 && wire->stamp.inode && system_stat(fd, "", &status) == 0)
        wire->stamp = file_stamp_of(&status);
    wire_put_module(message, wire);
    if (fd >= 0) {
        size_t mark = wire_begin_record(message, WIRE_DESCRIPTORS);
        wire_put_integer(message, number, 2);
        wire_end_record(message, mark);
    }
    return fd;
}

struct known_module *modules_next(struct known_module *module)
{
    for (size_t i = module ? (size_t)(module - known) + 1 : 0; i < entries_used(); i++)
        if (known[i].serial)
            return &known[i];
    return NULL;
}
