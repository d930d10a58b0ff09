#include "client/dropin/frames.h"

#include "client/dropin/names.h"

enum {
    SKIPPED_BYTES_MAX = 4096 /* of code that has line 0 */
};

struct found_frames {
    bool is_approximate; /* the innermost place is that of earlier code */
    struct source_frame sources[INDEX_INLINE_DEPTH_MAX];
    struct source_start starts[INDEX_INLINE_DEPTH_MAX];
};

/* The nearest address before one with line 0 that has a line, or that address itself. */
static uint64_t skip_line_zero(struct local_module *module, uint64_t address,
                               struct source_frame *frames)
{
    for (uint64_t back = 0; back <= SKIPPED_BYTES_MAX && back <= address; back++) {
        local_module_find_code(module, address - back, false, frames);
        if (frames->line)
            return address - back;
        if (!frames->file)
            break;
    }
    return address;
}

/* The address was just looked up, so no index grows, and the names in `frame` stay valid. */
static void take_place(struct local_module *module, uint64_t address, struct source_frame *frame)
{
    struct source_frame other[INDEX_INLINE_DEPTH_MAX];
    local_module_find_code(module, address, false, other);
    other->function = frame->function;
    other->bare_name = frame->bare_name;
    *frame = *other;
}

/* A lone frame has the innermost place. It has the name and the address of the outermost function,
 * unless that is not asked for by its linkage name, or the layout is that of addr2line. */
static size_t find_frames(const struct question *question, uint64_t address,
                          struct found_frames *found)
{
    const struct style *style = question->style;
    bool with_starts = style_has_starts(style);
    uint64_t earlier = style->skips_line_zero
                           ? skip_line_zero(question->module, address, found->sources)
                           : address;
    found->is_approximate = earlier != address;
    size_t count =
        with_starts
            ? local_module_find_starts(question->module, address, found->sources, found->starts)
            : local_module_find_code(question->module, address, true, found->sources);
    for (size_t i = 0; with_starts && i < count; i++)
        found->starts[i].address = names_shown_address(question->module, found->starts[i].address);
    if (found->is_approximate)
        take_place(question->module, earlier, found->sources);
    found->sources->file = found->sources->file ?: found->sources->symbol_file;
    if (style->inlines && !question->query.symbol)
        return count;
    if (style->names == NAMES_LINKAGE && (style->layout != LAYOUT_GNU || question->query.symbol)) {
        found->sources->function = found->sources[count - 1].function;
        if (with_starts) {
            found->starts->has_address = found->starts[count - 1].has_address;
            found->starts->address = found->starts[count - 1].address;
        }
    }
    return 1;
}

size_t frames_visit(const struct question *question,
                    void (*visit)(const struct question *, struct reply_frame, void *out),
                    void *out)
{
    static const struct source_start no_start;
    const struct query *query = &question->query;
    bool with_starts = style_has_starts(question->style);
    struct found_frames found;
    uint64_t address = question->address;
    size_t visited = 0;
    for (size_t next = 1;; next++) {
        size_t count = find_frames(question, address, &found);
        for (size_t i = 0; i < count && (!query->symbol || found.sources->file); i++, visited++)
            visit(question,
                  (struct reply_frame){&found.sources[i],
                                       with_starts ? &found.starts[i] : &no_start, i > 0,
                                       !i && found.is_approximate},
                  out);
        if (!query->symbol || question->address == NO_ADDRESS ||
            !names_find_symbol(question->module, query->symbol, next, &address))
            return visited;
        address += query->offset;
    }
}
