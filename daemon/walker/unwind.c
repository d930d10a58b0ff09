/* A signal frame is known by its code, since musl and Go have no table for it. Other frames are
 * left by their unwind table; without one, by what their code does; and last by the frame pointer.
 */
#include "daemon/walker/unwind.h"

#include <signal.h>

#include "daemon/walker/files.h"
#include "daemon/walker/signal_frame.h"
#include "daemon/walker/symbols.h"
#include "daemon/walker/tables.h"
#include "lib/base/cleanup.h"

enum {
    WORD = 8,
    X86_64_FRAME_POINTER = 6,
    AARCH64_FRAME_POINTER = 29,
    AARCH64_STACK_ALIGNMENT = 16,
    X86_64_GOROUTINE = 14,
    AARCH64_GOROUTINE = 28,
    GO_THREAD_WORDS = 64,
    STACK_SWITCHES_MAX = 256,
    WORDS_SEARCHED = 1024, /* for a return address */
    SWITCH_SIZE = 576,     /* covers the registers in a signal frame */
    START_SIZE_MAX = 64,   /* of the code at a program's entry point */
};

static const struct architecture *architecture_in(const struct unwinder *unwinder)
{
    return unwinder->modules.target->architecture;
}

static bool is_x86(const struct unwinder *unwinder)
{
    return architecture_in(unwinder)->machine == EM_X86_64;
}

static uint64_t *pc_of(struct unwinder *unwinder)
{
    return &unwinder->registers[architecture_in(unwinder)->register_count - 1];
}

static uint64_t *sp_of(struct unwinder *unwinder)
{
    return &unwinder->registers[architecture_in(unwinder)->stack_pointer];
}

static uint64_t *fp_of(struct unwinder *unwinder)
{
    return &unwinder->registers[is_x86(unwinder) ? X86_64_FRAME_POINTER : AARCH64_FRAME_POINTER];
}

static bool read_copy(const struct unwinder *unwinder, uint64_t address, void *out, size_t size)
{
    const struct snapshot_thread *thread = unwinder->thread;
    uint64_t offset = address - thread->stack_start;
    if (offset >= thread->stack_size || thread->stack_size - offset < size)
        return false;
    memcpy(out, unwinder->modules.target->stacks.data + thread->stack_offset + offset, size);
    return true;
}

static bool read_stack(void *context, uint64_t address, void *out, size_t size)
{
    struct unwinder *unwinder = context;
    return read_copy(unwinder, address, out, size) ||
           (unwinder->may_read_process &&
            target_read(unwinder->modules.target, address, out, size));
}

static bool read_word(struct unwinder *unwinder, uint64_t address, uint64_t *word)
{
    return read_stack(unwinder, address, word, sizeof *word);
}

/* A thread that was running has moved on, so only the copy of its stack counts. But the stack that
 * it came from stands still for as long as the frame of the switch does. */
static void prepare_switch(struct unwinder *unwinder)
{
    uint64_t start = *sp_of(unwinder) - WORD, then, now;
    for (uint64_t at = start; at < start + SWITCH_SIZE; at += WORD)
        if (!unwinder->may_read_process && read_copy(unwinder, at, &then, WORD) &&
            (!target_read(unwinder->modules.target, at, &now, WORD) || now != then))
            return;
    unwinder->may_read_process = true;
}

static enum go_role find_go_role(const char *function)
{
    static const struct {
        const char *name;
        enum go_role role;
    } roles[] = {
        {"asmcgocall", GO_CALLS_C},
        {"cgocallback", GO_SWITCHES_STACKS},
        {"systemstack", GO_SWITCHES_STACKS},
        {"morestack", GO_GROWS_STACK},
        {"nanotime1", GO_SWITCHES_STACKS},
        {"walltime", GO_SWITCHES_STACKS},
        {"sigpanic", GO_INTERRUPTS},
        {"sigpanic0", GO_INTERRUPTS},
        {"asyncPreempt", GO_INTERRUPTS},
        {"goexit", GO_OUTERMOST},
        {"mstart", GO_OUTERMOST},
        {"mcall", GO_OUTERMOST},
        {"rt0_go", GO_OUTERMOST},
    };
    struct span name = span_of(function);
    bool is_runtime = span_skip(&name, "runtime.");
    for (size_t i = 0; is_runtime && i < COUNT_OF(roles); i++)
        if (span_is(name, roles[i].name))
            return roles[i].role;
    return GO_PLAIN;
}

