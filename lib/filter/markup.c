#include "lib/filter/markup.h"

#include <limits.h>
#include <search.h>

#include "lib/base/hex.h"

enum {
    MODULES_MAX = 4096,
    MAPPINGS_MAX = 65536,         /* as many as Linux lets a process have by default */
    NAME_BYTES_MAX = 1024 * 1024, /* of all of a context's modules */
};

struct range {
    uint64_t first, last;
    size_t mapping;
};

static bool take_number(struct span *fields, uint64_t *value)
{
    return span_skip(fields, ":") &&
           (span_take_hex(fields, value) || span_take_decimal(fields, value));
}

/* Only zero may lack the "0x". */
static bool take_address(struct span *fields, uint64_t *value)
{
    return span_skip(fields, ":") &&
           (span_take_hex(fields, value) || (span_take_decimal(fields, value) && !*value));
}

static bool read_suffix(struct span fields, struct element *element)
{
    element->suffix = span_is(fields, ":ra")   ? SUFFIX_RETURN
                      : span_is(fields, ":pc") ? SUFFIX_EXACT
                                               : SUFFIX_NONE;
    return element->suffix != SUFFIX_NONE || span_is_empty(fields);
}

/* The sanitizers print a path as it is, colons included. */
static bool read_module(struct span fields, struct element *element)
{
    struct build_id id;
    if (!take_number(&fields, &element->number) || !span_skip(&fields, ":"))
        return false;
    const char *type = span_find_last(fields, ":elf:");
    if (!type)
        return false;
    element->name = span_between(fields.at, type);
    element->build_id = span_between(type + strlen(":elf:"), fields.end);
    return span_size(element->name) < PATH_MAX &&
           hex_parse_build_id(element->build_id.at, span_size(element->build_id), &id);
}

static bool read_mapping(struct span fields, struct element *element)
{
    if (!take_address(&fields, &element->address) || !take_number(&fields, &element->size) ||
        !span_skip(&fields, ":load") || !take_number(&fields, &element->number) ||
        !span_skip(&fields, ":"))
        return false;
    element->mode.at = fields.at;
    for (const char *letter = "rwx"; *letter; letter++)
        if (!span_is_empty(fields) && (*fields.at | 0x20) == *letter)
            fields.at++;
    element->mode.end = fields.at;
    return take_address(&fields, &element->offset) && span_is_empty(fields);
}

static bool read_fields(struct span fields, struct element *element)
{
    static const char *const tags[] = {
        [ELEMENT_RESET] = "reset",   [ELEMENT_MODULE] = "module", [ELEMENT_MMAP] = "mmap",
        [ELEMENT_SYMBOL] = "symbol", [ELEMENT_PC] = "pc",         [ELEMENT_DATA] = "data",
        [ELEMENT_BT] = "bt",
    };
    while (element->tag < ELEMENT_BT && !span_starts(fields, tags[element->tag]))
        element->tag++;
    if (!span_skip(&fields, tags[element->tag]))
        return false;
    switch (element->tag) {
    case ELEMENT_RESET:
        return span_is_empty(fields);
    case ELEMENT_MODULE:
        return read_module(fields, element);
    case ELEMENT_MMAP:
        return read_mapping(fields, element);
    case ELEMENT_SYMBOL:
        element->name = fields;
        return span_skip(&element->name, ":") && !span_is_empty(element->name);
    case ELEMENT_DATA:
        return take_address(&fields, &element->address) && span_is_empty(fields);
    default:
        return (element->tag == ELEMENT_PC || take_number(&fields, &element->number)) &&
               take_address(&fields, &element->address) && read_suffix(fields, element);
    }
}

bool markup_find_element(struct span text, struct element *element)
{
    for (const char *open; (open = span_find(text, "{{{"));) {
        const char *close = span_find(span_between(open, text.end), "}}}");
        if (!close)
            break;
        open = span_find_last(span_between(open, close), "{{{");
        text.at = close + 3;
        *element = (struct element){.text = {open, text.at}};
        if (read_fields(span_between(open + 3, close), element))
            return true;
    }
    return false;
}

/* The ranges themselves lie in the arena. */
static void keep_range(void *range)
{
    (void)range;
}

static void context_deinit(struct markup_context *context)
{
    tdestroy(context->ranges, keep_range);
    table_deinit(&context->by_id);
    table_deinit(&context->by_name);
    arena_deinit(&context->arena);
}

void markup_contexts_deinit(struct markup_contexts *contexts)
{
    for (size_t i = 0; i < MARKUP_CONTEXTS_MAX; i++)
        context_deinit(&contexts->slots[i]);
}

struct markup_context *markup_current(struct markup_contexts *contexts,
                                      const struct prefix_key *key)
{
    struct markup_context *newest = NULL;
    for (size_t i = 0; i < MARKUP_CONTEXTS_MAX; i++) {
        struct markup_context *context = &contexts->slots[i];
        if (context->created > (newest ? newest->created : 0) &&
            prefix_key_equal(&context->key, key))
            newest = context;
    }
    return newest;
}

struct markup_context *markup_reset(struct markup_contexts *contexts, const struct prefix_key *key)
{
    struct markup_context *oldest = contexts->slots;
    for (size_t i = 1; i < MARKUP_CONTEXTS_MAX; i++)
        if (contexts->slots[i].last_used < oldest->last_used)
            oldest = &contexts->slots[i];
    context_deinit(oldest);
    contexts->clock++;
    *oldest = (struct markup_context){*key, contexts->clock, contexts->clock, .modules = NULL};
    return oldest;
}

