#include "daemon/walker/crash.h"

#include <signal.h>

#include "daemon/walker/last_words.h"
#include "daemon/walker/signal_frame.h"
#include "proto/crash_notes.h"

static bool is_sending_abort(const struct target *target, const struct thread_state *state)
{
    const uint8_t *arguments = target->architecture->call_arguments;
    return state->registers[arguments[1]] == (uint64_t)target->threads->frozen.id &&
           state->registers[arguments[2]] == SIGABRT;
}

/* Finds the fault for which a handler of the program's has raised the signal. Nothing else has a
 * reason to raise the signal of a fault, but a handler of any signal can call abort. */
static bool find_handled_fault(struct target *target, const struct signal_frames *signal_frames,
                               struct signal_frame *fault)
{
    bool is_found = false;
    for (size_t i = 0; i < signal_frames->count && signal_is_raised(&target->signal); i++) {
        struct signal_frame frame;
        if (!signal_frame_read(target->architecture, target_read, target,
                               signal_frames->addresses[i], &frame))
            break;
        if (is_sending_abort(target, &frame.state))
            frame.fault.number = 0;
        else if (!frame.fault.number && (is_found || target->signal.number == SIGABRT))
            break;
        *fault = frame;
        is_found = true;
    }
    return is_found;
}

static void give_title(const struct target *target, const struct fatal_signal *fault,
                       struct report *report)
{
    char memory[128];
    struct phrase title = phrase_over(memory, sizeof memory);
    if (target->has_signal_details && fault->number != target->signal.number)
        signal_add_title(&target->signal, &title);
    if (fault->number) {
        phrase_add(&title, title.size ? " after " : "");
        signal_add_title(fault, &title);
    }
    report->kind = signal_kind(target->signal.number);
    report->title = title.size ? report_copy_text(report, title.text, title.size) : report->kind;
}

void crash_describe(struct modules modules, const struct signal_frames *signal_frames,
                    struct report *report)
{
    struct target *target = modules.target;
    const struct architecture *architecture = target->architecture;
    struct signal_frame fault = {.state = target->threads->frozen.state};
    bool is_handled = find_handled_fault(target, signal_frames, &fault);
    report->threads->state = SIGNALLED_STATE;
    give_title(target, &fault.fault, report);
    note_add(report, SIGNAL_NOTE, signal_name(target->signal.number));
    const char *cause = signal_cause(fault.fault.number ? &fault.fault : &target->signal,
                                     architecture, &fault.state);
    if (cause)
        note_add(report, CAUSE_NOTE, cause);
    char memory[THREAD_REGISTERS_TEXT_SIZE];
    struct phrase text = phrase_over(memory, sizeof memory);
    if (is_handled) {
        signal_add_handler_note(fault.state.registers[architecture->register_count - 1], &text);
        note_add(report, HANDLER_NOTE, text.text);
        text = phrase_over(memory, sizeof memory);
    }
    thread_state_describe(architecture, &fault.state, &text);
    note_add(report, REGISTERS_NOTE, text.text);
    if (target->signal.number == SIGABRT)
        last_words_add(modules, report);
}
