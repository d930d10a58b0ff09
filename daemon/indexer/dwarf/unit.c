#include "daemon/indexer/dwarf/unit.h"

_Static_assert(SLOT_COUNT <= 32, "a DIE has a bit for each slot");

static const struct abbreviations *shared_abbreviations(struct unit_cache *cache,
                                                        struct cursor cursor, struct format format)
{
    struct abbreviations_key key = abbreviations_key_of(cursor, format);
    struct abbreviations *table = table_get(&cache->abbreviations, &key, sizeof key);
    if (!table) {
        table = memory_check(calloc(1, sizeof *table));
        abbreviations_parse(table, cursor, format);
        if (table_put(&cache->abbreviations, &table->key, sizeof table->key, table) < 0)
            memory_exhausted();
    }
    return table;
}

/* `head` has the unit's bytes, or a copy of the first. */
static bool read_header(struct unit *unit, struct cursor head, bool in_types_section)
{
    struct cursor cursor = head;
    struct format *format = &unit->format;
    uint64_t length = cursor_initial_length(&cursor, format);
    bool is_whole = length == cursor_left(&unit->bytes) - (size_t)(cursor.at - head.at);
    unsigned version = cursor_u16(&cursor);
    format->version = (uint8_t)version;
    unit->type = in_types_section ? DW_UT_type : DW_UT_compile;
    if (version >= 5) {
        unit->type = cursor_u8(&cursor);
        format->address_size = cursor_u8(&cursor);
    }
    uint64_t abbreviations = cursor_number(&cursor, format->offset_size);
    if (version < 5)
        format->address_size = cursor_u8(&cursor);
    if (unit->type != DW_UT_compile && unit->type != DW_UT_partial)
        unit->id = cursor_u64(&cursor);
    if (unit->type == DW_UT_type || unit->type == DW_UT_split_type)
        unit->type_die = cursor_number(&cursor, format->offset_size);
    unit->first_die = (uint64_t)(cursor.at - head.at);
    bool valid = is_whole && !cursor.failed && version >= 2 && version <= 5 &&
                 format->address_size >= 1 && format->address_size <= 8 &&
                 cursor_left(&unit->bytes) <= UINT32_MAX;
    unit->abbreviation_bytes = debug_file_cursor(unit->file, DEBUG_ABBREV, abbreviations);
    return valid && !unit->abbreviation_bytes.failed;
}

static bool read_bases(struct unit *unit, struct die *root)
{
    if (!die_read(unit, unit->first_die, root))
        return false;
    unit->address_base = die_number(root, SLOT_ADDRESS_BASE);
    unit->string_base = die_number(root, SLOT_STRING_BASE);
    unit->ranges_base = die_number(root, SLOT_RANGES_BASE);
    unit->locations_base = die_number(root, SLOT_LOCATIONS_BASE);
    if (unit->skeleton != unit && unit->format.version >= 5) {
        /* A split unit's tables follow the first header in each of its sections. */
        unit->string_base = 2 * (uint64_t)unit->format.offset_size;
        unit->ranges_base = unit->locations_base = unit->string_base + 4;
    }
    if (die_has(root, SLOT_DWO_ID))
        unit->id = die_number(root, SLOT_DWO_ID);
    unit->language = (unsigned)die_number(root, SLOT_LANGUAGE);
    unit->has_line_table = die_has(root, SLOT_LINE_TABLE);
    unit->line_table_offset = die_number(root, SLOT_LINE_TABLE);
    uint64_t low_pc;
    bool has_low_pc = unit_address(unit, die_value(root, SLOT_LOW_PC), &low_pc);
    unit->base_address = has_low_pc ? low_pc : unit->skeleton->base_address;
    return true;
}

static bool read_root(struct unit *unit, struct die *root)
{
    if (!read_bases(unit, root))
        return false;
    unit->directory = die_string(root, SLOT_DIRECTORY);
    unit->dwo_name = die_string(root, SLOT_DWO_NAME);
    return true;
}

/* Empty if the bytes could not be inflated. */
static struct cursor unit_bytes(struct debug_file *file, struct interval extent)
{
    bool ready = section_wait(&file->sections[DEBUG_INFO], (size_t)extent.end);
    struct cursor cursor = debug_file_cursor(file, DEBUG_INFO, extent.start);
    return cursor_split(&cursor, ready ? extent.end - extent.start : 0);
}

