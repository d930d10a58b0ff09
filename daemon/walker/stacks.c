#include "daemon/walker/stacks.h"

#include <elfutils/libdwfl.h>
#include <errno.h>

#include "lib/base/table.h"
#include "proto/walker.h"

struct walk {
    struct target *target;
    struct modules modules;
    struct report *report;
    size_t depth_max;
    struct table mutexes;
    size_t unreadable_count; /* of stacks that a core lacks */
    /* The thread in hand. */
    const struct snapshot_thread *thread;
    struct thread_state state;
    struct report_stack *stack;
    bool has_failed_read, is_after_wild_call;
    bool lacks_tables; /* the last frame does */
};

static int find_elf(Dwfl_Module *handle, void **module, const char *name, Dwarf_Addr base,
                    char **path, Elf **elf)
{
    (void)handle, (void)name, (void)base, (void)path;
    modules_open(*module);
    *elf = ((struct walked_module *)*module)->elf;
    return -1;
}

/* Names come from the cache, so no debug file is needed. */
static int find_no_debug_file(Dwfl_Module *handle, void **module, const char *name, Dwarf_Addr base,
                              const char *path, const char *link, GElf_Word checksum, char **found)
{
    (void)handle, (void)module, (void)name, (void)base, (void)path, (void)link, (void)checksum,
        (void)found;
    return -1;
}

static pid_t next_thread(Dwfl *session, void *walk, void **argument)
{
    (void)session;
    bool is_first = !*argument;
    *argument = walk;
    return is_first;
}

/* On AArch64 a return address can have a signature in its top bits. libdwfl would then find no
 * table for it, and guess the next frame, so it never gets to see one. */
static uint64_t without_signature(const struct walk *walk, uint64_t word)
{
    uint64_t address = call_site_unsigned(walk->target->architecture->machine, word);
    return address != word && target_has_code_at(walk->target, address - 1) ? address : word;
}

/* A thread that was running has moved on, so only what was copied of its stack counts. */
static bool read_memory(struct walk *walk, uint64_t address, uint64_t *word)
{
    const struct snapshot_thread *thread = walk->thread;
    uint64_t offset = address - thread->stack_start;
    if (offset < thread->stack_size && thread->stack_size - offset >= sizeof *word) {
        memcpy(word, walk->target->stacks.data + thread->stack_offset + offset, sizeof *word);
        return true;
    }
    bool has_moved = thread->stack_size && thread->frozen.status.state == 'R';
    bool is_read = !has_moved && target_read(walk->target, address, word, sizeof *word);
    walk->has_failed_read |= !is_read;
    return is_read;
}

static bool read_word(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *walk)
{
    (void)session;
    if (!read_memory(walk, address, word))
        return false;
    *word = without_signature(walk, *word);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *argument)
{
    const struct walk *walk = argument;
    const struct architecture *architecture = walk->target->architecture;
    unsigned pc = architecture->register_count - 1U;
    dwfl_thread_state_register_pc(thread, walk->state.registers[pc]);
    return dwfl_thread_state_registers(thread, 0, pc + !architecture->link_register,
                                       walk->state.registers);
}

static int number_of(struct walk *walk, struct walked_module *module)
{
    struct report_module *added =
        module && module->number == REPORT_NO_MODULE ? report_add_module(walk->report) : NULL;
    if (added) {
        modules_open(module);
        module->number = (int)walk->report->module_count - 1;
        added->bias = module->bias;
        added->start = module->start;
        added->end = module->end;
        added->file.path = module->first->path;
        added->file.build_id = module->build_id;
        added->file.stamp = module->stamp;
        added->file.unverified = !module->source;
    }
    return module ? module->number : REPORT_NO_MODULE;
}

static bool add_frame(struct walk *walk, uint64_t pc, enum frame_kind kind)
{
    struct walked_module *module = modules_at(walk->modules, pc - (kind == FRAME_RETURN));
    int number = number_of(walk, module);
    struct report_frame *frame = report_add_frame(walk->report, walk->stack);
    if (frame)
        *frame = (struct report_frame){.pc = pc, .kind = kind, .module = number};
    walk->lacks_tables = !module || !module->elf;
    return frame;
}

/* Where there are no tables, libdwfl follows the frame pointer, whatever that register holds. */
static bool can_be_return_address(struct walk *walk, uint64_t pc)
{
    uint64_t code;
    return target_has_code_at(walk->target, pc - 1) &&
           (!walk->lacks_tables ||
            !target_read(walk->target, pc - sizeof code, &code, sizeof code) ||
            call_site_ends_in_call(walk->target->architecture->machine, code));
}

/* libdwfl calls two frames in a row activations: the code that a signal handler returns to, and
 * the frame that the signal interrupted. */
static int take_frame(Dwfl_Frame *frame, void *argument)
{
    struct walk *walk = argument;
    size_t depth = walk->stack->frame_count;
    Dwarf_Addr pc;
    bool is_activation;
    if (depth == walk->depth_max || !dwfl_frame_pc(frame, &pc, &is_activation))
        return DWARF_CB_ABORT;
    enum frame_kind kind = FRAME_RETURN;
    if (walk->is_after_wild_call && depth == 1)
        pc += pc - call_site(walk->target->architecture->machine, FRAME_RETURN, pc);
    else if (is_activation)
        kind = !depth || walk->stack->frames[depth - 1].kind == FRAME_ADJUSTED ? FRAME_EXACT
                                                                               : FRAME_ADJUSTED;
    return (kind != FRAME_RETURN || can_be_return_address(walk, pc)) && add_frame(walk, pc, kind)
               ? DWARF_CB_OK
               : DWARF_CB_ABORT;
}

