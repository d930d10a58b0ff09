/* The fields of a module's globals. They have a file of partial indexes to themselves, each of
 * which covers just the addresses that were asked for, and it never becomes whole. */
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/cache/internal.h"
#include "proto/wire.h"

enum {
    /* Then the caller's file is taken to be of another build, and is not tried for a moment. */
    CHANGES_MAX = 2,
    PAUSE_MICROSECONDS = 2 * MICROSECONDS_PER_SECOND,
};

static struct symbols *load_fields(struct cache *cache, const struct symbols *symbols)
{
    struct cache_key key = cache_key_of(&symbols->entry->key, sizeof symbols->entry->key);
    struct symbols *fields;
    if (cache_load(cache, &key, CURRENT_ONLY, &fields) == 0 && !fields &&
        (fields = cache_add_entry(symbols_create())))
        fields->entry->key = key;
    return fields;
}

/* The indexer will compare the build-id. Without one, the file must be known to be the same. */
static void attach(struct symbols *fields, const struct symbols *symbols,
                   const struct module_file *module)
{
    int held = symbols->source.fd >= 0 ? symbols->source.fd : module->fd;
    AUTO_CLOSE int fd =
        held >= 0 ? fcntl(held, F_DUPFD_CLOEXEC, 0) : file_open_regular(AT_FDCWD, module->path, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_mode == (S_IFREG | WIRE_COPY_MODE))
        return;
    struct file_stamp stamp = file_stamp_of(&status);
    if (index_info(symbols_index(symbols))->build_id.size || symbols->source.fd >= 0 ||
        !module->stamp.inode || file_stamp_same_contents(&stamp, &module->stamp))
        fields->source = (struct module_source){take_fd(&fd), stamp, INDEX_OF_FIELDS,
                                                arena_printf(&fields->arena, "%s", module->path)};
}

const char *cache_find_field(struct cache *cache, struct symbols *symbols,
                             const struct module_file *module, uint64_t address)
{
    if (!symbols_index(symbols) || !index_info(symbols_index(symbols))->has_lines ||
        !symbols->entry)
        return NULL;
    struct symbols *fields = symbols->fields = symbols->fields ?: load_fields(cache, symbols);
    struct index *index = fields ? parts_find(&fields->parts, address) : NULL;
    struct source_variable found;
    int result = index ? index_find_data(index, address, &found) : 0;
    if (result < 0) {
        cache_discard(cache, fields);
        symbols_release(fields);
        symbols->fields = NULL;
    }
    if (index || !fields)
        return result > 0 ? found.name : NULL;
    if (fields->entry->changes >= CHANGES_MAX) {
        fields->entry->changes = 0;
        fields->failed_until[INDEXER_PART] = clock_monotonic() + PAUSE_MICROSECONDS;
    }
    if (fields->source.fd < 0 && clock_monotonic() >= fields->failed_until[INDEXER_PART])
        attach(fields, symbols, module);
    if (symbols_can_grow(fields, INDEXER_PART))
        symbols_note_miss(fields, address);
    return NULL;
}