static bool is_signal_return(struct unwinder *unwinder, uint64_t pc)
{
    return call_site_is_signal_return(architecture_in(unwinder)->machine,
                                      files_read_word(unwinder->modules, pc));
}

static struct code_place *find_place(struct unwinder *unwinder, uint64_t pc, bool is_interrupted)
{
    struct code_place *place = &unwinder->places[pc % UNWIND_PLACES_KEPT];
    if (place->is_known && place->pc == pc && place->is_interrupted == is_interrupted)
        return place;
    free(place->rules);
    uint64_t address = pc - !is_interrupted;
    *place = (struct code_place){pc, true, is_interrupted, is_signal_return(unwinder, pc),
                                 .module = modules_at(unwinder->modules, address)};
    if (place->module && go_table_find(place->module, address, &place->go))
        place->go_role = find_go_role(place->go.function);
    else if (place->module)
        place->rules = tables_find(place->module, address);
    return place;
}

static uint64_t without_signature(const struct unwinder *unwinder, uint64_t address)
{
    return call_site_unsigned(architecture_in(unwinder)->machine, address);
}

/* For an address that no table vouches for. Code that cannot be read gets the benefit of the doubt.
 */
static bool can_be_return_address(struct unwinder *unwinder, uint64_t pc)
{
    uint64_t code;
    return target_has_code_at(unwinder->modules.target, pc - 1) &&
           (!files_read(unwinder->modules, pc - sizeof code, &code, sizeof code) ||
            call_site_ends_in_call(architecture_in(unwinder)->machine, code) ||
            is_signal_return(unwinder, pc));
}

static bool leave_signal_frame(struct unwinder *unwinder)
{
    struct signal_frame frame;
    if (!signal_frame_read(architecture_in(unwinder), read_stack, unwinder, *sp_of(unwinder),
                           &frame))
        return false;
    prepare_switch(unwinder);
    unwinder->signal_frame = *sp_of(unwinder);
    memcpy(unwinder->registers, frame.state.registers, sizeof unwinder->registers);
    return true;
}

static enum unwind_result leave_by_table(struct unwinder *unwinder, const struct code_place *place)
{
    struct table_step step = {architecture_in(unwinder), read_stack, unwinder,
                              .registers = unwinder->registers};
    enum table_result result = tables_follow(place->rules, &step);
    if (result != TABLE_MOVED)
        return result == TABLE_OUTERMOST ? UNWIND_OUTERMOST : UNWIND_LOST;
    memcpy(unwinder->registers, step.caller, sizeof step.caller);
    *pc_of(unwinder) = without_signature(unwinder, *pc_of(unwinder));
    if (!*pc_of(unwinder))
        return UNWIND_OUTERMOST;
    return target_has_code_at(unwinder->modules.target, *pc_of(unwinder) - 1) ? UNWIND_MOVED
                                                                              : UNWIND_LOST;
}

/* Sets `slot` to where the layout has the return address, and returns that if it can be one. */
static uint64_t return_address_in(struct unwinder *unwinder, struct frame_layout layout,
                                  uint64_t *slot)
{
    uint64_t base = layout.is_from_frame_pointer ? *fp_of(unwinder) : *sp_of(unwinder), pc;
    *slot = base + (uint64_t)layout.return_offset;
    if (!layout.is_known || !read_word(unwinder, *slot, &pc))
        return 0;
    pc = without_signature(unwinder, pc);
    return can_be_return_address(unwinder, pc) ? pc : 0;
}

static bool leave_by_layout(struct unwinder *unwinder, struct frame_layout layout)
{
    uint64_t slot, pc = return_address_in(unwinder, layout, &slot);
    if (!pc)
        return false;
    if (layout.has_saved_frame_pointer)
        read_word(unwinder, slot + (uint64_t)(layout.saved_offset - layout.return_offset),
                  fp_of(unwinder));
    *pc_of(unwinder) = pc;
    *sp_of(unwinder) = slot + WORD;
    return true;
}

