#include "client/shim/unwind.h"

#include <dwarf.h>

#include "client/shim/frame_rules.h"
#include "lib/raw/dwarf_arithmetic.h"
#include "lib/raw/system_call.h"

enum {
    SMALLEST_PAGE = 4096,
    OPERANDS_MAX = 16,
    FUNCTION_ALIGNMENT = 16,
    FRAME_SIZE_MAX = 1 << 20, /* of a function that is left by its frame pointer */
};

struct operands {
    uintptr_t values[OPERANDS_MAX];
    size_t count;
};

static bool is_readable(struct unwinder *unwinder, uintptr_t address)
{
    if (address >= unwinder->readable_start && address < unwinder->readable_end)
        return true;
    uintptr_t page = address & ~(uintptr_t)(SMALLEST_PAGE - 1);
    if (!page || (page != unwinder->readable_page && !system_is_readable(address)))
        return false;
    unwinder->readable_page = page;
    return true;
}

/* Replaces an address with the word that it points to. */
static bool load(struct unwinder *unwinder, uintptr_t *word)
{
    if (!*word || !is_readable(unwinder, *word) || !is_readable(unwinder, *word + sizeof *word - 1))
        return false;
    uintptr_t value;
    __builtin_memcpy(&value, (const void *)*word, sizeof value);
    *word = value;
    return true;
}

/* False if `operation` is not one that pushes a constant or a register. */
static bool read_operand(const struct unwinder *unwinder, uint8_t operation, struct cursor *code,
                         uintptr_t *value)
{
    /* From DW_OP_const2u to DW_OP_consts. */
    static const uint8_t encodings[] = {DW_EH_PE_udata2,  DW_EH_PE_sdata2, DW_EH_PE_udata4,
                                        DW_EH_PE_sdata4,  DW_EH_PE_udata8, DW_EH_PE_sdata8,
                                        DW_EH_PE_uleb128, DW_EH_PE_sleb128};
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
        *value = (uintptr_t)operation - DW_OP_lit0;
    else if (operation == DW_OP_const1u)
        *value = cursor_u8(code);
    else if (operation == DW_OP_const1s)
        *value = (uintptr_t)(int8_t)cursor_u8(code);
    else if (operation >= DW_OP_const2u && operation <= DW_OP_consts)
        *value = frame_rules_read(code, encodings[operation - DW_OP_const2u]);
    else if (operation >= DW_OP_breg0 && operation < DW_OP_breg0 + REGISTER_PC + 1 &&
             operation <= DW_OP_breg31)
        *value =
            unwinder->registers[operation - DW_OP_breg0] + frame_rules_read(code, DW_EH_PE_sleb128);
    else
        return false;
    return true;
}

/* Knows what compilers, linkers (for the PLT) and glibc's and OpenSSL's assembly put in tables. */
static bool operate(struct unwinder *unwinder, struct cursor *code, struct operands *stack)
{
    uint8_t operation = cursor_u8(code);
    if (stack->count < OPERANDS_MAX &&
        read_operand(unwinder, operation, code, &stack->values[stack->count])) {
        stack->count++;
        return true;
    }
    if (!stack->count)
        return false;
    uintptr_t *top = &stack->values[stack->count - 1];
    if (operation == DW_OP_deref)
        return load(unwinder, top);
    if (operation == DW_OP_plus_uconst)
        return dwarf_arithmetic_apply(DW_OP_plus, top, frame_rules_read(code, DW_EH_PE_uleb128));
    stack->count--;
    return operation == DW_OP_drop ||
           (stack->count && dwarf_arithmetic_apply(operation, top - 1, *top));
}

/* Leaves `value` alone if the rule does not change it. */
static bool apply(struct unwinder *unwinder, const struct rule *rule, uintptr_t frame,
                  uintptr_t *value)
{
    if (rule->kind == RULE_UNDEFINED) {
        *value = 0;
    } else if (rule->kind == RULE_OFFSET) {
        *value = frame + rule->operand;
    } else if (rule->kind == RULE_REGISTER) {
        *value = rule->operand < REGISTER_COUNT ? unwinder->registers[rule->operand] : 0;
    } else if (rule->kind == RULE_EXPRESSION) {
        struct cursor code = cursor_over((struct bytes){(const void *)rule->operand, rule->size});
        struct operands stack = {{frame}, 1};
        while (cursor_left(&code))
            if (!operate(unwinder, &code, &stack) || code.failed)
                return false;
        *value = stack.count ? stack.values[stack.count - 1] : 0;
    }
    return !rule->in_memory || load(unwinder, value);
}

static enum unwind_result follow_rules(struct unwinder *unwinder, const struct frame_rules *rules)
{
    uintptr_t frame = 0, caller[REGISTER_COUNT];
    if (rules->registers[rules->return_register].kind == RULE_UNDEFINED)
        return UNWIND_OUTERMOST;
    if (!apply(unwinder, &rules->frame, 0, &frame))
        return UNWIND_LOST;
    if (rules->frame.kind == RULE_REGISTER)
        frame += rules->frame_offset;
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        caller[i] = i == REGISTER_SP ? frame : unwinder->registers[i];
        /* In an epilogue gcc keeps rules that have ceased to hold, for registers seldom needed. */
        if (!apply(unwinder, &rules->registers[i], frame, &caller[i]))
            caller[i] = 0;
    }
    caller[REGISTER_PC] = registers_plain_address(caller[rules->return_register]);
    if (!caller[REGISTER_PC] || (caller[REGISTER_PC] == unwinder->registers[REGISTER_PC] &&
                                 caller[REGISTER_SP] == unwinder->registers[REGISTER_SP]))
        return UNWIND_LOST;
    __builtin_memcpy(unwinder->registers, caller, sizeof caller);
    unwinder->interrupted = rules->is_signal_frame;
    unwinder->never_executed = false;
    return UNWIND_MOVED;
}

