#include "lib/index/parts.h"

#include "lib/base/cleanup.h"
#include "lib/index/mapping.h"

static void close_indexes(struct parts *parts)
{
    while (parts->count)
        index_close(parts->items[--parts->count]);
    parts->share = 0;
}

void parts_deinit(struct parts *parts)
{
    close_indexes(parts);
    const struct bytes *mappings = (const void *)parts->mappings.data;
    for (size_t i = 0; i < parts->mappings.size / sizeof *mappings; i++)
        mapping_destroy(mappings[i]);
    buffer_deinit(&parts->mappings);
}

/* A whole index takes the place of all others, and a full set starts again. */
static void add_index(struct parts *parts, struct index *index)
{
    unsigned share = index_info(index)->share;
    if (parts->count && !parts->share) {
        index_close(index);
        return;
    }
    if (!share || parts->count == PARTS_MAX)
        close_indexes(parts);
    parts->items[parts->count++] = index;
    parts->share += share;
}

int parts_load(struct parts *parts, int fd, uint64_t size, bool keep)
{
    if (!size || size > SIZE_MAX)
        return -EBADMSG;
    struct bytes file;
    int error = mapping_create(fd, (size_t)size, &file);
    if (error < 0)
        return error;
    AUTO_PARTS struct parts read = {0};
    error = buffer_reserve(&parts->mappings, sizeof file) ? 0 : -ENOMEM;
    struct index *index;
    for (struct cursor rest = cursor_over(file); error == 0 && cursor_left(&rest);)
        if ((error = index_open(&rest, &index)) == 0)
            add_index(&read, index);
    if (error < 0) {
        mapping_destroy(file);
        return error;
    }
    buffer_add(&parts->mappings, &file, sizeof file);
    if (!keep)
        close_indexes(parts);
    for (size_t i = 0; i < read.count; i++)
        add_index(parts, read.items[i]);
    read.count = 0;
    return 0;
}

struct bytes parts_file(const struct parts *parts)
{
    const struct bytes *end = (const void *)(parts->mappings.data + parts->mappings.size);
    return end[-1];
}

struct index *parts_find(const struct parts *parts, uint64_t address)
{
    for (size_t i = parts->count; i--;)
        if (index_covers(parts->items[i], address))
            return parts->items[i];
    return NULL;
}
