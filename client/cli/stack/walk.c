#include "client/cli/stack/walk.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/report/message.h"
#include "lib/report/threads.h"
#include "proto/walker.h"

enum {
    WALKER_SECONDS_MAX = 120,
    OUTPUT_SIZE_MAX = INT_MAX,
    FIRST_SPARE_FD = WALKER_SNAPSHOT_FD + 1,
};

struct walk {
    const char *subject; /* for messages */
    int memory, snapshot;
    const char *options[2]; /* each can be NULL, and then ends the list */
};

static pid_t start_walker(const struct walk *walk, int output)
{
    AUTO_BUFFER struct buffer program = {0};
    int error = file_find_installed(WALKER_PROGRAM, &program);
    /* Moving one of these into its place must not close another. */
    AUTO_CLOSE int spare_output = fcntl(output, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
    AUTO_CLOSE int spare_snapshot = fcntl(walk->snapshot, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, walk->memory, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, spare_output, WALKER_OUTPUT_FD);
    if (spare_snapshot >= 0)
        posix_spawn_file_actions_adddup2(&actions, spare_snapshot, WALKER_SNAPSHOT_FD);
    const char *arguments[] = {buffer_text(&program), walk->options[0], walk->options[1], NULL};
    pid_t pid = -1;
    error =
        error
            ?: -posix_spawn(&pid, *arguments, &actions, NULL, (char **)arguments, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    return error < 0 ? log_error(error, "cannot start " WALKER_PROGRAM) : pid;
}

/* The walker writes only when it is done. */
static int run_walker(const struct walk *walk, struct buffer *output)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return log_error(negative_errno(), "cannot start " WALKER_PROGRAM);
    AUTO_CLOSE int reader = ends[0];
    pid_t pid = start_walker(walk, ends[1]);
    close(ends[1]);
    if (pid < 0)
        return pid;
    bool is_late =
        poll(&(struct pollfd){.fd = reader, .events = POLLIN}, 1, WALKER_SECONDS_MAX * 1000) == 0;
    int error = is_late ? -ETIME : file_read_all(reader, OUTPUT_SIZE_MAX, output), status = 0;
    if (error < 0)
        kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    if (error < 0)
        return log_error(error, "cannot walk the stacks of %s", walk->subject);
    if (WIFEXITED(status) && WEXITSTATUS(status) == WALKER_EXIT_REFUSED && output->size)
        log_message("%s: %s", walk->subject, buffer_text(output));
    else if (status)
        log_message("the walker failed on %s: %s", walk->subject,
                    WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave no reason");
    return status ? -EINVAL : 0;
}

static int open_file(struct report *report, const struct module_file *file, struct bytes path)
{
    struct file_stamp stamp;
    AUTO_CLOSE int fd = file_open_stamped(report_copy_text(report, path.data, path.size), &stamp);
    return fd >= 0 && file_stamp_same_contents(&stamp, &file->stamp) ? take_fd(&fd) : -1;
}

static int open_copy(struct bytes copy)
{
    AUTO_CLOSE int fd = memfd_create("symd-image", MFD_CLOEXEC);
    return fd >= 0 && file_write_all(fd, copy.data, copy.size) == 0 &&
                   fchmod(fd, WIRE_COPY_MODE) == 0
               ? take_fd(&fd)
               : -1;
}

static void open_modules(struct report *report, struct cursor records)
{
    struct cursor fields;
    size_t opened = 0;
    for (uint16_t type;
         opened < WIRE_DESCRIPTORS_MAX && wire_next_record(&records, &type, &fields);) {
        uint16_t number = cursor_u16(&fields);
        struct bytes bytes = wire_get_string(&fields);
        struct module_file *file =
            number < report->module_count ? &report->modules[number].file : NULL;
        if (!file || file->fd >= 0)
            continue;
        file->fd = type == WALKER_COPY ? open_copy(bytes) : open_file(report, file, bytes);
        opened += file->fd >= 0;
    }
}

static int read_report(const struct walk *walk, struct report *report)
{
    AUTO_BUFFER struct buffer output = {0};
    int error = run_walker(walk, &output);
    if (error < 0)
        return error;
    struct wire_header header;
    struct cursor rest = cursor_over(buffer_bytes(&output));
    if (!wire_get_header(cursor_bytes(&rest, WIRE_HEADER_SIZE), &header))
        return log_error(-EBADMSG, "cannot read what the walker found in %s", walk->subject);
    if ((error = report_from_records(report, cursor_bytes(&rest, header.size), NULL, 0)) < 0) {
        log_message("%s: %s", walk->subject, report->error);
        return error;
    }
    open_modules(report, rest);
    return 0;
}

static uint64_t address_of(const struct report_frame *frame)
{
    return frame->pc - (frame->kind == FRAME_RETURN);
}

void walk_name_jit_frames(struct report *report, const struct perf_owner *owner)
{
    AUTO_FREE struct perf_names *names = calloc(1, sizeof *names);
    for (size_t i = 0; names && i < report->stack_count; i++)
        for (size_t j = 0; j < report->stacks[i].frame_count; j++)
            if (report->stacks[i].frames[j].module == REPORT_NO_MODULE)
                perf_names_want(names, address_of(&report->stacks[i].frames[j]));
    if (!names || !names->count)
        return;
    perf_names_load(names, owner);
    for (size_t i = 0; i < report->stack_count; i++) {
        for (size_t j = 0; j < report->stacks[i].frame_count; j++) {
            struct report_frame *frame = &report->stacks[i].frames[j];
            const char *name = perf_names_get(names, address_of(frame));
            struct source_frame *source = name ? report_name_frame(report, frame) : NULL;
            if (source)
                source->function = report_copy_text(report, name, strlen(name));
        }
    }
}

/* For a report that is not of a signal. */
static void give_title(struct report *report, const char *kind, const char *when)
{
    report_link_threads(report);
    size_t deadlocked = 0;
    for (size_t i = 0; i < report->thread_count; i++)
        deadlocked += report->threads[i].is_deadlocked;
    size_t count = deadlocked ?: report->thread_count;
    report->kind = deadlocked && strcmp(kind, "hang") != 0 ? "deadlock" : kind;
    report->title =
        arena_printf(&report->arena, "%s%zu thread%s %s", deadlocked ? "deadlock of " : "", count,
                     count == 1 ? "" : "s", when);
}

int walk_snapshot(const struct snapshot *snapshot, uint64_t hung_seconds, struct report *report)
{
    /* The walker's message has none of this, and would clear it. */
    struct report_process process = report->process;
    const char *test = report->test;
    struct walk walk = {process.program, snapshot->memory, snapshot->file, {"--live"}};
    int error = read_report(&walk, report);
    if (error < 0)
        return error;
    process.pid = report->process.pid;
    process.machine = report->process.machine;
    report->process = process;
    report->test = test;
    walk_name_jit_frames(report, &(struct perf_owner){snapshot->root, snapshot->inner_pid,
                                                      snapshot->uid, snapshot->start_ms});
    if (hung_seconds)
        give_title(report, "hang",
                   arena_printf(&report->arena, "in a hang, after %" PRIu64 " s", hung_seconds));
    else
        give_title(report, "stack", "in a live process");
    return 0;
}

int walk_core(const char *path, bool trusts_files, struct report *report)
{
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
    struct stat status;
    if (fd == -ENODEV) {
        log_message("%s is not a regular file: save the core to one first", path);
        return fd;
    }
    if (fd < 0 || fstat(fd, &status) < 0)
        return log_error(fd < 0 ? fd : negative_errno(), "cannot read %s", path);
    struct walk walk = {path, fd, -1, {"--core", trusts_files ? "--trust-files" : NULL}};
    int error = read_report(&walk, report);
    if (error < 0)
        return error;
    walk_name_jit_frames(
        report, &(struct perf_owner){AT_FDCWD, (int)report->process.pid, status.st_uid, 0});
    if (!report_is_of_signal(report))
        give_title(report, "core", "in a core");
    for (size_t i = 0; i < report->note_count; i++)
        if (strcmp(report->notes[i].key, MISSING_NOTE) == 0)
            log_message("%s: %s", path, report->notes[i].value);
    return 0;
}
