#include "client/preload/crash/crash_report.h"

#include <sys/prctl.h>

#include "client/preload/common/stack_switch.h"
#include "client/preload/common/tell.h"
#include "client/preload/crash/deep_stack.h"
#include "client/preload/crash/exception.h"
#include "client/preload/crash/last_words.h"
#include "client/preload/crash/other_threads.h"
#include "client/preload/crash/own_handler.h"
#include "client/preload/crash/signal_stacks.h"
#include "client/shim/deliver.h"
#include "client/shim/isolate.h"
#include "client/shim/stacks.h"
#include "lib/raw/confinement.h"
#include "lib/raw/process.h"
#include "lib/raw/reported_mark.h"
#include "lib/raw/run_link.h"
#include "lib/raw/settings.h"
#include "proto/crash_notes.h"

enum {
    REPORT_SIZE = 32 * 1024 * 1024,
    CONFINED_REPORT_SIZE = CRASH_SPARE_SIZE / 2, /* the rest is the stack on which it is made */
    STEP_SECONDS = 5,
    THREADS_SECONDS = 20,
    WHAT_SECONDS = 1,
};

struct crash {
    struct fatal_signal signal;
    const ucontext_t *context;
    int thread;
    uintptr_t stack_pointer, stack_end; /* the memory that is known to be readable, or 0 */
    void *memory;
    size_t memory_size;
    struct symd_report *report;
    bool has_threads;
    char thread_name[16];
    char title[96];
};

static void *spare_memory;

void crash_report_prepare(void *memory)
{
    spare_memory = memory;
}

static void read_state(const ucontext_t *context, struct thread_state *state)
{
    const struct architecture *architecture = architecture_of(native_machine());
    uintptr_t registers[REGISTER_COUNT] = {0};
    (void)registers_of_context(context, registers);
    *state = (struct thread_state){.call = architecture ? registers[architecture->call_number]
                                                        : THREAD_NO_CALL};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        state->registers[i] = registers[i];
}

/* A signal that a handler raised stands for the fault that the handler got. */
static const struct fatal_signal *begin_report(struct crash *crash, const ucontext_t *at_fault)
{
    const struct fatal_signal *fault =
        signal_is_raised(&crash->signal) ? own_handler_recall(at_fault) : NULL;
    struct phrase title = phrase_over(crash->title, sizeof crash->title);
    if (!fault || fault->number != crash->signal.number)
        signal_add_title(&crash->signal, &title);
    if (fault) {
        phrase_add(&title, title.size ? " after " : "");
        signal_add_title(fault, &title);
    }
    crash->report = draft_begin(crash->memory, crash->memory_size, crash->title,
                                signal_kind(crash->signal.number), OWN_TOOL);
    return fault ? fault : &crash->signal;
}

/* The cause and the registers are those of the fault, even if a handler has run since. */
static void describe_from(struct crash *crash, const ucontext_t *handled)
{
    const struct architecture *architecture = architecture_of(native_machine());
    const ucontext_t *at_fault = handled ? handled : crash->context;
    const struct fatal_signal *fault = begin_report(crash, at_fault);
    struct symd_report *report = crash->report;
    struct thread_state state;
    read_state(at_fault, &state);
    const char *cause = signal_cause(fault, architecture, &state);
    draft_add_note(report, SIGNAL_NOTE, signal_name(crash->signal.number));
    if (cause)
        draft_add_note(report, CAUSE_NOTE, cause);

    struct unwinder unwinder = {.readable_start = crash->stack_pointer,
                                .readable_end = crash->stack_end};
    unwind_start_at(&unwinder, crash->context);
    /* On x86 the pc lies after a breakpoint instruction, as a return address does after a call. */
    if (crash->signal.number == SIGTRAP && crash->signal.code == SI_KERNEL)
        unwinder.interrupted = unwinder.never_executed = false;
    deep_stack_add(report, (uint64_t)crash->thread, &unwinder);
    struct wire_writer writer = report->message;
    wire_put_thread(&writer, &(struct wire_thread){(uint64_t)crash->thread, WIRE_NO_THREAD,
                                                   crash->thread_name, SIGNALLED_STATE, 0, 0});
    draft_keep(report, &writer, DRAFT_THREADS);

    char memory[THREAD_REGISTERS_TEXT_SIZE];
    struct phrase text = phrase_over(memory, sizeof memory);
    if (handled) {
        signal_add_handler_note(state.registers[REGISTER_PC], &text);
        draft_add_note(report, HANDLER_NOTE, text.text);
        text = phrase_over(memory, sizeof memory);
    }
    if (architecture) {
        thread_state_describe(architecture, &state, &text);
        draft_add_note(report, REGISTERS_NOTE, text.text);
    }
}

/* What depends least on the program's memory comes first, in case a later step faults. */
static void describe(void *argument)
{
    struct crash *crash = argument;
    begin_report(crash, crash->context);
    describe_from(crash, own_handler_find_fault(&crash->signal, crash->context, crash->thread));
    if (crash->signal.number == SIGABRT)
        last_words_add(crash->report, crash->thread);
}

static void describe_exception(void *argument)
{
    const struct crash *crash = argument;
    exception_add(crash->report, crash->context);
}

