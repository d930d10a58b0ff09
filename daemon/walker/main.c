/* symd-walker: walks the stacks of a snapshot or a core, in a sandbox. See proto/walker.h. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "daemon/walker/core.h"
#include "daemon/walker/stacks.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/file.h"
#include "lib/report/message.h"
#include "lib/sandbox/sandbox.h"
#include "proto/crash_notes.h"
#include "proto/places.h"
#include "proto/walker.h"

#define MEMORY_LIMIT (UINT64_C(8) << 30)

enum {
    EXIT_USAGE = 2
};

static const char help[] =
    "Walk the stacks of a process or a core, in a sandbox. symctl runs this by "
    "itself.\vExamples:\n  symctl stack 4242\n  symctl core core.4242";

static struct target target;
static bool is_live, is_core;

static int load_snapshot(struct report *report)
{
    struct stat status;
    struct snapshot_header *header = MAP_FAILED;
    if (fstat(WALKER_SNAPSHOT_FD, &status) == 0)
        header = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, WALKER_SNAPSHOT_FD, 0);
    if (header == MAP_FAILED)
        return report_fail(report, -EIO, "its snapshot cannot be read: %s", strerror(errno));
    target.live_id = header->live_id;
    target.architecture = architecture_of(native_machine());
    target.threads = (void *)(header + 1);
    target.thread_count = header->thread_count;
    const char *maps = (const char *)(target.threads + target.thread_count),
               *stacks = maps + header->maps_size;
    target.stacks =
        (struct bytes){(const uint8_t *)stacks, (size_t)((char *)header + status.st_size - stacks)};
    mappings_parse(&target.mappings, span_between(maps, stacks));
    for (size_t i = 0; i < target.mappings.count; i++)
        if (strcmp(target.mappings.items[i].path, "[vdso]") == 0)
            target.vdso = target.mappings.items[i].start;
    report->process.pid = (uint32_t)header->pid;
    report->process.machine = native_machine();
    report->truncated = header->is_cut;
    return target.architecture
               ? 0
               : report_fail(report, -ENOEXEC, "stacks are walked only on x86-64 and AArch64");
}

/* Nothing but its own handler has a reason to raise the signal of a fault. */
static void note_handler(const struct fatal_signal *signal, struct report *report)
{
    const struct report_stack *stack = report->stacks;
    report->threads->state = SIGNALLED_STATE;
    for (size_t i = 1;
         i < stack->frame_count && signal_is_raised(signal) && signal->number != SIGABRT; i++) {
        if (stack->frames[i].kind == FRAME_EXACT) {
            char memory[128];
            struct phrase text = phrase_over(memory, sizeof memory);
            signal_add_handler_note(stack->frames[i].pc, &text);
            note_add(report, HANDLER_NOTE, text.text);
            break;
        }
    }
}

static void note_files(struct modules modules, struct report *report)
{
    for (size_t i = 0; i < modules.count && report->note_count < WIRE_NOTES_MAX; i++) {
        const struct walked_module *module = &modules.items[i];
        if (module->number == REPORT_NO_MODULE || module->source || module->copy.size)
            continue;
        if (module->has_doubtful_file)
            note_missing(report,
                         "it has no build-id for %s: if that is still the same build, "
                         "--trust-files gives its names",
                         module->first->path);
        else
            note_missing(report,
                         "%s is gone or is of another build, so stacks may end there or skip "
                         "frames: put the old file beside the core",
                         module->first->path);
    }
}

static void write_record(enum walker_record_type type, int module, struct bytes bytes)
{
    uint8_t memory[WIRE_RECORD_HEADER_SIZE + 2 + 4];
    struct wire_writer head = {memory, sizeof memory, 0};
    wire_put_integer(&head, type, 2);
    wire_put_integer(&head, 2 + 4 + bytes.size, 4);
    wire_put_integer(&head, (uint64_t)module, 2);
    wire_put_integer(&head, bytes.size, 4);
    file_write_all(WALKER_OUTPUT_FD, memory, sizeof memory);
    file_write_all(WALKER_OUTPUT_FD, bytes.data, bytes.size);
}

static int walk(struct report *report)
{
    struct fatal_signal signal = {0};
    if (is_core && core_read(&target, &signal, report) < 0)
        return -EINVAL;
    struct modules modules = modules_find_all(&target);
    if (stacks_walk(&target, modules, report) < 0)
        return -EINVAL;
    if (signal.number)
        note_handler(&signal, report);
    if (is_core)
        note_files(modules, report);
    AUTO_BUFFER struct buffer message = {0};
    int fds[WIRE_DESCRIPTORS_MAX];
    if (report_to_message(report, &message, fds) < 0)
        return -EINVAL;
    file_write_all(WALKER_OUTPUT_FD, message.data, message.size);
    for (size_t i = 0; i < modules.count; i++) {
        const struct walked_module *module = &modules.items[i];
        if (module->number != REPORT_NO_MODULE && module->source)
            write_record(WALKER_FILE, module->number,
                         (struct bytes){(const uint8_t *)module->source, strlen(module->source)});
        else if (module->number != REPORT_NO_MODULE && module->copy.size)
            write_record(WALKER_COPY, module->number, module->copy);
    }
    return 0;
}

int main(int argc, char **argv)
{
    argp_program_version = "symd-walker (symd) " SYMD_VERSION;
    argp_err_exit_status = EXIT_USAGE;
    const struct option_row rows[] = {{"live", .given = &is_live},
                                      {"core", .given = &is_core},
                                      {"trust-files", .given = &target.trusts_files},
                                      {0}};
    command_line_parse(&(struct command_line){.help = help, .options = rows}, argc, argv);
    if (is_live == is_core || fcntl(WALKER_OUTPUT_FD, F_GETFD) < 0)
        command_line_fail("symctl runs this program by itself");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    elf_version(EV_CURRENT);
    struct report report = report_empty();
    report.tool = OWN_TOOL;
    int error = is_live ? load_snapshot(&report) : 0;
    if (error == 0 && (error = sandbox_enter(WALKER_OUTPUT_FD, MEMORY_LIMIT)) < 0)
        report_fail(&report, error,
                    "the walker runs only under a seccomp filter, and cannot set one");
    if (error < 0 || walk(&report) < 0) {
        file_write_all(WALKER_OUTPUT_FD, report.error, strlen(report.error));
        _exit(WALKER_EXIT_REFUSED);
    }
    /* What libdwfl holds goes back to the system all at once. */
    _exit(EXIT_SUCCESS);
}
