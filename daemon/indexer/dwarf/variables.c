/* Variables: those with an address, and the locals of each function. */
#include "daemon/indexer/dwarf/variables.h"

#include "daemon/indexer/dwarf/decoder.h"
#include "daemon/indexer/dwarf/lists.h"
#include "lib/index/format.h"

enum {
    TYPE_CHAIN_MAX = 64,
    DIMENSIONS_MAX = 64,
};

/* A variable, with what it inherits from its abstract origin or its declaration. */
struct declaration {
    const char *name;
    uint32_t file, line;
    bool has_size;
    uint64_t size;
};

static bool counts_from_one(unsigned language)
{
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

/* Multiplies `count` by each of an array's dimensions. False if one is not a constant. */
static bool count_elements(const struct die *array, uint64_t *count)
{
    struct die range;
    uint64_t offset = array->end;
    for (int i = 0; array->abbreviation->has_children && die_read(array->unit, offset, &range);
         i++, offset = range.end) {
        if (i == DIMENSIONS_MAX)
            return false;
        uint64_t lower = die_has(&range, SLOT_LOWER_BOUND) ? die_number(&range, SLOT_LOWER_BOUND)
                                                           : counts_from_one(array->unit->language);
        if (die_value(&range, SLOT_ELEMENT_COUNT).kind == VALUE_CONSTANT)
            *count *= die_number(&range, SLOT_ELEMENT_COUNT);
        else if (die_value(&range, SLOT_UPPER_BOUND).kind == VALUE_CONSTANT)
            *count *= die_number(&range, SLOT_UPPER_BOUND) - lower + 1;
        else
            return false;
    }
    return true;
}

static bool find_size(const struct die *variable, uint64_t *size)
{
    struct die type;
    uint64_t count = 1;
    bool found = die_follow(variable, SLOT_TYPE, &type);
    for (int hops = 0; found && hops < TYPE_CHAIN_MAX; hops++) {
        unsigned tag = type.abbreviation->tag;
        uint64_t pointer_size = type.unit->format.address_size;
        if (die_value(&type, SLOT_BYTE_SIZE).kind == VALUE_CONSTANT) {
            *size = count * die_number(&type, SLOT_BYTE_SIZE);
            return true;
        }
        if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
            tag == DW_TAG_rvalue_reference_type || tag == DW_TAG_ptr_to_member_type) {
            bool is_method = tag == DW_TAG_ptr_to_member_type &&
                             die_follow(&type, SLOT_TYPE, &type) &&
                             type.abbreviation->tag == DW_TAG_subroutine_type;
            *size = count * pointer_size * (is_method ? 2 : 1);
            return true;
        }
        if (tag == DW_TAG_array_type && !count_elements(&type, &count))
            return false;
        found =
            die_follow(&type, die_has(&type, SLOT_SIGNATURE) ? SLOT_SIGNATURE : SLOT_TYPE, &type);
    }
    return false;
}

static struct declaration describe(struct decoder *decoder, const struct die *die, bool mangled)
{
    struct declaration found = {0};
    const char *linkage_name = NULL;
    bool has_type = false;
    struct die origin;
    for (int hops = 0; hops < ORIGIN_CHAIN_MAX; hops++, die = &origin) {
        if (!found.name)
            found.name = die_string(die, SLOT_NAME);
        if (!linkage_name && mangled)
            linkage_name = die_string(die, SLOT_LINKAGE_NAME);
        if (!found.file && die_has(die, SLOT_DECL_FILE))
            found.file = intern_declared_file(&decoder->interner, die);
        if (!found.line)
            found.line = (uint32_t)die_number(die, SLOT_DECL_LINE);
        if (!has_type && (has_type = die_has(die, SLOT_TYPE)))
            found.has_size = find_size(die, &found.size);
        if (!die_follow(die, SLOT_ORIGIN, &origin))
            break;
    }
    found.name = intern_text(&decoder->interner, linkage_name ? linkage_name : found.name);
    return found;
}

