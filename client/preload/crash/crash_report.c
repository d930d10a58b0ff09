#include "client/preload/crash/crash_report.h"

#include <dlfcn.h>
#include <sys/prctl.h>

#include "client/shim/draft.h"
#include "client/shim/isolate.h"
#include "client/shim/phrase.h"
#include "client/shim/registers.h"
#include "client/shim/settings.h"
#include "client/shim/symd.h"

enum {
    REPORT_SIZE = 192 * 1024,
    STEP_SECONDS = 5,
    NEAR_STACK_POINTER = 64 * 1024,
    LINE_SIZE = 256,
};

struct crash {
    const siginfo_t *info;
    const ucontext_t *context;
    struct symd_report *report;
    uint64_t thread;
    char thread_name[16];
    char title[64];
};

/* Where glibc leaves the words of a failed assertion or heap check, for debuggers. */
struct abort_message {
    unsigned mapping_size;
    char text[];
};

static const struct cause {
    uint8_t signal, code;
    char text[46];
} causes[] = {
    {SIGSEGV, SEGV_MAPERR, "the address is not mapped"},
    {SIGSEGV, SEGV_ACCERR, "the mapping does not permit the access"},
    {SIGSEGV, SEGV_PKUERR, "a protection key forbids the access"},
    {SIGSEGV, SI_KERNEL, "a protection fault; the address is not known"},
    {SIGBUS, BUS_ADRALN, "the address is misaligned"},
    {SIGBUS, BUS_ADRERR, "no file or memory backs the address"},
    {SIGBUS, BUS_MCEERR_AR, "a hardware memory error"},
    {SIGILL, ILL_ILLOPC, "an illegal instruction"},
    {SIGILL, ILL_ILLOPN, "an illegal instruction"},
    {SIGILL, ILL_PRVOPC, "a privileged instruction"},
    {SIGFPE, FPE_INTDIV, "integer division by zero, or its overflow"},
    {SIGFPE, FPE_INTOVF, "integer overflow"},
    {SIGFPE, FPE_FLTDIV, "floating-point division by zero"},
    {SIGFPE, FPE_FLTOVF, "floating-point overflow"},
    {SIGFPE, FPE_FLTUND, "floating-point underflow"},
    {SIGFPE, FPE_FLTRES, "an inexact floating-point result"},
    {SIGFPE, FPE_FLTINV, "an invalid floating-point operation"},
};

static struct abort_message *const *abort_message;
static struct stat first_stderr;

static void *report_memory; /* mapped, since a leak check reads all static memory */

void crash_report_prepare(void)
{
    report_memory = system_map(REPORT_SIZE);
    abort_message = dlsym(RTLD_NEXT, "__abort_msg");
    system_stat(STDERR_FILENO, "", &first_stderr);
}

static const char *name_of(int signal)
{
    static const char names[][8] = {[SIGSEGV] = "SIGSEGV",
                                    [SIGBUS] = "SIGBUS",
                                    [SIGILL] = "SIGILL",
                                    [SIGFPE] = "SIGFPE",
                                    [SIGABRT] = "SIGABRT"};
    return names[signal];
}

static const char *kind_of(int signal)
{
    return phrase_after(name_of(signal), "SIG");
}

static bool is_fault(const siginfo_t *info)
{
    return info->si_code > 0;
}

static void make_title(struct crash *crash)
{
    struct phrase title = phrase_over(crash->title, sizeof crash->title);
    phrase_add(&title, kind_of(crash->info->si_signo));
    if (is_fault(crash->info)) {
        phrase_add(&title, " on unknown address 0x");
        phrase_add_number(&title, (uintptr_t)crash->info->si_addr, 16, 12);
    } else if (crash->info->si_pid == SYSTEM_CALL(getpid)) {
        phrase_add(&title, " raised by the program");
    } else {
        phrase_add(&title, " sent by process ");
        phrase_add_number(&title, (uint32_t)crash->info->si_pid, 10, 0);
    }
}

static const char *cause_of(const struct crash *crash)
{
    const siginfo_t *info = crash->info;
    uintptr_t registers[REGISTER_COUNT] = {0}, address = (uintptr_t)info->si_addr;
    (void)registers_of_context(crash->context, registers);
    if (info->si_signo == SIGSEGV && is_fault(info) && info->si_code != SI_KERNEL &&
        registers[REGISTER_SP]) {
        if (address == registers[REGISTER_PC])
            return "a jump to an address that holds no code";
        if (address - registers[REGISTER_SP] + NEAR_STACK_POINTER < 2UL * NEAR_STACK_POINTER)
            return "the address is near the stack pointer: probably a stack overflow";
    }
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        if (causes[i].signal == info->si_signo && causes[i].code == info->si_code)
            return causes[i].text;
    return NULL;
}

static void add_abort_message(struct symd_report *report)
{
    char memory[2048];
    struct phrase message = phrase_over(memory, sizeof memory);
    if (abort_message && *abort_message)
        phrase_add(&message, (*abort_message)->text);
    while (message.size && memory[message.size - 1] == '\n')
        memory[--message.size] = '\0';
    if (message.size)
        symd_add_note(report, "message", memory);
}

/* What depends least on the program's memory comes first, in case a later step faults. */
static void describe(void *argument)
{
    const struct crash *crash = argument;
    const char *cause = cause_of(crash);
    symd_add_note(crash->report, "signal", name_of(crash->info->si_signo));
    if (cause)
        symd_add_note(crash->report, "cause", cause);
    symd_add_thread(crash->report, crash->thread, SYMD_NO_THREAD, crash->thread_name);
    symd_add_context_stack(crash->report, NULL, crash->thread, crash->context);
    if (crash->info->si_signo == SIGABRT)
        add_abort_message(crash->report);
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
    int outcome = symd_submit(crash->report, SYMD_DEFAULT_DEADLINE);
    if (outcome != SYMD_SENT || !settings_get(SETTING_RUN))
        tell(crash, outcome);
}

/* Each step gets a child: the handler may be on a small stack of the program's, and the loader's
 * tables may be damaged. */
bool crash_report(const siginfo_t *info, const ucontext_t *context)
{
    struct crash crash = {
        .info = info, .context = context, .thread = (uint64_t)SYSTEM_CALL(gettid)};
    SYSTEM_CALL(prctl, PR_GET_NAME, crash.thread_name);
    make_title(&crash);
    crash.report =
        draft_begin(report_memory, REPORT_SIZE, crash.title, kind_of(info->si_signo), "symd");
    bool isolated = isolate_run(describe, &crash, STEP_SECONDS);
    if (!isolated)
        describe(&crash);
    if (!isolated || !isolate_run(submit, &crash, settings_deadline_ms() / 1000 + STEP_SECONDS))
        submit(&crash);
    return isolated;
}