/* With no symbol, a function's start is known by a call of it. That call's return address must be
 * where the function's code says that it is. */
static struct frame_layout find_layout_by_caller(struct unwinder *unwinder, uint64_t pc)
{
    uint64_t word, slot;
    for (uint64_t at = *sp_of(unwinder), i = 0;
         i < WORDS_SEARCHED && read_word(unwinder, at, &word); i++, at += WORD) {
        uint64_t start = target_has_code_at(unwinder->modules.target, word)
                             ? x86_called_before(unwinder->modules, word)
                             : 0;
        if (!start)
            continue;
        struct frame_layout layout = x86_frame_from_start(unwinder->modules, start, pc);
        if (return_address_in(unwinder, layout, &slot) && slot == at)
            return layout;
    }
    return (struct frame_layout){0};
}

static bool leave_by_x86_code(struct unwinder *unwinder, struct code_place *place)
{
    if (leave_by_layout(unwinder, place->layout))
        return true;
    uint64_t pc = place->pc;
    uint64_t start = symbols_function_at(place->module, pc - !place->is_interrupted).address;
    if (start) {
        place->layout = x86_frame_from_start(unwinder->modules, start, pc);
        if (leave_by_layout(unwinder, place->layout))
            return true;
    }
    place->layout =
        x86_frame_to_return(unwinder->modules, pc, !place->is_interrupted, *sp_of(unwinder));
    if (leave_by_layout(unwinder, place->layout))
        return true;
    place->layout = find_layout_by_caller(unwinder, pc);
    return leave_by_layout(unwinder, place->layout);
}

/* As on entry to a function. */
static bool undo_call(struct unwinder *unwinder)
{
    if (is_x86(unwinder))
        return leave_by_layout(unwinder, (struct frame_layout){.is_known = true});
    uint64_t caller =
        without_signature(unwinder, unwinder->registers[architecture_in(unwinder)->link_register]);
    if (!can_be_return_address(unwinder, caller))
        return false;
    *pc_of(unwinder) = caller;
    return true;
}

/* Where a call pushes nothing, a function that has made none still has its caller in the link
 * register. */
static bool has_caller_in_register(struct unwinder *unwinder, const struct code_place *place)
{
    uint64_t link =
        without_signature(unwinder, unwinder->registers[architecture_in(unwinder)->link_register]);
    uint64_t start = symbols_function_at(place->module, place->pc).address, saved = 0;
    read_word(unwinder, *fp_of(unwinder) + WORD, &saved);
    return start && start != symbols_function_at(place->module, link - 1).address &&
           link != without_signature(unwinder, saved);
}

static bool leave_by_code(struct unwinder *unwinder, struct code_place *place)
{
    if (place->is_interrupted && !target_has_code_at(unwinder->modules.target, place->pc))
        return undo_call(unwinder);
    if (!place->module)
        return false;
    if (is_x86(unwinder))
        return leave_by_x86_code(unwinder, place);
    return place->is_interrupted && has_caller_in_register(unwinder, place) && undo_call(unwinder);
}

/* Finds the stack pointer of a frame whose frame pointer is known, from where its table has the
 * return address. That lies right above the saved frame pointer. */
static uint64_t stack_pointer_by_table(struct unwinder *unwinder, uint64_t pc)
{
    const struct code_place *place = find_place(unwinder, pc, false);
    if (place->go_role)
        return *fp_of(unwinder) + WORD;
    struct table_step step = {architecture_in(unwinder), read_stack, unwinder,
                              .registers = unwinder->registers};
    uint64_t before = *sp_of(unwinder);
    *sp_of(unwinder) = *fp_of(unwinder);
    if (place->rules)
        tables_follow(place->rules, &step);
    *sp_of(unwinder) = before;
    return step.return_slot ? 2 * *fp_of(unwinder) + WORD - step.return_slot : 0;
}

