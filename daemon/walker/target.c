#include "daemon/walker/target.h"

#include "lib/base/cleanup.h"
#include "proto/walker.h"

void target_deinit(struct target *target)
{
    arena_deinit(&target->mappings.arena);
    arena_deinit(&target->segments.arena);
    arena_deinit(&target->arena);
}

static const struct target_page *load_page(struct target *target, int fd, uint64_t number)
{
    struct target_page *page = &target->pages[number % TARGET_PAGES_KEPT];
    if (page->number != number + 1 || page->fd != fd) {
        ssize_t size = pread(fd, page->bytes, TARGET_PAGE_SIZE, (off_t)(number * TARGET_PAGE_SIZE));
        page->number = number + 1;
        page->fd = fd;
        page->size = size < 0 ? 0 : (size_t)size;
    }
    return page;
}

static bool read_pages(struct target *target, int fd, uint64_t offset, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        const struct target_page *page = load_page(target, fd, (offset + done) / TARGET_PAGE_SIZE);
        size_t start = (offset + done) % TARGET_PAGE_SIZE;
        if (start >= page->size)
            return false;
        size_t step = page->size - start < size - done ? page->size - start : size - done;
        memcpy((char *)out + done, page->bytes + start, step);
        done += step;
    }
    return true;
}

bool target_read_core(struct target *target, uint64_t offset, void *out, size_t size)
{
    return read_pages(target, target->core, offset, out, size);
}

bool target_read(void *context, uint64_t address, void *out, size_t size)
{
    struct target *target = context;
    if (target->memory >= 0)
        return read_pages(target, target->memory, address, out, size);
    for (size_t done = 0; done < size;) {
        const struct mapping *segment = mappings_find(&target->segments, address + done);
        uint64_t start = segment ? address + done - segment->start : 0;
        if (!segment || start >= segment->stored_size)
            return false;
        uint64_t left = segment->stored_size - start;
        size_t step = left < size - done ? (size_t)left : size - done;
        if (!target_read_core(target, segment->offset + start, (char *)out + done, step))
            return false;
        done += step;
    }
    return true;
}

/* gcore leaves out the segments of files that it does not store, and so what they permit. */
bool target_has_code_at(const struct target *target, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&target->mappings, address);
    if (target->live_id)
        return mapping && mapping->is_code;
    const struct mapping *segment = mappings_find(&target->segments, address);
    return segment ? segment->is_code : mapping != NULL;
}

void note_add(struct report *report, const char *key, const char *value)
{
    report_add_note(report, key, report_copy_text(report, value, strnlen(value, WIRE_STRING_MAX)));
}

void note_missing(struct report *report, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    BUFFER_ADD_FORMATTED(&text, format);
    note_add(report, MISSING_NOTE, buffer_text(&text));
}
