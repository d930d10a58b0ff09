#include "client/cli/stack/walk.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>

#include "client/cli/stack/core_file.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/report/threads.h"
#include "proto/walker.h"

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
    report->title = arena_printf(&report->arena, "%s%zu thread%s %s",
                                 deadlocked ? "deadlock of " : "", count, plural(count), when);
}

int walk_snapshot(const struct snapshot *snapshot, uint64_t hung_seconds, struct report *report)
{
    /* The walker's message has none of this, and would clear it. */
    struct report_process process = report->process;
    const char *test = report->test;
    struct walker_job job = {process.program,  "--live",
                             snapshot->memory, snapshot->file,
                             snapshot->root,   .may_download = snapshot->may_download};
    int error = walker_run(&job, report);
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

int walk_notes(const struct walker_job *job, uid_t owner, struct report *report)
{
    int error = walker_run(job, report);
    if (error < 0)
        return error;
    walk_name_jit_frames(report, &(struct perf_owner){job->root < 0 ? AT_FDCWD : job->root,
                                                      (int)report->process.pid, owner, 0});
    if (!report_is_of_signal(report))
        give_title(report, "core", "in a core");
    return 0;
}

int walk_core(const char *path, struct core_options options, struct report *report)
{
    AUTO_CLOSE int root =
        options.sysroot ? open(options.sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (options.sysroot && root < 0)
        return log_error(negative_errno(), "cannot use %s as the sysroot", options.sysroot);
    struct core_file core;
    int error = core_file_open(path, &core);
    if (error < 0)
        return error;
    AUTO_CLOSE int fd = core.fd;
    AUTO_FREE char *place = realpath(strcmp(path, "-") == 0 ? "/dev/stdin" : path, NULL);
    struct walker_job job = {core.name,
                             "--core",
                             -1,
                             fd,
                             root,
                             .folder = place ? dirname(place) : NULL,
                             .trusts_files = options.trusts_files,
                             .may_download = true};
    if ((error = walk_notes(&job, core.owner, report)) < 0)
        return error;
    if (core.is_damaged)
        report_add_note(
            report, MISSING_NOTE,
            "it could not be unpacked to its end, so its memory may be incomplete or wrong");
    for (size_t i = 0; i < report->note_count; i++)
        if (strcmp(report->notes[i].key, MISSING_NOTE) == 0)
            log_message("%s: %s", core.name, report->notes[i].value);
    return 0;
}