static int walk_frames(Dwfl_Thread *thread, void *argument)
{
    struct walk *walk = argument;
    walk->stack->truncated =
        dwfl_thread_getframes(thread, take_frame, walk) != 0 || walk->has_failed_read;
    return DWARF_CB_ABORT;
}

/* After a call to where no code is, the walk starts in the caller, just before its return. */
static void undo_wild_call(Dwfl *session, struct walk *walk)
{
    const struct architecture *architecture = walk->target->architecture;
    uint64_t *registers = walk->state.registers, *pc = &registers[architecture->register_count - 1];
    uint64_t *stack_pointer = &registers[architecture->stack_pointer];
    Dwarf_Word caller = registers[architecture->link_register];
    if (target_has_code_at(walk->target, *pc) ||
        (!architecture->link_register && !read_word(session, *stack_pointer, &caller, walk)) ||
        !target_has_code_at(walk->target, caller) || !add_frame(walk, *pc, FRAME_EXACT))
        return;
    *pc = call_site(architecture->machine, FRAME_RETURN, caller);
    *stack_pointer += architecture->link_register ? 0 : sizeof caller;
    walk->is_after_wild_call = true;
}

static void add_stack(Dwfl *session, struct walk *walk)
{
    const struct frozen_thread *frozen = &walk->thread->frozen;
    if (!(walk->stack = report_add_stack(walk->report)))
        return;
    walk->stack->thread = (uint64_t)frozen->id;
    walk->stack->truncated = frozen->status.state != 'Z';
    walk->state = frozen->state;
    walk->has_failed_read = walk->is_after_wild_call = false;
    if (!frozen->has_state)
        return;
    uint64_t *link = &walk->state.registers[walk->target->architecture->link_register];
    *link = without_signature(walk, *link);
    undo_wild_call(session, walk);
    dwfl_getthreads(session, walk_frames, walk);
    char byte;
    uint64_t stack_pointer = frozen->state.registers[walk->target->architecture->stack_pointer];
    walk->unreadable_count += !walk->target->live_id && walk->has_failed_read &&
                              walk->stack->frame_count < 2 &&
                              !target_read(walk->target, stack_pointer, &byte, 1);
}

static void add_thread(struct walk *walk)
{
    const struct snapshot_thread *thread = walk->thread;
    struct report_thread *added = report_add_thread(walk->report);
    if (!added)
        return;
    added->id = (uint64_t)thread->frozen.id;
    added->name = thread->frozen.status.name;
    added->state = task_state_name(thread->frozen.status.state);
    added->mutex = thread->mutex;
    added->holder = thread->holder ?: WIRE_NO_THREAD;
    if (!thread->mutex || table_get(&walk->mutexes, &thread->mutex, sizeof thread->mutex))
        return;
    walk->report->arena.failed |=
        table_put(&walk->mutexes, &thread->mutex, sizeof thread->mutex, walk) < 0;
    int number = number_of(walk, modules_at(walk->modules, thread->mutex));
    struct report_location *location = report_add_location(walk->report, LOCATION_PENDING);
    if (location) {
        location->address = thread->mutex;
        location->module = number;
    }
}

/* libdwfl takes a module to start at its first segment, rounded down to that one's alignment. */
static void report_module(Dwfl *session, struct walked_module *module)
{
    const ElfW(Phdr) *first = module->segments;
    while (first->p_type != PT_LOAD)
        first++;
    uint64_t start = module->bias + (first->p_vaddr & -(first->p_align ?: 1));
    Dwfl_Module *handle = dwfl_report_module(session, module->first->path, start, module->end);
    void **slot;
    if (handle && dwfl_module_info(handle, &slot, NULL, NULL, NULL, NULL, NULL, NULL))
        *slot = module;
}

int stacks_walk(struct target *target, struct modules modules, struct report *report)
{
    static const Dwfl_Callbacks files = {.find_elf = find_elf,
                                         .find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    size_t share = WIRE_FRAMES_MAX / target->thread_count;
    struct walk walk = {target, modules, report,
                        .depth_max = share < WALKER_FRAMES_MAX ? share : WALKER_FRAMES_MAX};
    /* It tells libdwfl the machine, even if no module's file can be had. */
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = target->architecture->machine,
        .e_version = EV_CURRENT};
    Dwfl *session = dwfl_begin(&files);
    for (size_t i = 0; session && i < modules.count; i++)
        report_module(session, &modules.items[i]);
    if (!session || dwfl_report_end(session, NULL, NULL) != 0 ||
        !dwfl_attach_state(session, elf_memory((char *)&header, sizeof header), 1, &threads, &walk))
        return report_fail(report, -EINVAL, "libdwfl cannot walk it: %s", dwfl_errmsg(-1));
    for (size_t i = 0; i < target->thread_count; i++) {
        walk.thread = &target->threads[i];
        add_stack(session, &walk);
        add_thread(&walk);
    }
    if (walk.unreadable_count)
        note_missing(report, "the stacks of %zu of its %zu threads are missing",
                     walk.unreadable_count, target->thread_count);
    table_deinit(&walk.mutexes);
    return report_check(report);
}
