#include "client/preload/sanitizer/transcript.h"

#include <pthread.h>

#include "client/preload/sanitizer/batch.h"
#include "client/preload/sanitizer/caller.h"
#include "client/preload/sanitizer/description.h"
#include "client/preload/sanitizer/modules.h"
#include "lib/raw/confinement.h"
#include "lib/raw/phrase.h"
#include "lib/raw/process.h"
#include "lib/raw/run_link.h"
#include "lib/raw/settings.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

/* ASan and LSan print this ahead of a header. TSan's rule, which also ends a report, is shorter. */
#define LONG_RULE "========================"

enum {
    NULL_DEVICE = 1 << 8 | 3
};

/* Where a runtime's output leads. */
enum destination {
    TO_ANYONE,  /* a parent's pipe, a file, a terminal: anyone may read it */
    TO_RUN,     /* the stderr of `symctl run` itself */
    TO_NOWHERE, /* closed, or /dev/null */
};

/* These are of the thread that printed last, and of its last finding. */
static struct {
    pthread_t thread;
    int pid;
    enum destination destination;
    bool is_posted; /* all of it so far is in the mailbox. A private process posts nothing */
    bool is_fatal;
    bool defers;      /* the runtime gets placeholders for names */
    bool lacks_names; /* it has had some */
    bool is_in_finding;
} last;

static int fatal_pid;

/* The files that the run has yet to open, and the end of the last message that it must take first.
 */
static STARTUP_LARGE struct {
    int fds[2 * WIRE_DESCRIPTORS_MAX];
    size_t count;
    uint64_t position;
} owed;

static bool defer_mode_is(const char *mode)
{
    return phrase_equals(settings_get(SETTING_DEFER) ?: "auto", mode);
}

/* A log_path has no descriptor until its first text. A process that may not ask is taken to have
 * kept the stderr that it was given. */
static enum destination find_destination(const struct runtime *runtime)
{
    struct stat status;
    int fd = runtime->report_fd ? *runtime->report_fd : STDERR_FILENO;
    if (system_calls_are_barred || fd < 0)
        return fd == STDERR_FILENO ? TO_RUN : TO_ANYONE;
    int error = system_stat(fd, "", &status);
    if (error < 0)
        return error == -EBADF ? TO_NOWHERE : TO_ANYONE;
    if (S_ISCHR(status.st_mode) && status.st_rdev == NULL_DEVICE)
        return TO_NOWHERE;
    char name[RUN_STREAM_NAME_SIZE];
    run_link_name_stream(&status, name);
    return phrase_equals(settings_get(SETTING_RUN_STDERR) ?: "", name) ? TO_RUN : TO_ANYONE;
}

static bool run_can_write(const struct runtime *runtime, enum destination destination)
{
    return destination == TO_RUN && runtime->capture == CAPTURE_BEFORE_WRITE &&
           !system_calls_are_barred;
}

/* Whether nobody but the run would notice placeholders in the runtime's text. */
static bool is_seen_only_by_run(const struct runtime *runtime, enum destination destination)
{
    return run_mailbox && mailbox_is_open(run_mailbox) && !process_is_private() &&
           (run_can_write(runtime, destination) ||
            (destination == TO_NOWHERE && runtime->report_fd));
}

static unsigned flags_of(struct runtime *runtime)
{
    const struct runtime_options *options = &runtime->options;
    unsigned flags = runtime_is_fuzzer ? RUN_PART_FUZZER : 0;
    if (last.destination == TO_RUN)
        flags |= run_can_write(runtime, TO_RUN) ? RUN_PART_UNWRITTEN : RUN_PART_WRITTEN;
    if (last.lacks_names || options->no_symbolize || defer_mode_is("always"))
        flags |= RUN_PART_LACKS_NAMES;
    if (last.is_fatal)
        flags |= RUN_PART_FATAL;
    if (!options->no_summary)
        flags |=
            RUN_PART_HAS_SUMMARY | (runtime_is_gcc(runtime) ? 0 : RUN_PART_UNDEFINED_HAS_SUMMARY);
    if (options->undefined_prints_stack)
        flags |= RUN_PART_UNDEFINED_HAS_STACK;
    return flags;
}

/* Starts a message of the calling thread's stream. */
static bool begin_message(struct wire_writer *message, int pid)
{
    static uint32_t program;
    if (!run_mailbox)
        return false;
    if (!program)
        program = __atomic_add_fetch(&run_mailbox->joined, 1, __ATOMIC_RELAXED);
    struct {
        uint32_t program, pid;
        uint64_t thread;
    } id = {program, (uint32_t)pid, (uintptr_t)pthread_self()};
    return description_begin(message, (const uint8_t *)&id);
}

static void settle_with_run(void)
{
    if (run_mailbox) {
        mailbox_wait(run_mailbox, owed.position);
        mailbox_wake(run_mailbox);
    }
    while (owed.count)
        system_close(owed.fds[--owed.count]);
}

