#include "client/shim/frame_rules.h"

#include <dlfcn.h>
#include <dwarf.h>

enum {
    REMEMBERED_MAX = 4, /* compilers nest one deep */
    FORMAT_BITS = 0x0f,
    RELATION_BITS = 0x70,
    PACKED_OPERAND_BITS = 0x3f,
};

/* Runs the instructions of a CIE, and then those of an FDE, up to `pc`. */
struct machine {
    uintptr_t location, pc;
    uintptr_t code_unit, data_unit;
    uint8_t address_encoding;
    bool has_augmentation;
    size_t depth;
    struct frame_rules *rules;
    struct frame_rules *initial;
    struct frame_rules *remembered;
};

static uint64_t read_variable(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 64);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

uintptr_t frame_rules_read(struct cursor *cursor, uint8_t encoding)
{
    uint64_t base = (encoding & RELATION_BITS) == DW_EH_PE_pcrel ? (uintptr_t)cursor->at : 0;
    bool is_signed = encoding & DW_EH_PE_signed;
    switch (encoding & FORMAT_BITS & ~DW_EH_PE_signed) {
    case DW_EH_PE_uleb128:
        return (uintptr_t)(base + read_variable(cursor, is_signed));
    case DW_EH_PE_udata2:
        base += is_signed ? (uint64_t)(int16_t)cursor_u16(cursor) : cursor_u16(cursor);
        return (uintptr_t)base;
    case DW_EH_PE_udata4:
        base += is_signed ? (uint64_t)(int32_t)cursor_u32(cursor) : cursor_u32(cursor);
        return (uintptr_t)base;
    default:
        return (uintptr_t)(base + cursor_u64(cursor));
    }
}

static uintptr_t read_unsigned(struct cursor *cursor)
{
    return frame_rules_read(cursor, DW_EH_PE_uleb128);
}

static uintptr_t read_signed(struct cursor *cursor)
{
    return frame_rules_read(cursor, DW_EH_PE_sleb128);
}