static void start_unit(struct unit *unit, struct debug_file *file, struct interval extent)
{
    *unit = (struct unit){.file = file,
                          .skeleton = unit,
                          .abbreviations = &unit->own_abbreviations,
                          .bytes = unit_bytes(file, extent),
                          .outline = unit->outline,
                          .parents = unit->parents,
                          .line_header = unit->line_header,
                          .own_abbreviations = unit->own_abbreviations};
}

static bool open_root_in(struct unit *unit, struct cursor head, struct die *root)
{
    if (!read_header(unit, head, false))
        return false;
    unit->bytes = head;
    struct cursor die = unit_cursor(unit, unit->first_die);
    abbreviations_parse_root(&unit->own_abbreviations, unit->abbreviation_bytes, unit->format,
                             cursor_uleb(&die));
    return read_bases(unit, root);
}

bool unit_open_root(struct unit *unit, struct debug_file *file, struct interval extent,
                    struct die *root)
{
    start_unit(unit, file, extent);
    struct cursor whole = unit->bytes;
    if (cursor_left(&whole) >= PEEKED_UNIT_SIZE) {
        struct bytes head =
            section_peek(&file->sections[DEBUG_INFO], extent.start, unit->head, sizeof unit->head);
        if (open_root_in(unit, debug_file_cursor_over(file, head), root))
            return true;
        unit->bytes = whole;
    }
    return open_root_in(unit, whole, root);
}

void unit_open_rest(struct unit *unit)
{
    abbreviations_parse(&unit->own_abbreviations, unit->abbreviation_bytes, unit->format);
}

bool unit_open(struct unit *unit, struct unit_cache *cache, struct debug_file *file,
               struct interval extent, struct unit *skeleton, struct die *root)
{
    start_unit(unit, file, extent);
    if (!read_header(unit, unit->bytes, false))
        return false;
    unit->cache = cache;
    unit->skeleton = skeleton ? skeleton : unit;
    unit_open_rest(unit);
    return read_root(unit, root);
}

void unit_deinit(struct unit *unit)
{
    free(unit->outline.items);
    free(unit->parents.items);
    free(unit->line_header.directories.items);
    free(unit->line_header.files.items);
    abbreviations_deinit(&unit->own_abbreviations);
}

void unit_cache_deinit(struct unit_cache *cache)
{
    size_t position = 0;
    for (struct unit *unit; (unit = table_next(&cache->units, &position)); free(unit))
        unit_deinit(unit);
    position = 0;
    for (void *table; (table = table_next(&cache->abbreviations, &position)); free(table))
        abbreviations_deinit(table);
    table_deinit(&cache->units);
    table_deinit(&cache->abbreviations);
    table_deinit(&cache->type_units);
}

/* The unit in `bytes`, which a reference from `from` leads to. NULL if it is damaged. */
static struct unit *cached_unit(const struct unit *from, struct debug_file *file,
                                struct cursor bytes, bool in_types_section)
{
    struct unit_cache *cache = from->cache;
    struct unit *unit = table_get(&cache->units, &bytes.at, sizeof bytes.at);
    if (!unit) {
        unit = memory_check(malloc(sizeof *unit));
        *unit = (struct unit){.file = file, .cache = cache, .bytes = bytes};
        unit->skeleton = from->skeleton == from ? unit : from->skeleton;
        struct die root;
        if (read_header(unit, bytes, in_types_section))
            unit->abbreviations =
                shared_abbreviations(cache, unit->abbreviation_bytes, unit->format);
        if (unit->abbreviations && !read_root(unit, &root))
            unit->abbreviations = NULL;
        if (table_put(&cache->units, &unit->bytes.at, sizeof unit->bytes.at, unit) < 0)
            memory_exhausted();
    }
    return unit->abbreviations ? unit : NULL;
}

static bool holds(const struct unit *unit, const struct debug_file *file, uint64_t file_offset,
                  uint64_t *offset)
{
    if (!unit || unit->file != file)
        return false;
    *offset =
        (uintptr_t)file->sections[DEBUG_INFO].bytes.data + file_offset - (uintptr_t)unit->bytes.at;
    return *offset < cursor_left(&unit->bytes);
}

static struct unit *locate_in_file(struct unit *from, struct debug_file *file, uint64_t file_offset,
                                   uint64_t *offset)
{
    if (!file || file_offset >= file->sections[DEBUG_INFO].bytes.size)
        return NULL;
    if (holds(from, file, file_offset, offset))
        return from;
    struct unit_cache *cache = from->cache;
    if (holds(cache->latest, file, file_offset, offset))
        return cache->latest;
    struct interval extent;
    if (file->units_are_independent || !debug_file_find_unit(file, file_offset, &extent))
        return NULL;
    *offset = file_offset - extent.start;
    return cache->latest = cached_unit(from, file, unit_bytes(file, extent), false);
}

