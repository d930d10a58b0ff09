#include "daemon/indexer/dwarf/decoder.h"

#include "daemon/indexer/dwarf/claims.h"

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

void decoder_init(struct decoder *decoder, const struct decoder_input *input, struct arena *arena)
{
    *decoder =
        (struct decoder){.input = input, .arena = arena, .cache.with_locals = input->with_locals};
}

void decoder_deinit(struct decoder *decoder)
{
#define FREE_LIST(name) free(decoder->tables.name.items);
    UNIT_TABLES_EACH(FREE_LIST)
    unit_cache_deinit(&decoder->cache);
    unit_deinit(&decoder->unit);
    line_table_deinit(&decoder->lines);
    free(decoder->numbers.slots);
    free(decoder->ranges.items);
    free(decoder->flat.items);
    free(decoder->extent.items);
    free(decoder->function_ranges.items);
    free(decoder->scope_function.items);
    free(decoder->function_offset.items);
    buffer_deinit(&decoder->text);
}

static bool is_among_strings(const struct debug_file *file, const char *text)
{
    struct bytes strings = file ? file->sections[DEBUG_STR].bytes : (struct bytes){0};
    return (uintptr_t)text - (uintptr_t)strings.data < strings.size;
}

const char *decoder_keep(struct decoder *decoder, const char *text)
{
    const struct debug_file *file = decoder->input->file;
    if (is_among_strings(file, text) || is_among_strings(file->alternate, text))
        return text;
    return memory_keep_text(decoder->arena, text);
}

uint32_t decoder_file(struct decoder *decoder, struct unit *unit, uint64_t number)
{
    const struct line_header *header = line_header_of(unit);
    if (number >= header->files.count || !header->files.items[number].name)
        return 0;
    const struct line_file *file = &header->files.items[number];
    uint32_t *known = map_number(&decoder->numbers, file);
    if (!*known) {
        size_t directory_length = line_file_path(unit, file, &decoder->text);
        *VECTOR_ADD(decoder->tables.files) = (struct unit_file){
            decoder_keep(decoder, memory_text_of(&decoder->text)), (uint32_t)directory_length};
        *known = (uint32_t)decoder->tables.files.count;
    }
    return *known;
}

uint32_t decoder_callee(struct decoder *decoder, const struct die *call)
{
    struct unit *unit = call->unit;
    uint64_t offset = call->offset;
    if (die_has(call, SLOT_ORIGIN) && !die_locate(call, SLOT_ORIGIN, &unit, &offset))
        return 0;
    uint32_t *known = map_number(&decoder->numbers, unit_cursor(unit, offset).at);
    struct die callee;
    if (!*known && die_read(unit, offset, &callee)) {
        struct die_name name = names_describe(&callee, call->unit->language, &decoder->text);
        *VECTOR_ADD(decoder->tables.names) =
            (struct unit_name){.text = decoder_keep(decoder, name.text),
                               .plain = decoder_keep(decoder, name.plain ?: name.label)};
        *known = (uint32_t)decoder->tables.names.count;
    }
    return *known;
}

static void start_unit(struct decoder *decoder)
{
#define CLEAR_LIST(name) decoder->tables.name.count = 0;
    UNIT_TABLES_EACH(CLEAR_LIST)
    decoder->tables.missing_dwo = NULL;
    decoder->tables.damaged = decoder->tables.has_false_variables = false;
    decoder->tables.has_lines = decoder->tables.is_from_lto = false;
    decoder->numbers.generation++;
    decoder->numbers.count = 0;
}

static struct unit_tables *keep_tables(struct decoder *decoder)
{
    struct unit_tables *kept = memory_keep(decoder->arena, &decoder->tables, sizeof *kept);
#define KEEP_LIST(name) kept->name.items = VECTOR_KEEP(decoder->arena, decoder->tables.name);
    UNIT_TABLES_EACH(KEEP_LIST)
    return kept;
}

static void decode_dies(struct decoder *decoder, struct unit *unit)
{
    unit_make_outline(unit);
    decoder_add_functions(decoder, unit);
    decoder_add_variables(decoder, unit);
    decoder_add_pieces(decoder, unit);
    decoder->tables.damaged |= unit->damaged;
}

/* dwz moves what several units have in common to partial units: never code, but inline variables.
 */
static struct unit_tables *decode_partial(struct decoder *decoder, struct unit *unit)
{
    unit_make_outline(unit);
    decoder_add_variables(decoder, unit);
    decoder->tables.damaged = unit->damaged;
    return unit->damaged || decoder->tables.variables.count ? keep_tables(decoder) : NULL;
}

/* Without its .dwo file a skeleton still has the lines, and sometimes the inlined calls. */
static void decode_split(struct decoder *decoder, struct unit *skeleton)
{
    struct split_unit split;
    bool found = split_unit_open(&split, decoder->input->split_files, skeleton);
    decode_dies(decoder, found ? &split.unit : skeleton);
    if (!found)
        decoder->tables.missing_dwo = decoder_keep(decoder, skeleton->dwo_name);
    for (size_t i = 0; i < split.log.steps.count; i++) {
        struct index_search step = split.log.steps.items[i];
        step.path = decoder_keep(decoder, step.path);
        *VECTOR_ADD(decoder->tables.searches) = step;
    }
    split_unit_close(&split);
}

/* Only a unit with a flaw keeps its claims, to say where the flaw may matter. */
static struct unit_tables *keep_with_claims(struct decoder *decoder)
{
    struct unit_tables *tables = &decoder->tables;
    if (unit_has_flaw(tables) && decoder->claims_everything)
        *VECTOR_ADD(tables->claims) = EVERY_ADDRESS;
    else if (unit_has_flaw(tables))
        intervals_append(&tables->claims, &decoder->extent);
    return keep_tables(decoder);
}

struct unit_tables *decoder_run(struct decoder *decoder, struct interval extent)
{
    struct unit *unit = &decoder->unit;
    struct die root;
    start_unit(decoder);
    if (!unit_open(unit, &decoder->cache, decoder->input->file, extent, NULL, &root)) {
        decoder->tables.damaged = decoder->claims_everything = true;
        return unit_is_padding(extent) ? NULL : keep_with_claims(decoder);
    }
    if (root.abbreviation->tag == DW_TAG_partial_unit)
        return decode_partial(decoder, unit);
    if (!unit_can_have_code(&root))
        return NULL;
    decoder->ranges.count = 0;
    decoder->claims_everything = !claims_read(&root, &decoder->input->code, 0, &decoder->ranges);
    intervals_flatten(&decoder->ranges, &decoder->extent);
    decoder->tables.has_lines =
        (decoder->claims_everything || decoder->extent.count) && line_program_exists(unit);
    decoder->tables.is_from_lto = strcmp(die_string(&root, SLOT_NAME) ?: "", "<artificial>") == 0;
    decoder->wanted = decoder->claims_everything ? NULL : decoder->input->wanted;
    line_table_decode(&decoder->lines, unit, &decoder->input->code, decoder->wanted);
    /* A unit that only refers to a Clang module has a .dwo name too, but no lines. */
    if (unit->dwo_name && unit->has_line_table && decoder->input->split_files)
        decode_split(decoder, unit);
    else
        decode_dies(decoder, unit);
    decoder->tables.damaged |= unit->damaged;
    return keep_with_claims(decoder);
}