/* The last FDE that starts at or before `pc`, from the sorted table in .eh_frame_hdr. */
static const uint8_t *search_table(const uint8_t *header, uintptr_t pc)
{
    if (header[0] != 1 || header[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;
    struct cursor cursor = cursor_over((struct bytes){header + 4, 16});
    frame_rules_read(&cursor, header[1]);
    size_t low = 0, high = frame_rules_read(&cursor, header[2]);
    const struct {
        int32_t start, entry;
    } *table = (const void *)cursor.at;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)(header + table[middle].start) <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? header + table[low - 1].entry : NULL;
}

static struct cursor open_entry(const uint8_t *entry)
{
    struct cursor length = cursor_over((struct bytes){entry, 4});
    uint32_t size = cursor_u32(&length);
    return cursor_over((struct bytes){entry + 4, size == UINT32_MAX ? 0 : size});
}

/* Leaves `entry` at the CIE's instructions. */
static void read_common_entry(struct cursor *entry, struct machine *machine)
{
    cursor_bytes(entry, 5); /* id and version */
    const char *letter = (const char *)entry->at;
    while (cursor_u8(entry))
        continue;
    machine->code_unit = read_unsigned(entry);
    machine->data_unit = read_signed(entry);
    machine->rules->return_register = cursor_u8(entry);
    if (entry->failed || !*letter)
        return;
    machine->has_augmentation = true;
    if (*letter != 'z')
        cursor_fail(entry);
    struct cursor data = cursor_over(cursor_bytes(entry, read_unsigned(entry)));
    while (*++letter) {
        if (*letter == 'R')
            machine->address_encoding = cursor_u8(&data);
        else if (*letter == 'L')
            cursor_u8(&data);
        else if (*letter == 'P')
            frame_rules_read(&data, cursor_u8(&data));
        else if (*letter == 'S')
            machine->rules->is_signal_frame = true;
    }
}

static struct rule read_expression(struct cursor *code, bool in_memory)
{
    struct bytes expression = cursor_bytes(code, read_unsigned(code));
    return (struct rule){RULE_EXPRESSION, in_memory, (uint32_t)expression.size,
                         (uintptr_t)expression.data};
}

/* An instruction that sets the rule of register `number`. Vector registers are passed over. */
static void set_rule(struct machine *machine, uint8_t operation, uintptr_t number,
                     struct cursor *code)
{
    struct rule rule = {0};
    switch (operation) {
    case DW_CFA_offset_extended:
    case DW_CFA_val_offset:
        rule = (struct rule){RULE_OFFSET, operation == DW_CFA_offset_extended, 0,
                             read_unsigned(code) * machine->data_unit};
        break;
    case DW_CFA_offset_extended_sf:
    case DW_CFA_val_offset_sf:
        rule = (struct rule){RULE_OFFSET, operation == DW_CFA_offset_extended_sf, 0,
                             read_signed(code) * machine->data_unit};
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        rule = read_expression(code, operation == DW_CFA_expression);
        break;
    case DW_CFA_register:
        rule = (struct rule){RULE_REGISTER, false, 0, read_unsigned(code)};
        break;
    case DW_CFA_restore_extended:
        if (number < REGISTER_COUNT)
            rule = machine->initial->registers[number];
        break;
    case DW_CFA_undefined:
        rule.kind = RULE_UNDEFINED;
        break;
    case DW_CFA_same_value:
        break;
    default:
        cursor_fail(code);
    }
    if (number < REGISTER_COUNT)
        machine->rules->registers[number] = rule;
}

/* False if `operation` is not one that defines the frame's address. */
static bool set_frame(struct machine *machine, uint8_t operation, struct cursor *code)
{
    struct frame_rules *rules = machine->rules;
    bool sets_register = operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_sf ||
                         operation == DW_CFA_def_cfa_register;
    if (sets_register)
        rules->frame = (struct rule){RULE_REGISTER, false, 0, read_unsigned(code)};
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
        rules->frame_offset = read_unsigned(code);
    else if (operation == DW_CFA_def_cfa_sf || operation == DW_CFA_def_cfa_offset_sf)
        rules->frame_offset = read_signed(code) * machine->data_unit;
    else if (operation == DW_CFA_def_cfa_expression)
        rules->frame = read_expression(code, false);
    else
        return sets_register;
    return true;
}

static void execute(struct machine *machine, uint8_t operation, struct cursor *code)
{
    switch (operation) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* return addresses are always stripped */
        break;
    case DW_CFA_GNU_args_size:
        read_unsigned(code);
        break;
    case DW_CFA_set_loc:
        machine->location = frame_rules_read(code, machine->address_encoding);
        break;
    case DW_CFA_advance_loc1:
        machine->location += cursor_u8(code) * machine->code_unit;
        break;
    case DW_CFA_advance_loc2:
        machine->location += cursor_u16(code) * machine->code_unit;
        break;
    case DW_CFA_advance_loc4:
        machine->location += cursor_u32(code) * machine->code_unit;
        break;
    case DW_CFA_remember_state:
        if (machine->depth < REMEMBERED_MAX)
            machine->remembered[machine->depth++] = *machine->rules;
        else
            cursor_fail(code);
        break;
    case DW_CFA_restore_state:
        if (machine->depth)
            *machine->rules = machine->remembered[--machine->depth];
        else
            cursor_fail(code);
        break;
    default:
        if (!set_frame(machine, operation, code))
            set_rule(machine, operation, read_unsigned(code), code);
    }
}

static bool run(struct machine *machine, struct cursor *code)
{
    while (cursor_left(code) && machine->location <= machine->pc) {
        uint8_t byte = cursor_u8(code), operand = byte & PACKED_OPERAND_BITS;
        switch (byte - operand) {
        case DW_CFA_advance_loc:
            machine->location += operand * machine->code_unit;
            break;
        case DW_CFA_offset:
            set_rule(machine, DW_CFA_offset_extended, operand, code);
            break;
        case DW_CFA_restore:
            set_rule(machine, DW_CFA_restore_extended, operand, code);
            break;
        default:
            execute(machine, byte, code);
        }
    }
    return !code->failed;
}

bool frame_rules_find(uintptr_t pc, struct frame_rules *rules)
{
    struct dl_find_object module;
    const uint8_t *found = _dl_find_object((void *)pc, &module) == 0 && module.dlfo_eh_frame
                               ? search_table(module.dlfo_eh_frame, pc)
                               : NULL;
    if (!found)
        return false;
    struct frame_rules initial, remembered[REMEMBERED_MAX];
    struct machine machine = {.pc = pc, .rules = rules, .initial = rules, .remembered = remembered};
    *rules = (struct frame_rules){0};

    struct cursor entry = open_entry(found);
    struct cursor common = open_entry(found + 4 - cursor_u32(&entry));
    read_common_entry(&common, &machine);
    rules->function = machine.location = frame_rules_read(&entry, machine.address_encoding);
    uintptr_t size = frame_rules_read(&entry, machine.address_encoding & FORMAT_BITS);
    if (machine.has_augmentation)
        cursor_bytes(&entry, read_unsigned(&entry));
    if (pc - machine.location >= size || rules->return_register >= REGISTER_COUNT ||
        !run(&machine, &common))
        return false;
    initial = *rules;
    machine.initial = &initial;
    return run(&machine, &entry);
}
