#include "daemon/indexer/dwarf/abbreviations.h"

#include "lib/base/cleanup.h"

enum {
    ATTRIBUTES_MAX = 256, /* compilers stay under 30 */
    /* Not in the dwarf.h of libdw. */
    AT_GNU_DISCRIMINATOR = 0x2136,
    AT_ZIG_PARENT = 0x2ccd,
    AT_LLVM_TAG_OFFSET = 0x3e03, /* for HWASan */
};

struct attribute {
    uint64_t name, form, implicit_value;
};

static const uint8_t standard_slots[] = {
    [DW_AT_name] = SLOT_NAME,
    [DW_AT_linkage_name] = SLOT_LINKAGE_NAME,
    [DW_AT_abstract_origin] = SLOT_ORIGIN,
    [DW_AT_specification] = SLOT_ORIGIN,
    [DW_AT_low_pc] = SLOT_LOW_PC,
    [DW_AT_high_pc] = SLOT_HIGH_PC,
    [DW_AT_ranges] = SLOT_RANGES,
    [DW_AT_call_file] = SLOT_CALL_FILE,
    [DW_AT_call_line] = SLOT_CALL_LINE,
    [DW_AT_call_column] = SLOT_CALL_COLUMN,
    [DW_AT_decl_file] = SLOT_DECL_FILE,
    [DW_AT_decl_line] = SLOT_DECL_LINE,
    [DW_AT_location] = SLOT_LOCATION,
    [DW_AT_frame_base] = SLOT_FRAME_BASE,
    [DW_AT_type] = SLOT_TYPE,
    [DW_AT_signature] = SLOT_SIGNATURE,
    [DW_AT_byte_size] = SLOT_BYTE_SIZE,
    [DW_AT_lower_bound] = SLOT_LOWER_BOUND,
    [DW_AT_upper_bound] = SLOT_UPPER_BOUND,
    [DW_AT_count] = SLOT_ELEMENT_COUNT,
    [DW_AT_language] = SLOT_LANGUAGE,
    [DW_AT_stmt_list] = SLOT_LINE_TABLE,
    [DW_AT_comp_dir] = SLOT_DIRECTORY,
    [DW_AT_dwo_name] = SLOT_DWO_NAME,
    [DW_AT_addr_base] = SLOT_ADDRESS_BASE,
    [DW_AT_str_offsets_base] = SLOT_STRING_BASE,
    [DW_AT_rnglists_base] = SLOT_RANGES_BASE,
    [DW_AT_loclists_base] = SLOT_LOCATIONS_BASE,
};

static uint8_t slot_of(uint64_t name)
{
    if (name < COUNT_OF(standard_slots))
        return standard_slots[name];
    switch (name) {
    case DW_AT_MIPS_linkage_name:
        return SLOT_LINKAGE_NAME;
    case AT_GNU_DISCRIMINATOR:
        return SLOT_DISCRIMINATOR;
    case DW_AT_GNU_dwo_name:
        return SLOT_DWO_NAME;
    case DW_AT_GNU_dwo_id:
        return SLOT_DWO_ID;
    case DW_AT_GNU_addr_base:
        return SLOT_ADDRESS_BASE;
    case DW_AT_GNU_ranges_base:
        return SLOT_RANGES_BASE;
    case AT_ZIG_PARENT:
        return SLOT_DECL_FILE;
    case AT_LLVM_TAG_OFFSET:
        return SLOT_TAG_OFFSET;
    default:
        return SLOT_IGNORED;
    }
}

/* A function that gcc folded into another is still defined, but has no code. */
static enum role role_of(const struct abbreviation *entry, bool is_defined, bool has_expression)
{
    switch (entry->tag) {
    case DW_TAG_subprogram:
        return is_defined ? ROLE_FUNCTION : ROLE_CONTAINER;
    case DW_TAG_inlined_subroutine:
        return ROLE_INLINED_CALL;
    case DW_TAG_variable:
        return has_expression ? ROLE_STORED_VARIABLE : ROLE_VARIABLE;
    case DW_TAG_formal_parameter:
        return ROLE_VARIABLE;
    case DW_TAG_namespace:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return ROLE_CONTAINER;
    default:
        return ROLE_NONE;
    }
}

static enum jump jump_of(unsigned tag)
{
    switch (tag) {
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return JUMP_IN_C;
    case DW_TAG_array_type:
    case DW_TAG_subroutine_type:
    case DW_TAG_call_site:
    case DW_TAG_GNU_call_site:
        return JUMP_ALWAYS;
    default:
        return JUMP_NEVER;
    }
}

