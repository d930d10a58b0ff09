#include "daemon/indexer/dwarf/intern.h"

#include "daemon/indexer/dwarf/names.h"

enum {
    FIRST_MAP_CAPACITY = 1024
};

static struct number_slot *map_probe(const struct number_map *map, const void *key)
{
    size_t at = (size_t)((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    for (;; at++) {
        struct number_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->generation != map->generation || slot->key == key)
            return slot;
    }
}

static void map_grow(struct number_map *map)
{
    struct number_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : FIRST_MAP_CAPACITY;
    map->slots = memory_check(calloc(map->capacity, sizeof *map->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].generation == map->generation)
            *map_probe(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

/* The key's number, which is 0 at first. Valid until the next call. */
static uint32_t *map_number(struct number_map *map, const void *key)
{
    if (2 * map->count >= map->capacity)
        map_grow(map);
    struct number_slot *slot = map_probe(map, key);
    if (slot->generation != map->generation) {
        *slot = (struct number_slot){key, 0, map->generation};
        map->count++;
    }
    return &slot->number;
}

void interner_start_unit(struct interner *interner)
{
    interner->numbers.generation++;
    interner->numbers.count = 0;
}

void interner_deinit(struct interner *interner)
{
    free(interner->numbers.slots);
    buffer_deinit(&interner->text);
}

static bool is_among_strings(const struct debug_file *file, const char *text)
{
    struct bytes strings = file ? file->sections[DEBUG_STR].bytes : (struct bytes){0};
    return (uintptr_t)text - (uintptr_t)strings.data < strings.size;
}

const char *intern_text(struct interner *interner, const char *text)
{
    const struct debug_file *file = interner->file;
    if (is_among_strings(file, text) || is_among_strings(file->alternate, text))
        return text;
    return memory_keep_text(interner->arena, text);
}

uint32_t intern_file(struct interner *interner, struct unit *unit, uint64_t number)
{
    const struct line_header *header = line_header_of(unit);
    if (number >= header->files.count || !header->files.items[number].name)
        return 0;
    const struct line_file *file = &header->files.items[number];
    uint32_t *known = map_number(&interner->numbers, file);
    if (!*known) {
        size_t directory_length = line_file_path(unit, file, &interner->text);
        *VECTOR_ADD(interner->tables->files) = (struct unit_file){
            intern_text(interner, memory_text_of(&interner->text)), (uint32_t)directory_length};
        *known = (uint32_t)interner->tables->files.count;
    }
    return *known;
}

uint32_t intern_declared_file(struct interner *interner, const struct die *die)
{
    struct die holder, container;
    for (int hops = 0; hops < ORIGIN_CHAIN_MAX && names_find_holder(die, SLOT_DECL_FILE, &holder);
         hops++, die = &container) {
        if (die_value(&holder, SLOT_DECL_FILE).kind == VALUE_CONSTANT)
            return intern_file(interner, holder.unit, die_number(&holder, SLOT_DECL_FILE));
        if (!die_follow(&holder, SLOT_DECL_FILE, &container))
            break;
    }
    return 0;
}

uint32_t intern_callee(struct interner *interner, const struct die *call)
{
    struct unit *unit = call->unit;
    uint64_t offset = call->offset;
    if (die_has(call, SLOT_ORIGIN) && !die_locate(call, SLOT_ORIGIN, &unit, &offset))
        return 0;
    uint32_t *known = map_number(&interner->numbers, unit_cursor(unit, offset).at);
    struct die callee;
    if (!*known && die_read(unit, offset, &callee)) {
        struct die_name name = names_describe(&callee, call->unit->language, &interner->text);
        *VECTOR_ADD(interner->tables->names) =
            (struct unit_name){.text = intern_text(interner, name.text),
                               .plain = intern_text(interner, name.plain ?: name.label),
                               .line = names_declared_line(&callee)};
        *known = (uint32_t)interner->tables->names.count;
    }
    return *known;
}
