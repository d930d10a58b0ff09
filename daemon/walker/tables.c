#include "daemon/walker/tables.h"

#include <dwarf.h>

#include "daemon/walker/files.h"
#include "lib/raw/dwarf_arithmetic.h"

enum {
    OPERANDS_MAX = 16
};

/* libdw would unpack all of a file's DWARF, so the rest is hidden from it. */
static Dwarf_CFI *open_debug_frame(Elf *elf)
{
    Elf_Scn *wanted =
        files_find_section(elf, ".debug_frame") ?: files_find_section(elf, ".zdebug_frame");
    size_t names;
    if (!wanted || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        Elf64_Shdr *header = elf64_getshdr(section);
        if (header && section != wanted &&
            strstr(elf_strptr(elf, names, header->sh_name) ?: "", "debug_"))
            header->sh_type = SHT_NOBITS;
    }
    return dwarf_getcfi(dwarf_begin_elf(elf, DWARF_C_READ, NULL));
}

static Dwarf_CFI *open_table(struct walked_module *module, enum table_place place)
{
    if (place == TABLE_EH_FRAME)
        return module->elf ? dwarf_getcfi_elf(module->elf) : NULL;
    return open_debug_frame(place == TABLE_DEBUG_FRAME ? module->elf : files_open_debug(module));
}

Dwarf_Frame *tables_find(struct walked_module *module, uint64_t address)
{
    files_open(module);
    for (enum table_place place = 0; place < TABLE_PLACE_COUNT; place++) {
        if (place == module->tables_opened)
            module->tables[module->tables_opened++] = open_table(module, place);
        Dwarf_Frame *rules;
        if (module->tables[place] &&
            dwarf_cfi_addrframe(module->tables[place], address - module->bias, &rules) == 0)
            return rules;
    }
    return NULL;
}

struct evaluation {
    struct table_step *step;
    uint64_t frame; /* the canonical frame address */
    uint64_t operands[OPERANDS_MAX];
    size_t count;
    bool is_value; /* and not the address of one */
};

static bool push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->count == OPERANDS_MAX)
        return false;
    evaluation->operands[evaluation->count++] = value;
    return true;
}

static bool push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
    const struct table_step *step = evaluation->step;
    return number < step->architecture->register_count &&
           push(evaluation, step->registers[number] + offset);
}

static bool combine(uint8_t operation, uint64_t *left, uint64_t right)
{
    uintptr_t result = (uintptr_t)*left;
    bool is_known = dwarf_arithmetic_apply(operation, &result, (uintptr_t)right);
    *left = result;
    return is_known;
}

/* Knows what compilers, linkers and hand-written assembly put in tables. */
static bool operate(struct evaluation *evaluation, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    evaluation->is_value = atom == DW_OP_stack_value || atom == DW_OP_regx;
    if (atom == DW_OP_call_frame_cfa)
        return push(evaluation, evaluation->frame);
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(evaluation, (uint64_t)(atom - DW_OP_lit0));
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push(evaluation, operation->number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(evaluation, (uint64_t)(atom - DW_OP_breg0), operation->number);
    if (atom == DW_OP_bregx || atom == DW_OP_regx)
        return push_register(evaluation, operation->number, operation->number2);
    if (!evaluation->count)
        return false;
    uint64_t *top = &evaluation->operands[evaluation->count - 1];
    if (atom == DW_OP_stack_value)
        return true;
    if (atom == DW_OP_dup)
        return push(evaluation, *top);
    if (atom == DW_OP_deref)
        return evaluation->step->read(evaluation->step->context, *top, top, sizeof *top);
    if (atom == DW_OP_plus_uconst)
        return combine(DW_OP_plus, top, operation->number);
    evaluation->count--;
    return atom == DW_OP_drop || (evaluation->count && combine(atom, top - 1, *top));
}

static bool evaluate(struct evaluation *evaluation, const Dwarf_Op *operations, size_t count,
                     uint64_t *result)
{
    evaluation->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!operate(evaluation, &operations[i]))
            return false;
    *result = evaluation->count ? evaluation->operands[evaluation->count - 1] : 0;
    return evaluation->count;
}

/* A register with no rule keeps its value. libdw's own defaults forget rbx. */
static enum table_result restore(struct evaluation *evaluation, Dwarf_Frame *rules, int number,
                                 uint64_t *slot)
{
    struct table_step *step = evaluation->step;
    uint64_t *value = &step->caller[number];
    Dwarf_Op memory[3], *operations;
    size_t count;
    *slot = 0;
    if (dwarf_frame_register(rules, number, memory, &operations, &count) != 0)
        return TABLE_LOST;
    if (!count)
        return operations ? TABLE_OUTERMOST : TABLE_MOVED;
    if (!evaluate(evaluation, operations, count, value))
        return TABLE_LOST;
    if (evaluation->is_value)
        return TABLE_MOVED;
    *slot = *value;
    return step->read(step->context, *slot, value, sizeof *value) ? TABLE_MOVED : TABLE_LOST;
}

enum table_result tables_follow(Dwarf_Frame *rules, struct table_step *step)
{
    const struct architecture *architecture = step->architecture;
    int pc = architecture->register_count - 1, link = dwarf_frame_info(rules, NULL, NULL, NULL);
    struct evaluation evaluation = {.step = step};
    Dwarf_Op *operations;
    size_t count;
    if (link < 0 || link > pc || dwarf_frame_cfa(rules, &operations, &count) != 0 ||
        !evaluate(&evaluation, operations, count, &evaluation.frame))
        return TABLE_LOST;
    memcpy(step->caller, step->registers, (size_t)(pc + 1) * sizeof *step->caller);
    step->caller[architecture->stack_pointer] = evaluation.frame;
    enum table_result result = restore(&evaluation, rules, link, &step->return_slot);
    step->caller[pc] = step->caller[link];
    /* In an epilogue gcc keeps rules that have ceased to hold, so these may fail. */
    for (int i = 0; i < pc && result == TABLE_MOVED; i++) {
        uint64_t slot;
        if (i != link)
            restore(&evaluation, rules, i, &slot);
    }
    return result;
}