static inline bool next_attribute(struct cursor *cursor, struct attribute *attribute)
{
    attribute->name = cursor_uleb(cursor);
    attribute->form = cursor_uleb(cursor);
    attribute->implicit_value = attribute->form == DW_FORM_implicit_const ? cursor_sleb(cursor) : 1;
    return attribute->name || attribute->form;
}

/* Adds a value to the plan: as a step, or as bytes to pass over. The step is written either way
 * and kept by counting, as that branch would be hard to predict. */
static inline struct step *plan_add(struct plan *plan, struct step *steps, struct form form,
                                    bool is_step)
{
    struct step *step = &steps[plan->step_count];
    step->form = form;
    step->gap = (uint16_t)plan->tail;
    plan->step_count += is_step;
    plan->tail = (plan->tail + form.size) & (is_step - 1U);
    return step;
}

static void parse_entry(struct abbreviations *table, struct cursor *cursor, struct format format,
                        struct abbreviation *entry)
{
    entry->tag = (uint16_t)cursor_uleb(cursor);
    entry->has_children = cursor_u8(cursor);
    VECTOR_RESERVE(table->skip_steps, ATTRIBUTES_MAX);
    VECTOR_RESERVE(table->read_steps, ATTRIBUTES_MAX);
    struct plan skip = {.first_step = (uint32_t)table->skip_steps.count};
    struct plan read = {.first_step = (uint32_t)table->read_steps.count};
    struct step *skip_steps = table->skip_steps.items + skip.first_step;
    struct step *read_steps = table->read_steps.items + read.first_step;
    bool has_code = false, is_abstract = false, has_expression = false, ends_in_sibling = false;
    struct attribute attribute;
    for (size_t count = 0; next_attribute(cursor, &attribute); count++) {
        if (count == ATTRIBUTES_MAX) {
            cursor_fail(cursor);
            return;
        }
        struct form form = attribute.form < STANDARD_FORM_COUNT
                               ? table->forms[attribute.form]
                               : form_describe(attribute.form, format);
        uint8_t slot = slot_of(attribute.name);
        has_code |= slot == SLOT_LOW_PC || slot == SLOT_RANGES;
        is_abstract |= attribute.name == DW_AT_declaration || attribute.name == DW_AT_inline;
        has_expression |= slot == SLOT_LOCATION && form.kind == VALUE_BLOCK;
        ends_in_sibling = attribute.name == DW_AT_sibling && attribute.form == DW_FORM_ref4;
        bool size_varies = form.storage > STORAGE_IMPLICIT;
        plan_add(&skip, skip_steps, form, size_varies);
        struct step *step = plan_add(&read, read_steps, form, size_varies || slot != SLOT_IGNORED);
        step->slot = slot;
        step->implicit_value = attribute.implicit_value;
    }
    table->skip_steps.count += skip.step_count;
    table->read_steps.count += read.step_count;
    table->has_code |= has_code && entry->tag == DW_TAG_subprogram;
    entry->skip = skip;
    entry->read = read;
    entry->role = (uint8_t)role_of(entry, has_code || !is_abstract, has_expression);
    entry->jump = (uint8_t)(ends_in_sibling ? jump_of(entry->tag) : JUMP_NEVER);
}

static int compare_codes(const void *left, const void *right)
{
    const struct abbreviation *a = left, *b = right;
    return (a->code > b->code) - (a->code < b->code);
}

struct abbreviations_key abbreviations_key_of(struct cursor table, struct format format)
{
    uint64_t number = (uint64_t)format.version << 16 | (uint64_t)format.address_size << 8;
    return (struct abbreviations_key){table.at, number | format.offset_size};
}

static void start_table(struct abbreviations *table, struct abbreviations_key key,
                        struct format format)
{
    for (size_t code = 0; code < STANDARD_FORM_COUNT && key.format != table->key.format; code++)
        table->forms[code] = form_describe(code, format);
    table->key = key;
    table->sorted.count = table->skip_steps.count = table->read_steps.count = 0;
    table->has_code = false;
}

static bool is_root_entry(struct cursor entry, uint64_t code)
{
    if (cursor_uleb(&entry) != code)
        return false;
    uint64_t tag = cursor_uleb(&entry);
    return tag == DW_TAG_compile_unit || tag == DW_TAG_partial_unit || tag == DW_TAG_type_unit ||
           tag == DW_TAG_skeleton_unit;
}