static bool post_text(struct runtime *runtime, const char *piece, bool describes)
{
    struct wire_writer message;
    if (!begin_message(&message, confinement_pid()))
        return false;
    unsigned flags = flags_of(runtime) | (describes ? RUN_PART_DESCRIBES : 0);
    if (describes)
        description_add_process(&message, runtime);
    int *fds = owed.fds + owed.count;
    size_t fd_count = description_add_modules(&message, fds);
    owed.count += fd_count;
    struct bytes text = {(const uint8_t *)piece, __builtin_strlen(piece)};
    description_end_with_log(&message, text.size);
    uint64_t end = run_link_post(
        (struct run_part){.kind = RUN_PART_TEXT, .detail = (uint16_t)flags},
        &(struct outgoing){(struct bytes[]){{message.data, message.size}, text}, 2, fds, fd_count});
    /* After any line the runtime may return to the program, whose next output must come later. A
     * runtime that is ending the process does so only after its last words. */
    bool keeps_order = flags & RUN_PART_UNWRITTEN && !(flags & RUN_PART_LACKS_NAMES) &&
                       phrase_find(piece, "\n") && !phrase_find(piece, LONG_RULE);
    if (end && (fd_count || keeps_order))
        owed.position = end;
    if (!end || !last.is_fatal || owed.count > WIRE_DESCRIPTORS_MAX ||
        phrase_find(piece, "ABORTING\n") || phrase_find(piece, "Exiting\n"))
        settle_with_run();
    else if (describes || fd_count)
        mailbox_wake(run_mailbox);
    return end;
}

static void begin_finding(struct runtime *runtime, enum cue cue)
{
    last.is_in_finding = cue;
    last.is_posted = !process_is_private();
    last.is_fatal = cue == CUE_FATAL;
    last.lacks_names = last.defers = last.is_fatal &&
                                     is_seen_only_by_run(runtime, last.destination) &&
                                     !defer_mode_is("never") && !runtime->options.needs_names &&
                                     !runtime_may_have_reader(runtime);
    if (last.is_fatal)
        fatal_pid = last.pid;
}

/* Returns whether the piece is in the mailbox. */
static bool pass_on(struct runtime *runtime, const char *piece, enum cue cue)
{
    int pid = confinement_pid();
    bool is_new_thread = last.thread != pthread_self() || last.pid != pid;
    if (is_new_thread || !last.is_fatal)
        last.destination = find_destination(runtime);
    /* A check can fail inside a fatal report, if the bug has damaged the runtime's own data. */
    bool describes =
        is_new_thread || (cue && !(last.is_fatal && phrase_find(piece, "CHECK failed")));
    last.thread = pthread_self();
    last.pid = pid;
    if (describes)
        begin_finding(runtime, cue);
    if (phrase_after(piece, "SUMMARY: "))
        last.defers = last.is_in_finding = false;
    /* A report's modules are known from the runtime's questions, unless it asks none. */
    if (!runtime->has_asked && (cue == CUE_MINIMAL || phrase_after(piece, FIRST_FRAME)))
        modules_find_all();
    last.is_posted = last.is_posted && post_text(runtime, piece, describes);
    last.defers &= last.is_posted;
    return last.is_posted;
}

void transcript_add(struct runtime *runtime, const char *text, bool is_written)
{
    enum cue cue = cue_find(runtime, text);
    bool is_posted = pass_on(runtime, text, cue);
    if (!is_written) {
        if (!is_posted || !run_can_write(runtime, last.destination))
            runtime->write(text);
        runtime->remove_colours((char *)text);
    }
    if (!is_posted)
        batch_add(runtime, text, cue, last.destination == TO_RUN);
}

static void post_without_text(struct wire_writer *message, enum run_part_kind kind, unsigned flags)
{
    struct bytes piece = {message->data, message->size};
    run_link_send((struct run_part){.kind = kind, .detail = (uint16_t)flags},
                  &(struct outgoing){&piece, 1, NULL, 0});
}

void transcript_end(bool is_dying)
{
    if (last.pid != confinement_pid())
        return;
    if (is_dying)
        fatal_pid = last.pid;
    struct wire_writer message;
    if (begin_message(&message, confinement_pid()))
        post_without_text(&message, RUN_PART_END, is_dying ? RUN_PART_FATAL : 0);
    settle_with_run();
    batch_end(is_dying);
    last.thread = 0;
}

void transcript_leave(void)
{
    struct wire_writer message;
    if (last.thread != pthread_self() || !last.is_posted || !begin_message(&message, last.pid))
        return;
    run_put_part(&message, &(struct run_part){.kind = RUN_PART_END});
    mailbox_post(run_mailbox, &(struct bytes){message.data, message.size}, 1);
    last.thread = 0;
}

void transcript_note_file(const char *path)
{
    struct wire_writer message;
    if (!begin_message(&message, confinement_pid()))
        return;
    wire_put_input(&message, path, WIRE_NO_SIZE);
    post_without_text(&message, RUN_PART_FILE, 0);
}

void transcript_forget(void)
{
    last.thread = 0;
    last.is_fatal = last.defers = false;
    fatal_pid = 0;
    owed.count = owed.position = 0;
    batch_forget();
}

bool transcript_is_fatal(void)
{
    return fatal_pid && fatal_pid == confinement_pid();
}

bool transcript_is_reporting(void)
{
    return last.is_in_finding && last.thread == pthread_self();
}

enum naming transcript_choose_naming(struct runtime *runtime)
{
    if (last.defers && transcript_is_reporting())
        return NAMING_PLACEHOLDER;
    if (!defer_mode_is("always") || !run_mailbox || system_calls_are_barred || caller_wants_names())
        return NAMING_REAL;
    return is_seen_only_by_run(runtime, find_destination(runtime)) ? NAMING_PLACEHOLDER
                                                                   : NAMING_NONE;
}
