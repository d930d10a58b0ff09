/* symd-walker: walks the stacks of a snapshot or a core, in a sandbox. See proto/walker.h. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "daemon/walker/core.h"
#include "daemon/walker/crash.h"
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
    NOBODY = 65534,
};

static const char help[] =
    "Walk the stacks of a process or a core, in a sandbox. symctl runs this by "
    "itself.\vExamples:\n  symctl stack 4242\n  symctl core core.4242";

static struct target target = {.folder = ""};
static bool is_live, is_core, is_dying;

static int load_snapshot(struct report *report)
{
    struct stat status;
    struct snapshot_header *header = MAP_FAILED;
    if (fstat(WALKER_THREADS_FD, &status) == 0)
        header = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, WALKER_THREADS_FD, 0);
    if (header == MAP_FAILED)
        return report_fail(report, -EIO, "its snapshot cannot be read: %s", strerror(errno));
    target.live_id = header->live_id;
    target.entry = header->entry;
    target.architecture = architecture_of(native_machine());
    target.threads = (void *)(header + 1);
    target.thread_count = header->thread_count;
    const char *maps = (const char *)(target.threads + target.thread_count),
               *stacks = maps + header->maps_size;
    target.stacks =
        (struct bytes){(const uint8_t *)stacks, (size_t)((char *)header + status.st_size - stacks)};
    mappings_parse(&target.mappings, span_between(maps, stacks));
    for (size_t i = 0; i < target.mappings.count; i++)
        if (strcmp(target.mappings.items[i].path, VDSO_NAME) == 0)
            target.vdso = target.mappings.items[i].start;
    report->process.pid = (uint32_t)header->pid;
    report->process.machine = native_machine();
    report->truncated = header->is_cut;
    return target.architecture
               ? 0
               : report_fail(report, -ENOEXEC, "stacks are walked only on x86-64 and AArch64");
}

static void note_files(struct modules modules, struct report *report)
{
    for (size_t i = 0; i < modules.count && report->note_count < WIRE_NOTES_MAX; i++) {
        const struct walked_module *module = &modules.items[i];
        if (module->number == REPORT_NO_MODULE || module->copy.size ||
            (module->elf && !module->has_doubtful_file))
            continue;
        if (module->has_doubtful_file)
            note_missing(report,
                         "it has no build-id for %s: if that is still the same build, "
                         "--trust-files gives its names",
                         module->file->path);
        else
            note_missing(report,
                         "%s is gone or is of another build, so stacks may end there or skip "
                         "frames: put the old file beside the core, or give --sysroot",
                         module->file->path);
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

static void write_module(const struct walked_module *module)
{
    uint16_t given = (uint16_t)(module->given - WALKER_FIRST_FILE_FD);
    if (module->source)
        write_record(WALKER_FILE, module->number,
                     (struct bytes){(const uint8_t *)module->source, strlen(module->source)});
    else if (module->given)
        write_record(WALKER_GIVEN, module->number,
                     (struct bytes){(const uint8_t *)&given, sizeof given});
    else if (module->copy.size)
        write_record(WALKER_COPY, module->number, module->copy);
    if (!module->elf)
        write_record(WALKER_WANTS_PROGRAM, module->number, (struct bytes){0});
    if (module->tables_opened == TABLE_PLACE_COUNT && !module->debug.elf &&
        *module->file->path == '/')
        write_record(WALKER_WANTS_DEBUG_FILE, module->number, (struct bytes){0});
}

static int walk(struct report *report)
{
    if (!is_live && core_read(&target, report) < 0)
        return -EINVAL;
    struct modules modules = modules_find_all(&target);
    const struct walked_module *program = modules_at(modules, target.entry);
    const struct mapping *file =
        program ? program->file : mappings_find(&target.mappings, target.entry);
    if (file && *file->path)
        report->process.program = file->path;
    struct signal_frames signal_frames = {0};
    if (stacks_walk(modules, &signal_frames, report) < 0)
        return -EINVAL;
    if (target.signal.number)
        crash_describe(modules, &signal_frames, report);
    if (!is_live)
        note_files(modules, report);
    AUTO_BUFFER struct buffer message = {0};
    int fds[WIRE_DESCRIPTORS_MAX];
    if (report_to_message(report, &message, fds) < 0)
        return -EINVAL;
    file_write_all(WALKER_OUTPUT_FD, message.data, message.size);
    for (size_t i = 0; i < modules.count; i++)
        if (modules.items[i].number != REPORT_NO_MODULE)
            write_module(&modules.items[i]);
    return 0;
}

static void add_debug_root(const struct option_row *option, const char *value)
{
    (void)option;
    arena_append_text(&target.arena, &target.debug_roots, &target.debug_root_count, value);
}

static void take_descriptors(void)
{
    struct stat root;
    target.core = is_live ? -1 : WALKER_THREADS_FD;
    target.memory = is_core ? -1 : STDIN_FILENO;
    target.has_root = fstat(WALKER_ROOT_FD, &root) == 0 && S_ISDIR(root.st_mode);
    struct span list = span_of(getenv(WALKER_ADDRESSES) ?: "");
    for (uint64_t address; span_take_hex_digits(&list, &address); span_skip(&list, " "))
        arena_append_copy(&target.arena, &target.given, &target.given_count, &address,
                          sizeof address);
}

/* Any user can make a process die, and so choose what is parsed here. */
static int confine(struct report *report)
{
    if (is_dying && geteuid() == 0 && setresuid(NOBODY, NOBODY, NOBODY) < 0)
        return report_fail(report, negative_errno(), "the walker cannot give up root's rights");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int last_fd = WALKER_ROOT_FD + (int)target.given_count;
    int error = sandbox_enter_keeping(WALKER_OUTPUT_FD, last_fd, MEMORY_LIMIT);
    if (error < 0)
        report_fail(report, error,
                    "the walker runs only under a seccomp filter, and cannot set one");
    return error;
}

int main(int argc, char **argv)
{
    argp_program_version = "symd-walker (symd) " SYMD_VERSION;
    argp_err_exit_status = EXIT_USAGE;
    const struct option_row rows[] = {{"live", .given = &is_live},
                                      {"core", .given = &is_core},
                                      {"dying", .given = &is_dying},
                                      {"folder", 0, "FOLDER", .text = &target.folder},
                                      {"debug-root", 0, "FOLDER", .read = add_debug_root},
                                      {"trust-files", .given = &target.trusts_files},
                                      {0}};
    command_line_parse(&(struct command_line){.help = help, .options = rows}, argc, argv);
    if (is_live + is_core + is_dying != 1 || fcntl(WALKER_OUTPUT_FD, F_GETFD) < 0)
        command_line_fail("symctl runs this program by itself");
    take_descriptors();
    elf_version(EV_CURRENT);
    struct report report = report_empty();
    report.tool = OWN_TOOL;
    int error = is_live ? load_snapshot(&report) : 0;
    if (error < 0 || confine(&report) < 0 || walk(&report) < 0) {
        file_write_all(WALKER_OUTPUT_FD, report.error, strlen(report.error));
        _exit(WALKER_EXIT_REFUSED);
    }
    /* What libdw holds goes back to the system all at once. */
    _exit(EXIT_SUCCESS);
}