bool variable_find_address(const struct die *die, uint64_t offset_max, uint64_t *address)
{
    struct location_list list = lists_open_locations(die);
    struct cursor expression;
    if (!lists_next_location(&list, &expression))
        return false;
    unsigned operation = cursor_u8(&expression);
    struct value value = {0};
    if (operation == DW_OP_addr)
        value = (struct value){VALUE_ADDRESS,
                               cursor_number(&expression, die->unit->format.address_size), NULL};
    else if (operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index)
        value = (struct value){VALUE_ADDRESS_INDEX, cursor_uleb(&expression), NULL};
    if (!unit_address(die->unit, value, address))
        return false;
    if (cursor_left(&expression) && *expression.at == DW_OP_plus_uconst) {
        cursor_u8(&expression);
        uint64_t offset = cursor_uleb(&expression);
        if (offset > offset_max)
            return false;
        *address += offset;
    }
    return !expression.failed && !cursor_left(&expression);
}

void decoder_add_variables(struct decoder *decoder, struct unit *unit)
{
    for (size_t i = 0; i < unit->outline.count && !decoder->input->without_variables; i++) {
        const struct outline_entry *entry = &unit->outline.items[i];
        struct die die;
        uint64_t address;
        if (entry->role != ROLE_STORED_VARIABLE || !die_read(unit, entry->offset, &die) ||
            !variable_find_address(&die, decoder->input->variable_offset_max, &address))
            continue;
        if (!address || !intervals_find(&decoder->input->data, address)) {
            decoder->tables.has_false_variables |= decoder->input->is_from_gold;
            continue;
        }
        struct declaration found = describe(decoder, &die, true);
        *VECTOR_ADD(decoder->tables.variables) =
            (struct unit_variable){address, found.size, found.name, found.file, found.line};
    }
}

/* The operation that adds an offset to the function's frame base register, or DW_OP_fbreg. */
static unsigned frame_register_operation(const struct die *function)
{
    struct value base = die_value(function, SLOT_FRAME_BASE);
    if (base.kind == VALUE_BLOCK && base.number && base.data[0] >= DW_OP_reg0 &&
        base.data[0] <= DW_OP_reg31)
        return DW_OP_breg0 + (unsigned)(base.data[0] - DW_OP_reg0);
    return DW_OP_fbreg;
}

static bool find_frame_offset(const struct die *die, unsigned register_operation, uint64_t *offset)
{
    struct location_list list = lists_open_locations(die);
    for (struct cursor expression; lists_next_location(&list, &expression);) {
        unsigned operation = cursor_u8(&expression);
        if (operation != DW_OP_fbreg && operation != register_operation)
            continue;
        uint64_t found = cursor_sleb(&expression);
        size_t left = cursor_left(&expression);
        /* A Fortran array lies behind a pointer in the frame. */
        if (!expression.failed && (!left || (left == 1 && *expression.at == DW_OP_deref))) {
            *offset = found;
            return true;
        }
    }
    return false;
}

static void add_local(struct decoder *decoder, const struct die *die, const char *function,
                      unsigned register_operation)
{
    struct declaration found = describe(decoder, die, false);
    struct unit_local local = {.function = function,
                               .name = found.name,
                               .file = found.file,
                               .line = found.line,
                               .size = found.size,
                               .tag_offset = die_number(die, SLOT_TAG_OFFSET)};
    if (find_frame_offset(die, register_operation, &local.frame_offset))
        local.flags |= LOCAL_HAS_FRAME_OFFSET;
    if (found.has_size)
        local.flags |= LOCAL_HAS_SIZE;
    if (die_has(die, SLOT_TAG_OFFSET))
        local.flags |= LOCAL_HAS_TAG_OFFSET;
    *VECTOR_ADD(decoder->tables.locals) = local;
}

static void add_locals_in(struct decoder *decoder, const struct die *around, uint32_t number,
                          unsigned register_operation, unsigned depth)
{
    const struct outline_entry *outline = around->unit->outline.items;
    const char *function = intern_text(&decoder->interner, names_plain(around));
    for (uint32_t i = number + 1; outline_is_still_in(around->unit, i, number);
         i = outline_pass(around->unit, i)) {
        struct die die;
        if (outline[i].role < ROLE_INLINED_CALL || !die_read(around->unit, outline[i].offset, &die))
            continue;
        if (outline[i].role != ROLE_INLINED_CALL)
            add_local(decoder, &die, function, register_operation);
        else if (depth < INDEX_INLINE_DEPTH_MAX)
            add_locals_in(decoder, &die, i, register_operation, depth + 1);
    }
}

void decoder_add_locals(struct decoder *decoder, const struct die *function, uint32_t number)
{
    add_locals_in(decoder, function, number, frame_register_operation(function), 1);
}
