#include "daemon/walker/stacks.h"

#include <errno.h>

#include "daemon/walker/files.h"
#include "daemon/walker/go_table.h"
#include "daemon/walker/unwind.h"
#include "lib/base/table.h"
#include "lib/raw/recursion.h"

enum {
    WHOLE_FRAMES_MAX = 1024, /* of a thread. Beyond them, recursion is left out */
    KEPT_FRAMES_MAX = 2048,
    STEPS_MAX = 50 * 1000 * 1000, /* Go lets a stack grow to half a gigabyte */
};

struct walk {
    struct modules modules;
    struct report *report;
    struct signal_frames *signal_frames;
    struct table mutexes;
    size_t unreadable_count; /* of stacks that a core lacks */
    size_t steps;            /* in all threads */
    const struct snapshot_thread *thread;
    struct unwinder unwinder;
    struct kept_frame frames[KEPT_FRAMES_MAX];
};

static int number_of(struct walk *walk, struct walked_module *module)
{
    struct report_module *added =
        module && module->number == REPORT_NO_MODULE ? report_add_module(walk->report) : NULL;
    if (added) {
        files_open(module);
        module->number = (int)walk->report->module_count - 1;
        added->bias = module->bias;
        added->start = module->start;
        added->end = module->end;
        added->file.path = module->file->path;
        added->file.build_id = module->build_id;
        added->file.stamp = module->stamp;
        added->file.unverified = !module->source && !module->given;
    }
    return module ? module->number : REPORT_NO_MODULE;
}

/* Returns whether it came to the start of the thread. */
static bool find_frames(struct walk *walk, struct kept_frames *kept)
{
    struct signal_frames *signal_frames = walk->signal_frames;
    enum unwind_result result = UNWIND_MOVED;
    for (unwind_start(&walk->unwinder, walk->thread); result == UNWIND_MOVED; walk->steps++) {
        uint64_t pc;
        enum frame_kind kind;
        result = unwind_step(&walk->unwinder, &pc, &kind);
        if (!recursion_add_frame(kept, pc, kind) ||
            (walk->steps > STEPS_MAX && kept->count >= kept->inner_count))
            return false;
        if (walk->unwinder.signal_frame && walk->report->stack_count == 1 &&
            signal_frames->count < SIGNAL_FRAMES_KEPT)
            signal_frames->addresses[signal_frames->count++] = walk->unwinder.signal_frame;
    }
    return result == UNWIND_OUTERMOST;
}

/* The daemon would find no names in a Go program that has been stripped. */
static void name_go_frame(struct walk *walk, struct walked_module *module,
                          struct report_frame *frame)
{
    struct go_place place;
    uint64_t address = call_site(module->target->architecture->machine, frame->kind, frame->pc);
    if (module->has_doubtful_file || !go_table_find(module, address, &place) ||
        files_find_section(module->elf, ".debug_info") ||
        files_find_section(module->elf, ".zdebug_info") || files_open_debug(module))
        return;
    struct source_frame *source = report_name_frame(walk->report, frame);
    if (source)
        *source = (struct source_frame){
            .function = place.function, .file = place.file, .line = place.line};
}

static void add_frame(struct walk *walk, struct report_stack *stack, struct kept_frame kept)
{
    struct walked_module *module = modules_at(walk->modules, kept.pc - (kept.kind == FRAME_RETURN));
    int number = number_of(walk, module);
    struct report_frame *frame = report_add_frame(walk->report, stack);
    if (!frame)
        return;
    *frame = (struct report_frame){
        .pc = kept.pc, .kind = kept.kind, .module = number, .left_out = kept.left_out};
    if (module)
        name_go_frame(walk, module, frame);
}

static void add_stack(struct walk *walk)
{
    struct target *target = walk->modules.target;
    const struct frozen_thread *frozen = &walk->thread->frozen;
    struct report_stack *stack = report_add_stack(walk->report);
    if (!stack)
        return;
    stack->thread = (uint64_t)frozen->id;
    stack->truncated = frozen->status.state != 'Z';
    if (!frozen->has_state)
        return;
    /* A thread that has crashed keeps as many inner frames as the crash handler would have. */
    bool has_crashed = target->signal.number && walk->thread == target->threads;
    size_t share = WIRE_FRAMES_MAX / target->thread_count;
    struct kept_frames kept = {walk->frames,
                               has_crashed ? RECURSION_INNER_FRAMES : WHOLE_FRAMES_MAX,
                               .capacity = share < KEPT_FRAMES_MAX ? share : KEPT_FRAMES_MAX};
    stack->truncated = !find_frames(walk, &kept);
    for (size_t i = 0; i < kept.count; i++)
        add_frame(walk, stack, kept.items[i]);
    char byte;
    uint64_t stack_pointer = frozen->state.registers[target->architecture->stack_pointer];
    walk->unreadable_count +=
        !target->live_id && kept.count < 2 && !target_read(target, stack_pointer, &byte, 1);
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

int stacks_walk(struct modules modules, struct signal_frames *signal_frames, struct report *report)
{
    static struct walk walk;
    const struct target *target = modules.target;
    walk.modules = walk.unwinder.modules = modules;
    walk.report = report;
    walk.signal_frames = signal_frames;
    for (size_t i = 0; i < target->thread_count; i++) {
        walk.thread = &target->threads[i];
        add_stack(&walk);
        add_thread(&walk);
    }
    if (walk.unreadable_count)
        note_missing(report, "the stacks of %zu of its %zu threads are missing",
                     walk.unreadable_count, target->thread_count);
    table_deinit(&walk.mutexes);
    return report_check(report);
}