static void list_type_units(const struct unit *from, enum debug_section section)
{
    struct cursor rest = debug_file_cursor(from->file, section, 0);
    if (!section_wait(&from->file->sections[section], SIZE_MAX))
        return;
    while (cursor_left(&rest)) {
        struct unit header = {.file = from->file, .bytes = rest};
        cursor_bytes(&rest, cursor_initial_length(&rest, &header.format));
        header.bytes.end = rest.at;
        if (rest.failed || !read_header(&header, header.bytes, section == DEBUG_TYPES) ||
            !header.type_die)
            continue;
        struct unit *unit = cached_unit(from, from->file, header.bytes, section == DEBUG_TYPES);
        if (unit && table_put(&from->cache->type_units, &unit->id, sizeof unit->id, unit) < 0)
            memory_exhausted();
    }
}

/* Only the sizes of locals are worth reading type units for. */
static struct unit *locate_type(const struct unit *from, uint64_t signature, uint64_t *offset)
{
    struct unit_cache *cache = from->cache;
    if (!cache->with_locals || from->file != from->skeleton->file || from->file->is_shared)
        return NULL;
    if (!cache->types_listed) {
        cache->types_listed = true;
        list_type_units(from, DEBUG_INFO);
        list_type_units(from, DEBUG_TYPES);
    }
    struct unit *unit = table_get(&cache->type_units, &signature, sizeof signature);
    *offset = unit ? unit->type_die : 0;
    return unit;
}

bool die_locate(const struct die *die, enum slot slot, struct unit **unit, uint64_t *offset)
{
    struct value value = die_value(die, slot);
    struct unit *from = die->unit;
    switch (value.kind) {
    case VALUE_UNIT_REFERENCE:
        *offset = value.number;
        *unit = value.number < cursor_left(&from->bytes) ? from : NULL;
        break;
    case VALUE_FILE_REFERENCE:
        *unit = locate_in_file(from, from->file, value.number, offset);
        break;
    case VALUE_ALTERNATE_REFERENCE:
        *unit = locate_in_file(from, from->file->alternate, value.number, offset);
        break;
    case VALUE_SIGNATURE:
        *unit = locate_type(from, value.number, offset);
        break;
    default:
        *unit = NULL;
    }
    return *unit;
}

bool die_follow(const struct die *die, enum slot slot, struct die *target)
{
    struct unit *unit;
    uint64_t offset;
    return die_locate(die, slot, &unit, &offset) && die_read(unit, offset, target);
}

bool die_read(struct unit *unit, uint64_t offset, struct die *die)
{
    struct cursor cursor = unit_cursor(unit, offset);
    const struct abbreviations *table = unit->abbreviations;
    const struct abbreviation *abbreviation = abbreviations_find(table, cursor_uleb(&cursor));
    if (!abbreviation)
        return false;
    uint32_t slots = 0;
    for (uint32_t i = 0; i < abbreviation->read.step_count; i++) {
        const struct step *step = &table->read_steps.items[abbreviation->read.first_step + i];
        cursor_bytes(&cursor, step->gap);
        die->values[step->slot] = form_read(&cursor, step->form, unit->format);
        if (step->form.storage == STORAGE_IMPLICIT)
            die->values[step->slot].number = step->implicit_value;
        slots |= UINT32_C(1) << step->slot;
    }
    cursor_bytes(&cursor, abbreviation->read.tail);
    die->unit = unit;
    die->offset = offset;
    die->end = (uint64_t)(cursor.at - unit->bytes.at);
    die->abbreviation = abbreviation;
    die->slots = slots;
    return !cursor.failed;
}

const char *unit_string(const struct unit *unit, struct value value)
{
    const struct debug_file *file = unit->file;
    switch (value.kind) {
    case VALUE_STRING:
        return (const char *)value.data;
    case VALUE_STRING_OFFSET:
        return debug_file_string(file, DEBUG_STR, value.number);
    case VALUE_LINE_STRING:
        return debug_file_string(file, DEBUG_LINE_STR, value.number);
    case VALUE_ALTERNATE_STRING:
        return file->alternate ? debug_file_string(file->alternate, DEBUG_STR, value.number) : NULL;
    case VALUE_STRING_INDEX:
        return unit_table_item(file, DEBUG_STR_OFFSETS, unit->string_base, value.number,
                               unit->format.offset_size, &value.number)
                   ? debug_file_string(file, DEBUG_STR, value.number)
                   : NULL;
    default:
        return NULL;
    }
}
