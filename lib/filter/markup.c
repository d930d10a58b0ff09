#include "lib/filter/markup.h"

#include <limits.h>

#include "lib/base/hex.h"

enum {
    MODULES_MAX = 4096,
    MAPPINGS_MAX = 32768,
    NAME_BYTES_MAX = 1024 * 1024, /* of all of a context's modules */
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

void markup_contexts_deinit(struct markup_contexts *contexts)
{
    for (size_t i = 0; i < MARKUP_CONTEXTS_MAX; i++)
        arena_deinit(&contexts->slots[i].arena);
}

/* The process's newest context that was created before `limit`. */
static struct markup_context *find_before(struct markup_contexts *contexts,
                                          const struct prefix_key *key, uint64_t limit)
{
    struct markup_context *newest = NULL;
    for (size_t i = 0; i < MARKUP_CONTEXTS_MAX; i++) {
        struct markup_context *context = &contexts->slots[i];
        if (context->created > (newest ? newest->created : 0) && context->created < limit &&
            prefix_key_equal(&context->key, key))
            newest = context;
    }
    return newest;
}

struct markup_context *markup_current(struct markup_contexts *contexts,
                                      const struct prefix_key *key)
{
    return find_before(contexts, key, UINT64_MAX);
}

struct markup_context *markup_reset(struct markup_contexts *contexts, const struct prefix_key *key)
{
    struct markup_context *oldest = contexts->slots;
    for (size_t i = 1; i < MARKUP_CONTEXTS_MAX; i++)
        if (contexts->slots[i].last_used < oldest->last_used)
            oldest = &contexts->slots[i];
    arena_deinit(&oldest->arena);
    contexts->clock++;
    *oldest = (struct markup_context){*key, contexts->clock, contexts->clock, .modules = NULL};
    return oldest;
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
    *module = (struct markup_module){
        element->number, arena_copy_text(arena, element->name.at, span_size(element->name)),
        arena_copy_text(arena, element->build_id.at, span_size(element->build_id))};
    return NULL;
}

const char *markup_declare(struct markup_context *context, const struct element *element)
{
    if (element->tag == ELEMENT_MODULE)
        return declare_module(context, element);
    size_t after = context->module_count;
    while (after && context->modules[after - 1].id != element->number)
        after--;
    if (!after)
        return "no module has its id";
    if (context->mapping_count == MAPPINGS_MAX)
        return "there are too many mappings since the last reset";
    struct markup_mapping *mapping =
        arena_append(&context->arena, &context->mappings, &context->mapping_count, sizeof *mapping);
    if (!mapping)
        return "out of memory";
    *mapping = (struct markup_mapping){element->address, element->size, element->offset, after - 1,
                                       .mode = ""};
    for (size_t i = 0; i < span_size(element->mode); i++)
        mapping->mode[i] = (char)(element->mode.at[i] | 0x20);
    return NULL;
}

bool markup_locate(struct markup_contexts *contexts, const struct prefix_key *key, bool older_too,
                   struct place *place)
{
    for (struct markup_context *context = markup_current(contexts, key); context;
         context = older_too ? find_before(contexts, key, context->created) : NULL) {
        /* The newest mapping counts: a library can be loaded where another was. */
        for (size_t i = context->mapping_count; i--;) {
            const struct markup_mapping *mapping = &context->mappings[i];
            if (place->address - mapping->address >= mapping->size)
                continue;
            context->last_used = ++contexts->clock;
            place->module = span_of(context->modules[mapping->module].name);
            place->build_id = span_of(context->modules[mapping->module].build_id);
            place->offset = place->address - mapping->address + mapping->offset;
            return true;
        }
    }
    return false;
}

const struct markup_module *markup_find_module(struct markup_contexts *contexts,
                                               const struct prefix_key *key,
                                               const struct place *place)
{
    for (struct markup_context *context = markup_current(contexts, key); context;
         context = find_before(contexts, key, context->created))
        for (size_t i = context->module_count; i--;) {
            const struct markup_module *module = &context->modules[i];
            if (span_is(place->build_id, module->build_id) &&
                span_equal(span_base_name(span_of(module->name)), place->module))
                return module;
        }
    return NULL;
}