static void add_name_key(struct buffer *key, struct span base_name, struct span build_id)
{
    buffer_add_span(key, build_id);
    buffer_add_char(key, '/');
    buffer_add_span(key, base_name);
}

static const char *declare_module(struct markup_context *context, const struct element *element)
{
    context->name_bytes += span_size(element->name);
    if (context->module_count == MODULES_MAX || context->name_bytes > NAME_BYTES_MAX)
        return "there are too many modules since the last reset";
    struct arena *arena = &context->arena;
    struct markup_module *module =
        arena_append(arena, &context->modules, &context->module_count, sizeof *module);
    if (!module)
        return "out of memory";
    *module = (struct markup_module){element->number, arena_copy_span(arena, element->name),
                                     arena_copy_span(arena, element->build_id)};
    AUTO_BUFFER struct buffer key = {0};
    add_name_key(&key, span_base_name(element->name), element->build_id);
    struct span id = {(const char *)&element->number, (const char *)(&element->number + 1)};
    size_t *by_id = table_ensure(&context->by_id, arena, id, sizeof *by_id, NULL);
    size_t *by_name =
        table_ensure(&context->by_name, arena, buffer_span(&key), sizeof *by_name, NULL);
    if (key.failed || arena->failed)
        return "out of memory";
    *by_id = *by_name = context->module_count - 1;
    return NULL;
}

/* Ranges that overlap are equal, so a search finds any that does. */
static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return (a->first > b->last) - (a->last < b->first);
}

static bool add_range(struct markup_context *context, struct range range)
{
    struct range *kept = arena_allocate(&context->arena, 1, sizeof *kept);
    if (kept)
        *kept = range;
    return kept && tsearch(kept, &context->ranges, compare_ranges);
}

/* The newest mapping counts: a library can be loaded where another was. */
static bool cover(struct markup_context *context, struct range new)
{
    for (struct range **found; (found = tfind(&new, &context->ranges, compare_ranges));) {
        struct range old = **found;
        tdelete(&old, &context->ranges, compare_ranges);
        if (old.first < new.first &&
            !add_range(context, (struct range){old.first, new.first - 1, old.mapping}))
            return false;
        if (old.last > new.last &&
            !add_range(context, (struct range){new.last + 1, old.last, old.mapping}))
            return false;
    }
    return add_range(context, new);
}

const char *markup_declare(struct markup_context *context, const struct element *element)
{
    if (element->tag == ELEMENT_MODULE)
        return declare_module(context, element);
    const size_t *module = table_get(&context->by_id, &element->number, sizeof element->number);
    if (!module)
        return "no module has its id";
    if (context->mapping_count == MAPPINGS_MAX)
        return "there are too many mappings since the last reset";
    struct markup_mapping *mapping =
        arena_append(&context->arena, &context->mappings, &context->mapping_count, sizeof *mapping);
    if (!mapping)
        return "out of memory";
    *mapping = (struct markup_mapping){element->address, element->size, element->offset, *module,
                                       .mode = ""};
    for (size_t i = 0; i < span_size(element->mode); i++)
        mapping->mode[i] = (char)(element->mode.at[i] | 0x20);
    struct range range = {element->address, element->address + element->size - 1,
                          context->mapping_count - 1};
    range.last = range.last < range.first ? UINT64_MAX : range.last;
    return !element->size || cover(context, range) ? NULL : "out of memory";
}

/* These two take the newest context that has an answer. */
bool markup_locate(struct markup_contexts *contexts, const struct prefix_key *key, bool older_too,
                   struct place *place)
{
    struct markup_context *current = markup_current(contexts, key), *newest = NULL;
    const struct markup_mapping *mapping = NULL;
    for (size_t i = 0; current && i < MARKUP_CONTEXTS_MAX; i++) {
        struct markup_context *context = &contexts->slots[i];
        if (context != current && (!older_too || (newest && newest->created > context->created) ||
                                   !prefix_key_equal(&context->key, key)))
            continue;
        struct range **found = tfind(&(struct range){place->address, place->address, 0},
                                     &context->ranges, compare_ranges);
        if (found) {
            newest = context;
            mapping = &context->mappings[(*found)->mapping];
        }
    }
    if (!newest)
        return false;
    newest->last_used = ++contexts->clock;
    place->module = span_of(newest->modules[mapping->module].name);
    place->build_id = span_of(newest->modules[mapping->module].build_id);
    place->offset = place->address - mapping->address + mapping->offset;
    return true;
}

const struct markup_module *markup_find_module(struct markup_contexts *contexts,
                                               const struct prefix_key *key,
                                               const struct place *place)
{
    if (!contexts->clock)
        return NULL;
    AUTO_BUFFER struct buffer name = {0};
    add_name_key(&name, place->module, place->build_id);
    const struct markup_module *module = NULL;
    uint64_t created = 0;
    for (size_t i = 0; i < MARKUP_CONTEXTS_MAX && !name.failed; i++) {
        const struct markup_context *context = &contexts->slots[i];
        if (context->created <= created || !prefix_key_equal(&context->key, key))
            continue;
        const size_t *entry = table_get(&context->by_name, name.data, name.size);
        if (entry) {
            module = &context->modules[*entry];
            created = context->created;
        }
    }
    return module;
}
