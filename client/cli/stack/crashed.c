#include "client/cli/stack/crashed.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "client/cli/stack/walk.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/raw/crashed.h"
#include "lib/report/message.h"

/* The number in `report` of a module of `others`, which is added if it is new. */
static int adopt_module(struct report *report, const struct report *others, int number)
{
    if (number == REPORT_NO_MODULE)
        return number;
    const struct report_module *module = &others->modules[number];
    for (size_t i = 0; i < report->module_count; i++)
        if (report->modules[i].start == module->start)
            return (int)i;
    struct report_module *added = report_add_module(report);
    if (!added)
        return REPORT_NO_MODULE;
    *added = *module;
    added->file.fd = -1;
    return (int)report->module_count - 1;
}

static void adopt_stack(struct report *report, const struct report *others,
                        const struct report_stack *stack)
{
    struct report_stack *added = report_add_stack(report);
    if (!added)
        return;
    added->thread = stack->thread;
    added->truncated = stack->truncated;
    for (size_t i = 0; i < stack->frame_count; i++) {
        struct report_frame *frame = report_add_frame(report, added);
        if (!frame)
            return;
        *frame = stack->frames[i];
        frame->module = adopt_module(report, others, frame->module);
    }
}

static void add_mutex(struct report *report, uint64_t address, int module)
{
    for (size_t i = 0; i < report->location_count; i++)
        if (report->locations[i].address == address)
            return;
    struct report_location *location = report_add_location(report, LOCATION_PENDING);
    if (location) {
        location->address = address;
        location->module = module;
    }
}

/* `report` then points into `others`. */
static void adopt_threads(struct report *report, const struct report *others)
{
    for (size_t i = 0; i < others->stack_count; i++)
        adopt_stack(report, others, &others->stacks[i]);
    for (size_t i = 0; i < others->thread_count; i++) {
        struct report_thread *thread = report_add_thread(report);
        if (thread)
            *thread = others->threads[i];
    }
    for (size_t i = 0; i < others->location_count; i++)
        add_mutex(report, others->locations[i].address,
                  adopt_module(report, others, others->locations[i].module));
    report->truncated |= others->truncated;
}

/* The signalled thread itself may have been waiting for one. */
static void find_own_mutex(struct report *report, struct crashed *crashed)
{
    const struct architecture *architecture = architecture_of(native_machine());
    uint32_t holder = 0;
    uint64_t mutex = architecture
                         ? thread_state_find_mutex(architecture, &crashed->state,
                                                   snapshot_read_memory, &crashed->thread, &holder)
                         : 0;
    if (!mutex || !report->thread_count)
        return;
    report->threads->mutex = mutex;
    report->threads->holder = holder;
    add_mutex(report, mutex, REPORT_NO_MODULE);
}

static void add_from_outside(struct report *report, struct report *others, struct crashed *crashed)
{
    find_own_mutex(report, crashed);
    AUTO_SNAPSHOT struct snapshot snapshot;
    int error = snapshot_take_others(&snapshot, crashed->pid, crashed->thread, others);
    if (error == 0)
        error = walk_snapshot(&snapshot, 0, others);
    walk_name_jit_frames(
        report, &(struct perf_owner){AT_FDCWD, crashed->pid, geteuid(), snapshot.start_ms});
    if (error == 0)
        adopt_threads(report, others);
    else if (error != -ESRCH)
        report_add_note(report, THREADS_NOTE,
                        "the other threads could not be stopped: the process has a tracer already, "
                        "or may not be traced");
}

/* In a /proc of another pid namespace, the process's pid would name a stranger. */
static bool has_own_proc(void)
{
    char name[16] = "";
    return readlink("/proc/self", name, sizeof name - 1) > 0 && strtol(name, NULL, 10) == getpid();
}

/* A filter that the process was started under may answer ptrace with death. */
static bool survives_tracing(void)
{
    pid_t child = prctl(PR_GET_SECCOMP) > 0 ? fork() : -1;
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        ptrace(PTRACE_SEIZE, 0, NULL, NULL);
        process_vm_readv(0, NULL, 0, NULL, 0, 0);
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    if (child > 0)
        waitpid(child, &status, 0);
    return status == 0;
}

int crashed_add_threads(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    AUTO_BUFFER struct buffer input = {0}, output = {0};
    struct crashed crashed;
    const size_t records_start = sizeof crashed + WIRE_HEADER_SIZE;
    if (lseek(STDIN_FILENO, 0, SEEK_SET) < 0 ||
        file_read_all(STDIN_FILENO, WIRE_MESSAGE_MAX, &input) < 0 || input.size < records_start ||
        !has_own_proc())
        return EXIT_FAILURE;
    memcpy(&crashed, input.data, sizeof crashed);
    AUTO_REPORT struct report others = report_empty(), report = report_empty();
    memcpy(report.id, input.data + records_start - WIRE_ID_SIZE, WIRE_ID_SIZE);
    struct bytes records = {(uint8_t *)input.data + records_start, input.size - records_start};
    if (report_from_records(&report, records, NULL, 0) < 0)
        return EXIT_FAILURE;
    if (survives_tracing())
        add_from_outside(&report, &others, &crashed);
    else
        report_add_note(&report, THREADS_NOTE,
                        "the other threads could not be stopped: a seccomp filter forbids ptrace");

    int fds[WIRE_DESCRIPTORS_MAX];
    if (report_to_message(&report, &output, fds) < 0 || ftruncate(STDIN_FILENO, 0) < 0 ||
        lseek(STDIN_FILENO, 0, SEEK_SET) < 0 ||
        file_write_all(STDIN_FILENO, output.data, output.size) < 0)
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