static void describe_others(void *argument)
{
    struct crash *crash = argument;
    struct crashed crashed = {.pid = crash->signal.receiver, .thread = crash->thread};
    read_state(crash->context, &crashed.state);
    crash->has_threads = threads_add_others(crash->report, &crashed);
}

/* A thread that was sent its signal may be waiting for a mutex, which symctl looks for too. */
static void add_from_outside(struct crash *crash)
{
    bool are_several = threads_are_several();
    bool is_sent = !signal_is_fault(&crash->signal) && !signal_is_raised(&crash->signal);
    if (!are_several && !is_sent && !crash->report->has_homeless_frame)
        return;
    /* Under Yama a descendant may trace a process only if that says so. */
    SYSTEM_CALL(prctl, PR_SET_PTRACER, crash->signal.receiver);
    isolate_run(describe_others, crash, THREADS_SECONDS);
    if (are_several && !crash->has_threads)
        draft_add_note(crash->report, THREADS_NOTE,
                       "the other threads could not be read: " CRASHED_PROGRAM
                       " is not beside the preload, or could not run");
}

static void submit(void *argument)
{
    const struct crash *crash = argument;
    struct symd_report *report = crash->report;
    process_put_record(&report->message, report->pid);
    int outcome =
        deliver_report(&report->message, (struct bytes){0}, report->pid, settings_deadline_ms());
    if (outcome >= 0)
        reported_mark_set(outcome == DELIVER_SPOOLED ? REPORTED_MARK_SPOOLED : REPORTED_MARK_SENT,
                          report->message.data + WIRE_HEADER_SIZE - WIRE_ID_SIZE);
    if (outcome < 0)
        tell_loss(crash->title, outcome);
    else if (outcome == DELIVER_SPOOLED)
        tell(crash->title, "no daemon took the report, so it was spooled as ", report->id);
    else if (!settings_get(SETTING_RUN) && !run_mailbox)
        tell(crash->title, "see symctl show ", report->id);
}

/* Each step gets a child: the handler may be on a small stack of the program's, and the loader's
 * tables may be damaged. */
bool crash_report(const siginfo_t *info, const ucontext_t *context)
{
    struct crash crash = {.signal = {info->si_signo, info->si_code, (uintptr_t)info->si_addr,
                                     info->si_pid, (int)SYSTEM_CALL(getpid)},
                          .context = context,
                          .thread = (int)SYSTEM_CALL(gettid),
                          .memory = system_map(REPORT_SIZE),
                          .memory_size = REPORT_SIZE};
    if (!crash.memory) {
        crash.memory = spare_memory;
        crash.memory_size = CRASH_SPARE_SIZE;
    }
    if (!crash.memory)
        return false;
    SYSTEM_CALL(prctl, PR_GET_NAME, crash.thread_name);
    bool isolated = isolate_run(describe, &crash, STEP_SECONDS);
    if (!isolated)
        describe(&crash);
    crash.report->pid = (uint32_t)crash.signal.receiver;
    if (isolated && info->si_signo == SIGABRT && signal_is_raised(&crash.signal))
        isolate_run(describe_exception, &crash, WHAT_SECONDS);
    if (isolated)
        add_from_outside(&crash);
    if (!isolated || !isolate_run(submit, &crash, settings_deadline_ms() / 1000 + STEP_SECONDS))
        submit(&crash);
    if (crash.memory != spare_memory)
        SYSTEM_CALL(munmap, crash.memory, REPORT_SIZE);
    return isolated;
}

/* With no child to take a fault, the report counts as lost until it has been posted. */
static void describe_and_submit(void *argument)
{
    struct crash *crash = argument;
    __atomic_fetch_add(&run_mailbox->lost, 1, __ATOMIC_SEQ_CST);
    describe_from(crash, NULL);
    crash->report->pid = (uint32_t)crash->signal.receiver;
    submit(crash);
    __atomic_fetch_sub(&run_mailbox->lost, 1, __ATOMIC_SEQ_CST);
}

bool crash_report_confined(const siginfo_t *info, const ucontext_t *context)
{
    static bool is_taken;
    uintptr_t registers[REGISTER_COUNT] = {0};
    (void)registers_of_context(context, registers);
    /* The last pid that was seen may be a parent's, but a thread's own signal has the right one. */
    int pid = info->si_code == SI_TKILL ? info->si_pid : confinement_pid();
    struct crash crash = {
        .signal = {info->si_signo, info->si_code, (uintptr_t)info->si_addr, info->si_pid, pid},
        .context = context,
        .thread = pid,
        .stack_pointer = registers[REGISTER_SP],
        .stack_end = signal_stacks_find_ordinary_end(registers[REGISTER_SP]),
        .memory = spare_memory,
        .memory_size = CONFINED_REPORT_SIZE};
    if (!run_mailbox || !spare_memory || !crash.stack_end ||
        __atomic_exchange_n(&is_taken, true, __ATOMIC_SEQ_CST))
        return false;
    stack_switch(describe_and_submit, &crash, (char *)spare_memory + CRASH_SPARE_SIZE);
    return true;
}