/* Whether the pc is the return address in a function that only aligns the stack and makes a call
 * that never returns. The way out of rustc 1.63's panic=abort leads through two, with no tables. */
static bool is_in_stub(struct unwinder *unwinder)
{
#if NATIVE_X86_64
    uintptr_t pc = unwinder->registers[REGISTER_PC], offset = pc % FUNCTION_ALIGNMENT;
    uintptr_t start = pc - offset, next = pc;
    if (unwinder->interrupted || !load(unwinder, &start) || !load(unwinder, &next))
        return false;
    /* push %rax; call, directly or through the GOT; ud2 */
    return ((offset == 6 && (start & 0xffff) == 0xe850) ||
            (offset == 7 && (start & 0xffffff) == 0x15ff50)) &&
           (next & 0xffff) == 0x0b0f;
#else
    (void)unwinder;
    return false;
#endif
}

/* Leaves a function that has no table and has pushed this much. After a call to a bad address, all
 * is as on entry to one. A return to such an address looks the same, so the supposed caller is
 * believed only if it lies in known code. */
static enum unwind_result undo_call(struct unwinder *unwinder, size_t pushed,
                                    struct frame_rules *rules)
{
    *rules = (struct frame_rules){.frame = {.kind = RULE_REGISTER, .operand = REGISTER_SP},
                                  .frame_offset = CALL_PUSHES + pushed,
                                  .return_register = REGISTER_RETURN};
    if (CALL_PUSHES != 0)
        rules->registers[REGISTER_RETURN] =
            (struct rule){RULE_OFFSET, true, 0, -(uintptr_t)CALL_PUSHES};
    return follow_rules(unwinder, rules) == UNWIND_MOVED &&
                   (frame_rules_find(unwinder->registers[REGISTER_PC] - 1, rules) ||
                    is_in_stub(unwinder))
               ? UNWIND_MOVED
               : UNWIND_LOST;
}

static enum unwind_result follow_frame_pointer(struct unwinder *unwinder, struct frame_rules *rules)
{
    uintptr_t *registers = unwinder->registers, record = registers[REGISTER_FP];
    uintptr_t caller_record = record, pc = record + sizeof record;
    if (!is_readable(unwinder, registers[REGISTER_PC]) || record % sizeof record ||
        record - registers[REGISTER_SP] > FRAME_SIZE_MAX || !load(unwinder, &caller_record) ||
        !load(unwinder, &pc))
        return UNWIND_LOST;
    pc = registers_plain_address(pc);
    uintptr_t code = pc - sizeof code;
    if (!load(unwinder, &code) || !call_site_ends_in_call(native_machine(), code))
        return UNWIND_LOST;
    registers[REGISTER_PC] = pc;
    registers[REGISTER_FP] = caller_record;
    registers[REGISTER_SP] = record + 2 * sizeof record;
    /* Where a call pushes nothing, the record can be anywhere in its frame. The caller's table says
     * where it has its own, and so where its stack pointer is. */
    if (CALL_PUSHES == 0 && frame_rules_find(pc - 1, rules) &&
        rules->frame.operand == REGISTER_SP && rules->registers[REGISTER_FP].kind == RULE_OFFSET)
        registers[REGISTER_SP] =
            caller_record - rules->registers[REGISTER_FP].operand - rules->frame_offset;
    unwinder->interrupted = false;
    return UNWIND_MOVED;
}

/* The context that the kernel saved, if the pc is the code that a signal handler returns to. */
static const ucontext_t *signal_context(struct unwinder *unwinder)
{
    uintptr_t code = unwinder->registers[REGISTER_PC];
    uintptr_t context = unwinder->registers[REGISTER_SP] + SIGNAL_CONTEXT_OFFSET;
    uintptr_t last =
        context + offsetof(ucontext_t, uc_mcontext) + (REGISTER_COUNT + 6) * sizeof code;
    return load(unwinder, &code) && code == SIGNAL_RETURN_CODE && is_readable(unwinder, context) &&
                   is_readable(unwinder, last)
               ? (const ucontext_t *)context
               : NULL;
}

void unwind_start_at(struct unwinder *unwinder, const ucontext_t *context)
{
    uintptr_t fault = registers_of_context(context, unwinder->registers);
    unwinder->context = context;
    unwinder->interrupted = true;
    unwinder->never_executed = fault == unwinder->registers[REGISTER_PC];
}

enum unwind_result unwind_step(struct unwinder *unwinder, enum frame_kind *kind)
{
    struct frame_rules rules;
    *kind = unwinder->interrupted ? FRAME_EXACT : FRAME_RETURN;
    bool has_rules =
        frame_rules_find(unwinder->registers[REGISTER_PC] - !unwinder->interrupted, &rules);
    const ucontext_t *context =
        !has_rules || rules.is_signal_frame ? signal_context(unwinder) : NULL;
    if (context) {
        /* No call precedes this return address, so it must not be moved back. */
        if (*kind == FRAME_RETURN)
            *kind = FRAME_ADJUSTED;
        unwind_start_at(unwinder, context);
        return UNWIND_MOVED;
    }
    if (has_rules)
        return follow_rules(unwinder, &rules);
    if (is_in_stub(unwinder))
        return undo_call(unwinder, sizeof(uintptr_t), &rules);
    return unwinder->never_executed ? undo_call(unwinder, 0, &rules)
                                    : follow_frame_pointer(unwinder, &rules);
}
