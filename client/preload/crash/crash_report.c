#include "client/preload/crash/crash_report.h"

#include <sys/prctl.h>

#include "client/preload/crash/exception.h"
#include "client/preload/crash/jit_names.h"
#include "client/preload/crash/last_words.h"
#include "client/preload/crash/other_threads.h"
#include "client/preload/crash/own_handler.h"
#include "client/shim/isolate.h"
#include "client/shim/registers.h"
#include "client/shim/symd.h"
#include "lib/raw/settings.h"
#include "lib/raw/signal_words.h"
#include "proto/crash_notes.h"

enum {
    /* The first is set aside at the start, for a process that has no memory left. */
    SPARE_REPORT_SIZE = 192 * 1024,
    REPORT_SIZE = 32 * 1024 * 1024,
    STEP_SECONDS = 5,
    WHAT_SECONDS = 1,
    LINE_SIZE = 256,
};

struct crash {
    struct fatal_signal signal;
    const ucontext_t *context;
    struct symd_report *report;
    int thread;
    int threads_error;
    char thread_name[16];
    char title[64];
};

static struct stat first_stderr;

static void *spare_memory; /* mapped, since a leak check reads all static memory */

void crash_report_prepare(void)
{
    spare_memory = system_map(SPARE_REPORT_SIZE);
    system_stat(STDERR_FILENO, "", &first_stderr);
}

static void read_state(const ucontext_t *context, struct thread_state *state)
{
    const struct architecture *architecture = architecture_of(native_machine());
    uintptr_t registers[REGISTER_COUNT] = {0};
    (void)registers_of_context(context, registers);
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        state->registers[i] = registers[i];
    state->call = architecture ? registers[architecture->call_number] : THREAD_NO_CALL;
}

/* The registers are those of the fault, even if a handler has run since. */
static void add_fault(const struct crash *crash)
{
    const struct architecture *architecture = architecture_of(native_machine());
    const ucontext_t *handled =
        own_handler_find_fault(&crash->signal, crash->context, crash->thread);
    struct thread_state state;
    read_state(handled ?: crash->context, &state);
    char memory[THREAD_REGISTERS_TEXT_SIZE];
    struct phrase text = phrase_over(memory, sizeof memory);
    if (handled) {
        signal_add_handler_note(state.registers[REGISTER_PC], &text);
        symd_add_note(crash->report, HANDLER_NOTE, text.text);
        text = phrase_over(memory, sizeof memory);
    }
    if (architecture) {
        thread_state_describe(architecture, &state, &text);
        symd_add_note(crash->report, REGISTERS_NOTE, text.text);
    }
}

/* What depends least on the program's memory comes first, in case a later step faults. */
static void describe(void *argument)
{
    const struct crash *crash = argument;
    struct thread_state state;
    read_state(crash->context, &state);
    const char *cause = signal_cause(&crash->signal, architecture_of(native_machine()), &state);
    symd_add_note(crash->report, SIGNAL_NOTE, signal_name(crash->signal.number));
    if (cause)
        symd_add_note(crash->report, CAUSE_NOTE, cause);
    symd_add_context_stack(crash->report, NULL, (uint64_t)crash->thread, crash->context);
    threads_add_record(crash->report, crash->thread, crash->thread_name, SIGNALLED_STATE, &state);
    add_fault(crash);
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
    crash->threads_error = threads_add_others(crash->report, crash->thread);
}

/* Under Yama a child may trace its parent only if that says so. */
static void add_other_threads(struct crash *crash)
{
    isolate_run(describe_others, crash, STEP_SECONDS);
    if (crash->threads_error == -EPERM &&
        SYSTEM_CALL(prctl, PR_SET_PTRACER, crash->signal.receiver) == 0)
        isolate_run(describe_others, crash, STEP_SECONDS);
    if (crash->threads_error)
        symd_add_note(crash->report, "threads",
                      crash->threads_error == -ENOMEM
                          ? "there was no memory for the other threads"
                          : "the other threads could not be stopped: the process has a tracer "
                            "already, or may not be traced");
}

/* A program that closed its stderr can have a data file or a connection in that place. */
static bool stderr_takes_messages(void)
{
    struct stat now;
    return system_stat(STDERR_FILENO, "", &now) == 0 &&
           ((now.st_dev == first_stderr.st_dev && now.st_ino == first_stderr.st_ino) ||
            S_ISCHR(now.st_mode) || S_ISFIFO(now.st_mode) ||
            SYSTEM_CALL(fcntl, STDERR_FILENO, F_GETFL) & O_APPEND);
}

static void tell(const struct crash *crash, int outcome)
{
    char memory[LINE_SIZE];
    struct phrase line = phrase_over(memory, sizeof memory);
    phrase_add(&line, "symd: ");
    phrase_add(&line, crash->title);
    if (outcome < 0) {
        phrase_add(&line, ": no daemon took the report, and it could not be spooled (errno ");
        phrase_add_number(&line, (uint64_t)-outcome, 10, 0);
        phrase_add(&line, "). Start symd, or set SYMD_DIR to a folder of yours.");
    } else {
        phrase_add(&line, outcome == SYMD_SENT
                              ? ": see symctl show "
                              : ": no daemon took the report, so it was spooled as ");
        phrase_add(&line, symd_id(crash->report));
    }
    phrase_add(&line, "\n");
    if (stderr_takes_messages())
        SYSTEM_CALL(write, STDERR_FILENO, line.text, line.size);
}

static void submit(void *argument)
{
    const struct crash *crash = argument;
    jit_names_add(crash->report);
    int outcome = symd_submit(crash->report, SYMD_DEFAULT_DEADLINE);
    if (outcome != SYMD_SENT || !settings_get(SETTING_RUN))
        tell(crash, outcome);
}

/* Each step gets a child: the handler may be on a small stack of the program's, and the loader's
 * tables may be damaged. */
bool crash_report(const siginfo_t *info, const ucontext_t *context)
{
    struct crash crash = {.signal = {info->si_signo, info->si_code, (uintptr_t)info->si_addr,
                                     info->si_pid, (int)SYSTEM_CALL(getpid)},
                          .context = context,
                          .thread = (int)SYSTEM_CALL(gettid)};
    SYSTEM_CALL(prctl, PR_GET_NAME, crash.thread_name);
    struct phrase title = phrase_over(crash.title, sizeof crash.title);
    signal_add_title(&crash.signal, &title);
    void *memory = system_map(REPORT_SIZE);
    crash.report = draft_begin(memory ?: spare_memory, memory ? REPORT_SIZE : SPARE_REPORT_SIZE,
                               crash.title, signal_kind(info->si_signo), OWN_TOOL);
    if (!crash.report)
        return false;
    bool isolated = isolate_run(describe, &crash, STEP_SECONDS);
    if (isolated)
        add_other_threads(&crash);
    else
        describe(&crash);
    if (isolated && info->si_signo == SIGABRT && signal_is_raised(&crash.signal))
        isolate_run(describe_exception, &crash, WHAT_SECONDS);
    if (!isolated || !isolate_run(submit, &crash, settings_deadline_ms() / 1000 + STEP_SECONDS))
        submit(&crash);
    if (memory)
        SYSTEM_CALL(munmap, memory, REPORT_SIZE);
    return isolated;
}
