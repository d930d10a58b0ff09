#include "daemon/catcher/reporter.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "daemon/catcher/head.h"
#include "lib/base/account.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"
#include "lib/base/service_folders.h"
#include "lib/config/settings.h"
#include "lib/snapshot/mappings.h"
#include "proto/catcher.h"

enum {
    REPORTER_SECONDS_MAX = 300,
    MAPS_SIZE_MAX = 256 << 20,
    DESCRIPTORS_WANTED = 4 * CAUGHT_FILES_MAX,
};

/* Lets the reporter inherit the descriptor. */
static int passed(int fd)
{
    return fd >= 0 && fcntl(fd, F_SETFD, 0) == 0 ? fd : -1;
}

/* Only root can open a mapped file that has been deleted or replaced. */
static void open_code_files(struct caught *caught)
{
    AUTO_BUFFER struct buffer maps = {0};
    file_load(caught->process, "maps", MAPS_SIZE_MAX, &maps);
    struct mappings mappings = {0};
    mappings_parse(&mappings, buffer_span(&maps));
    for (size_t i = 0; i < mappings.count && caught->file_count < CAUGHT_FILES_MAX; i++) {
        const struct mapping *mapping = &mappings.items[i];
        char name[64];
        snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
        int fd = mapping->is_code ? passed(file_open_regular(caught->process, name, 0)) : -1;
        if (fd >= 0)
            caught->files[caught->file_count++] = (struct caught_file){mapping->start, fd};
    }
    arena_deinit(&mappings.arena);
}

static void describe(const struct crash *crash, struct caught *caught)
{
    caught->pid = (int)crash_number(crash, 'P');
    caught->inner_pid = (int)crash_number(crash, 'p');
    caught->signal = (int)crash_number(crash, 's');
    snprintf(caught->name, sizeof caught->name, "%s", crash_text(crash, 'e'));
    snprintf(caught->host, sizeof caught->host, "%s", crash_text(crash, 'h'));
    caught->process = passed(crash->process);
    caught->memory = openat(crash->process, "mem", O_RDONLY);
    caught->auxiliary_vector = openat(crash->process, "auxv", O_RDONLY);
    caught->root = openat(crash->process, "root", O_PATH);
    caught->directory = openat(crash->process, "cwd", O_PATH);
    open_code_files(caught);
}

/* Without these folders the reporter tries the user's home. */
static void make_folders(uid_t owner)
{
    struct settings settings;
    settings_load(&settings, SYSTEM_CONFIG, SETTINGS_OPTIONAL, NULL);
    if (service_folders_make_shared() == 0)
        service_folders_make_for(owner, settings.users);
}

/* The core's pipe is closed before any step that the process's files could block, so that only the
 * catcher's first process, which watches the time, can keep the dying one waiting. */
static int become_reporter(const struct crash *crash, int head, int hold)
{
    static struct caught caught;
    int input = memfd_create("symd-caught", MFD_CLOEXEC);
    if (input < 0 || dup2(input, STDIN_FILENO) < 0)
        return log_error(negative_errno(), "cannot prepare the reporter");
    if (*crash_text(crash, 'F'))
        close((int)crash_number(crash, 'F'));
    setsid();
    alarm(REPORTER_SECONDS_MAX);
    umask(077);
    file_raise_descriptor_limit(DESCRIPTORS_WANTED);
    caught.head = passed(head);
    caught.hold = passed(hold);
    describe(crash, &caught);
    if (pwrite(STDIN_FILENO, &caught, sizeof caught, 0) != sizeof caught)
        return log_error(negative_errno(), "cannot prepare the reporter");

    AUTO_BUFFER struct buffer program = {0};
    int error = file_find_installed(CAUGHT_PROGRAM, &program);
    if (error < 0)
        return log_error(error, "cannot find " CAUGHT_PROGRAM " beside this program");
    uid_t owner = crash_owner(crash);
    make_folders(owner);
    /* With that capability, the walker of root's reporter gives up uid 0. */
    if ((error = account_become_keeping(owner, owner ? 0 : 1U << CAP_SETUID)) < 0)
        return error;
    /* A spooled report loses its open files, so a slow daemon gets longer than usual. */
    char *variables[] = {"SYMD_DEADLINE_MS=8000", NULL};
    execle(buffer_text(&program), buffer_text(&program), CAUGHT_OPTION, NULL, variables);
    return log_error(negative_errno(), "cannot run %s as uid %u", buffer_text(&program), owner);
}

/* The reporter is an orphan, since the earlier handler will take this process's place, and expects
 * no child. Returns the other end of its `hold`. */
static int start(const struct crash *crash, int head)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return negative_errno();
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    pid_t child = fork();
    if (child < 0)
        return negative_errno();
    if (child == 0) {
        pid_t orphan = fork();
        if (orphan == 0)
            become_reporter(crash, head, writer);
        _exit(orphan > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status ? -EAGAIN : take_fd(&reader);
}

void reporter_run(const struct crash *crash)
{
    uint64_t deadline = clock_monotonic() + (uint64_t)CATCH_HOLD_SECONDS * MICROSECONDS_PER_SECOND;
    const char *pid = crash_text(crash, 'P');
    AUTO_CLOSE int head = head_copy(deadline);
    if (head < 0)
        log_error(head, "cannot read the threads of process %s", pid);
    AUTO_CLOSE int hold = start(crash, head);
    if (hold < 0) {
        log_error(hold, "cannot report the crash of process %s", pid);
        return;
    }
    uint64_t now = clock_monotonic();
    int milliseconds = now < deadline ? (int)((deadline - now) / 1000) : 0;
    if (poll(&(struct pollfd){.fd = hold}, 1, milliseconds) == 0)
        log_message("process %s waits no longer for its report, after %d s", pid,
                    CATCH_HOLD_SECONDS);
}