static bool leave_by_frame_pointer(struct unwinder *unwinder)
{
    uint64_t record[2], address = *fp_of(unwinder);
    if (address % WORD || !read_stack(unwinder, address, record, sizeof record))
        return false;
    uint64_t pc = without_signature(unwinder, record[1]);
    if (!can_be_return_address(unwinder, pc))
        return false;
    *pc_of(unwinder) = pc;
    *fp_of(unwinder) = record[0];
    *sp_of(unwinder) = address + sizeof record;
    /* On AArch64 the record can be anywhere in its frame. */
    if (!is_x86(unwinder))
        *sp_of(unwinder) = stack_pointer_by_table(unwinder, pc) ?: *sp_of(unwinder);
    return true;
}

/* On x86-64 some of the functions that switch stacks have no frame record, so the frame pointer is
 * their caller's. Their return address is then below it, as far as the caller's frame is long. */
static bool leave_recordless_switch(struct unwinder *unwinder, struct walked_module *module,
                                    uint64_t function)
{
    uint64_t slot = *fp_of(unwinder) - WORD, pc;
    for (int i = 0; i < WORDS_SEARCHED && read_word(unwinder, slot, &pc); i++, slot -= WORD) {
        struct go_place caller;
        if (target_has_code_at(unwinder->modules.target, pc) &&
            x86_called_before(unwinder->modules, pc) == function &&
            go_table_find(module, pc - 1, &caller) &&
            slot + caller.frame_size == *fp_of(unwinder)) {
            *pc_of(unwinder) = pc;
            *sp_of(unwinder) = slot + WORD;
            return true;
        }
    }
    return false;
}

/* The return address lies above a frame on x86-64, and at its bottom on AArch64. It need not follow
 * a call, since Go's runtime makes some up. */
static bool leave_go_frame(struct unwinder *unwinder, const struct code_place *place)
{
    uint64_t size = place->go.frame_size, slot = *sp_of(unwinder) + (is_x86(unwinder) ? size : 0);
    uint64_t pc = unwinder->registers[architecture_in(unwinder)->link_register];
    if ((is_x86(unwinder) || size) && !read_word(unwinder, slot, &pc))
        return false;
    if (*fp_of(unwinder) + WORD == slot && size)
        read_word(unwinder, *fp_of(unwinder), fp_of(unwinder));
    *pc_of(unwinder) = without_signature(unwinder, pc);
    *sp_of(unwinder) += size + (is_x86(unwinder) ? WORD : 0);
    /* To make up a call on AArch64, the runtime pushes the link register. */
    if (!is_x86(unwinder) && place->go_role == GO_INTERRUPTS) {
        read_word(unwinder, *sp_of(unwinder),
                  &unwinder->registers[architecture_in(unwinder)->link_register]);
        *sp_of(unwinder) += AARCH64_STACK_ALIGNMENT;
    }
    return target_has_code_at(unwinder->modules.target, *pc_of(unwinder) - 1);
}

/* On AArch64 a call to C saves its goroutine, which starts with the bounds of its stack, and how
 * much of that is in use. */
static bool return_to_goroutine(struct unwinder *unwinder)
{
    uint64_t saved[2], top;
    if (!read_stack(unwinder, *sp_of(unwinder), saved, sizeof saved) ||
        !read_word(unwinder, saved[0] + WORD, &top))
        return false;
    *sp_of(unwinder) = top - saved[1];
    *fp_of(unwinder) = *sp_of(unwinder) - WORD;
    return true;
}

/* The start of the runtime's record of a goroutine. */
struct goroutine {
    uint64_t stack_start, stack_end, other[4], thread;
    uint64_t sp, pc, self, context;
    uint64_t links[2]; /* the link register is the second, or since Go 1.25 the first */
};

/* A goroutine that needs more stack has saved where it was. Its thread's record points to it, from
 * a place that changes with each release. */
static bool resume_goroutine(struct unwinder *unwinder)
{
    struct goroutine own, other;
    uint64_t address = unwinder->registers[is_x86(unwinder) ? X86_64_GOROUTINE : AARCH64_GOROUTINE];
    if (!read_stack(unwinder, address, &own, sizeof own))
        return false;
    /* The first word is for the stack that the thread has switched to. */
    for (uint64_t i = 1; i < GO_THREAD_WORDS; i++) {
        if (!read_word(unwinder, own.thread + i * WORD, &address) ||
            !read_stack(unwinder, address, &other, sizeof other) || other.thread != own.thread ||
            other.sp < other.stack_start || other.sp >= other.stack_end ||
            !can_be_return_address(unwinder, other.pc))
            continue;
        *pc_of(unwinder) = other.pc;
        *sp_of(unwinder) = other.sp;
        if (!is_x86(unwinder))
            unwinder->registers[architecture_in(unwinder)->link_register] =
                other.links[!other.links[0]];
        return true;
    }
    return false;
}