/* gcc puts a root's entry late in the table, as it orders them by use. Those before it need not be
 * read: each ends in two zeros, and nothing else in a table has two zeros before another byte. */
static struct cursor find_root_entry(struct cursor table, uint64_t code)
{
    const uint8_t *start = table.at;
    uint8_t stored[VARINT_SIZE_MAX];
    varint_put(stored, code);
    while (cursor_left(&table)) {
        const uint8_t *at = table.at;
        bool starts_entry = at == start || (at - start >= 2 && !at[-1] && !at[-2]);
        if (starts_entry && is_root_entry(table, code))
            break;
        table.at = memchr(at + 1, stored[0], cursor_left(&table) - 1) ?: table.end;
    }
    return table;
}

void abbreviations_parse_root(struct abbreviations *table, struct cursor cursor,
                              struct format format, uint64_t code)
{
    start_table(table, abbreviations_key_of((struct cursor){0}, format), format);
    cursor = find_root_entry(cursor, code);
    struct abbreviation entry = {.code = (uint32_t)cursor_uleb(&cursor)};
    parse_entry(table, &cursor, format, &entry);
    if (entry.code && !cursor.failed)
        *VECTOR_ADD(table->sorted) = entry;
}

static struct stride stride_of(const struct abbreviations *table, const struct abbreviation *entry)
{
    struct stride stride = {.depth_change = (int8_t)entry->has_children, .role = entry->role};
    if (entry->jump != JUMP_NEVER || entry->skip.step_count > 1)
        return stride;
    if (!entry->skip.step_count) {
        stride.size = (uint16_t)(1 + entry->skip.tail);
        return stride;
    }
    const struct step *step = &table->skip_steps.items[entry->skip.first_step];
    bool is_block = step->form.storage == STORAGE_BLOCK && step->form.size <= 1;
    if ((is_block || step->form.storage == STORAGE_ULEB) && step->gap < UINT8_MAX) {
        stride.number_offset = (uint8_t)(1 + step->gap);
        stride.least_size = (uint16_t)(stride.number_offset + 1U + entry->skip.tail);
        stride.length_mask = is_block ? UINT8_MAX : 0;
    }
    return stride;
}

static void list_strides(struct abbreviations *table)
{
    memset(table->strides, 0, sizeof table->strides);
    table->strides[0] = (struct stride){.size = 1, .depth_change = -1};
    for (size_t i = 0; i < table->sorted.count && table->sorted.items[i].code < 0x80; i++)
        table->strides[table->sorted.items[i].code] = stride_of(table, &table->sorted.items[i]);
}

void abbreviations_parse(struct abbreviations *table, struct cursor cursor, struct format format)
{
    struct abbreviations_key key = abbreviations_key_of(cursor, format);
    if (key.start == table->key.start && key.format == table->key.format)
        return;
    start_table(table, key, format);
    bool sorted = true;
    for (uint64_t code, previous = 0; (code = cursor_uleb(&cursor)); previous = code) {
        VECTOR_RESERVE(table->sorted, 1);
        struct abbreviation *entry = &table->sorted.items[table->sorted.count];
        entry->code = (uint32_t)code;
        parse_entry(table, &cursor, format, entry);
        if (cursor.failed || code > UINT32_MAX)
            break;
        sorted &= code > previous;
        table->sorted.count++;
    }
    if (!sorted)
        qsort(table->sorted.items, table->sorted.count, sizeof *table->sorted.items, compare_codes);
    list_strides(table);
}

void abbreviations_deinit(struct abbreviations *table)
{
    free(table->sorted.items);
    free(table->skip_steps.items);
    free(table->read_steps.items);
}

const struct abbreviation *abbreviations_search(const struct abbreviations *table, uint64_t code)
{
    struct abbreviation wanted = {.code = (uint32_t)code};
    if (!table->sorted.count || code > UINT32_MAX)
        return NULL;
    return bsearch(&wanted, table->sorted.items, table->sorted.count, sizeof wanted, compare_codes);
}

bool abbreviations_allow_cross_references(struct cursor section)
{
    while (cursor_left(&section)) {
        if (!cursor_uleb(&section))
            continue;
        cursor_uleb(&section);
        cursor_u8(&section);
        for (struct attribute attribute; next_attribute(&section, &attribute);)
            if (attribute.form == DW_FORM_ref_addr || attribute.form == DW_FORM_indirect)
                return true;
    }
    return section.failed;
}
