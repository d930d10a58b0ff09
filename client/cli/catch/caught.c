#include "client/cli/catch/caught.h"

#include <elf.h>
#include <stdio.h>
#include <syslog.h>

#include "client/cli/catch/surroundings.h"
#include "client/cli/common/daemon_link.h"
#include "client/cli/stack/walk.h"
#include "lib/base/account.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/raw/reported_mark.h"
#include "lib/raw/signal_words.h"
#include "lib/raw/transport.h"
#include "lib/report/message.h"
#include "proto/crash_notes.h"
#include "proto/walker.h"

static char last_message[512];

/* There is no standard error to write to. */
static void take_message(void *context, const char *message)
{
    (void)context;
    snprintf(last_message, sizeof last_message, "%s", message);
    syslog(LOG_DAEMON | LOG_WARNING, "%s", message);
}

/* No daemon looks into a container's spool. */
static bool has_report_already(const struct caught *caught)
{
    Elf64_auxv_t entry;
    struct reported_mark mark = {0};
    while (read(caught->auxiliary_vector, &entry, sizeof entry) == sizeof entry)
        if (entry.a_type == AT_RANDOM &&
            pread(caught->memory, &mark, sizeof mark, (off_t)entry.a_un.a_val) != sizeof mark)
            return false;
    return mark.outcome == REPORTED_MARK_SENT ||
           (mark.outcome == REPORTED_MARK_SPOOLED && !caught_is_contained(caught));
}

/* From now on this user's symctl, and so this process too, uses the service's folders. */
static void mark_store(void)
{
    char path[64];
    snprintf(path, sizeof path, SYSTEM_STATE_DIR "/%u/" CAUGHT_MARK_NAME, geteuid());
    file_save(AT_FDCWD, path, "", 0);
}

static int walk(const struct caught *caught, struct report *report)
{
    if (caught->head < 0 || caught->memory < 0)
        return log_failure(-ESRCH, "process %d was gone before it could be read", caught->pid);
    struct walker_job job = {"a dying process",
                             "--dying",
                             caught->memory,
                             caught->head,
                             caught->root,
                             caught->files,
                             .file_count = caught->file_count};
    return walk_notes(&job, geteuid(), report);
}

/* A crash whose stacks cannot be read is still a crash. */
static void describe_without_stacks(const struct caught *caught, struct report *report)
{
    report_deinit(report);
    transport_make_id(report->id);
    report->tool = OWN_TOOL;
    report->kind = signal_kind(caught->signal) ?: "crash";
    report->title = arena_printf(&report->arena, "%s in %s", report->kind, caught->name);
    report->process.pid = (uint32_t)caught->inner_pid;
    report->process.program = caught->name;
    report_add_note(report, SIGNAL_NOTE, signal_name(caught->signal) ?: "");
    report_add_note(report, MISSING_NOTE, arena_copy_string(&report->arena, last_message));
}

/* Reading an address that is not mapped is an error, and the end of the file means that none is. */
static bool has_memory_still(const struct caught *caught)
{
    char byte;
    return pread(caught->memory, &byte, 1, 0) != 0;
}

static int spool(struct report *report)
{
    AUTO_BUFFER struct buffer message = {0};
    int fds[WIRE_DESCRIPTORS_MAX];
    int error = report_to_message(report, &message, fds);
    struct bytes bytes = buffer_bytes(&message);
    if (error >= 0)
        error = transport_spool(&(struct outgoing){.pieces = &bytes, .piece_count = 1});
    return error < 0 ? log_error(error, "the report of a crash is lost: cannot spool it") : 0;
}

/* A private daemon stands in for a service that is stopped or was never started. It gets the
 * modules as descriptors, which a spool could not keep. The process waits for that daemon to end,
 * so that a crash loop cannot pile them up. */
static int submit(struct report *report)
{
    struct daemon_link link;
    if (daemon_link_init(&link) < 0)
        return spool(report);
    int result = daemon_link_submit(&link, report);
    daemon_link_deinit(&link);
    return result;
}

int caught_report(void)
{
    static struct caught caught;
    if (read(STDIN_FILENO, &caught, sizeof caught) != sizeof caught ||
        caught.file_count > CAUGHT_FILES_MAX || fcntl(caught.hold, F_SETFD, FD_CLOEXEC) < 0)
        return EXIT_FAILURE;
    log_observe(take_message, NULL);
    if (has_report_already(&caught))
        return EXIT_SUCCESS;
    mark_store();
    AUTO_REPORT struct report report = report_empty();
    if (walk(&caught, &report) < 0)
        describe_without_stacks(&caught, &report);
    else if (!has_memory_still(&caught))
        report_add_note(&report, MISSING_NOTE,
                        "the process could not wait until all its stacks were read");
    if (!account_limit_capabilities(0))
        return EXIT_FAILURE;
    surroundings_add(&caught, &report);
    return submit(&report) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