/* Go's table does not describe a switch of stacks, but its frame pointers lead across. */
static bool leave_go_switch(struct unwinder *unwinder, const struct code_place *place)
{
    prepare_switch(unwinder);
    if (place->go_role == GO_GROWS_STACK)
        return !place->is_interrupted && resume_goroutine(unwinder);
    if (is_x86(unwinder) && !place->go.frame_size &&
        leave_recordless_switch(unwinder, place->module, place->go.start))
        return true;
    if (!is_x86(unwinder) && place->go_role == GO_CALLS_C && !place->is_interrupted &&
        return_to_goroutine(unwinder))
        return leave_go_frame(unwinder, place);
    return leave_by_frame_pointer(unwinder);
}

static enum unwind_result leave(struct unwinder *unwinder, struct code_place *place)
{
    if (place->is_signal_return)
        return leave_signal_frame(unwinder) ? UNWIND_MOVED : UNWIND_LOST;
    if (place->go_role == GO_OUTERMOST)
        return UNWIND_OUTERMOST;
    if (place->go_role == GO_SWITCHES_STACKS || place->go_role == GO_CALLS_C ||
        place->go_role == GO_GROWS_STACK)
        return leave_go_switch(unwinder, place) ? UNWIND_MOVED : UNWIND_LOST;
    if (place->go_role)
        return leave_go_frame(unwinder, place) ? UNWIND_MOVED : UNWIND_LOST;
    if (place->rules)
        return leave_by_table(unwinder, place);
    if (place->pc - unwinder->modules.target->entry < START_SIZE_MAX && !*fp_of(unwinder))
        return UNWIND_OUTERMOST;
    return leave_by_code(unwinder, place) || leave_by_frame_pointer(unwinder) ? UNWIND_MOVED
                                                                              : UNWIND_LOST;
}

void unwind_start(struct unwinder *unwinder, const struct snapshot_thread *thread)
{
    unwinder->thread = thread;
    memcpy(unwinder->registers, thread->frozen.state.registers, sizeof unwinder->registers);
    /* On x86 the pc lies after a breakpoint instruction, as a return address does after a call. */
    const struct target *target = unwinder->modules.target;
    unwinder->is_interrupted = thread != target->threads || target->signal.number != SIGTRAP ||
                               target->signal.code != SI_KERNEL;
    unwinder->may_read_process = !thread->stack_size || thread->frozen.status.state != 'R';
    unwinder->stack_switches = 0;
}

enum unwind_result unwind_step(struct unwinder *unwinder, uint64_t *pc, enum frame_kind *kind)
{
    uint64_t stack_pointer = *sp_of(unwinder);
    *pc = *pc_of(unwinder);
    struct code_place *place = find_place(unwinder, *pc, unwinder->is_interrupted);
    /* No call precedes the code that a signal handler returns to. */
    *kind = place->is_signal_return ? FRAME_ADJUSTED : FRAME_RETURN;
    if (unwinder->is_interrupted)
        *kind = FRAME_EXACT;
    bool is_signal = false;
    if (place->rules)
        dwarf_frame_info(place->rules, NULL, NULL, &is_signal);
    unwinder->is_interrupted =
        is_signal || place->is_signal_return || place->go_role == GO_INTERRUPTS;
    unwinder->signal_frame = 0;
    enum unwind_result result = leave(unwinder, place);
    /* A damaged stack can lead in a circle. */
    unwinder->stack_switches += *sp_of(unwinder) <= stack_pointer;
    bool is_stuck = *sp_of(unwinder) == stack_pointer && *pc_of(unwinder) == *pc;
    if (result == UNWIND_MOVED && (is_stuck || unwinder->stack_switches > STACK_SWITCHES_MAX))
        return UNWIND_LOST;
    return result;
}
