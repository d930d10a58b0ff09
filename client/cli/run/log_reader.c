#include "client/cli/run/log_reader.h"

#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include "client/cli/run/description.h"
#include "daemon/base/cleanup.h"
#include "daemon/base/clock.h"
#include "daemon/base/file.h"
#include "daemon/base/log.h"
#include "daemon/report/sanitizer/sanitizer.h"

enum {
    REPORT_SIZE_MAX = 64 * 1024 * 1024, /* a longer one is cut in two */
    DESCRIPTION_SIZE_MAX = 64 * 1024 * 1024,
    MAPS_SIZE_MAX = 16 * 1024 * 1024,
    LONG_REPORT_SIZE = 32 * 1024,
    PAUSE_MS = 200,
    /* Some reports have no last line, and end with a silence. */
    SILENCE_MS = 2 * 1000,
    SILENCE_IF_UNFINISHED_MS = 30 * 1000,
};

struct reading {
    struct log_folder *folder;
    const struct log_file *log;
    int fd;
    struct log_progress progress;
    struct buffer description;
};

static const char *name_beside(const struct log_file *log, const char *suffix, char name[PATH_MAX])
{
    snprintf(name, PATH_MAX, "%s%s", log->name, suffix);
    return name;
}

static void load_description(struct reading *reading)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%.*s", RUN_IMAGE_LENGTH, reading->log->name);
    file_load(reading->folder->fd, name, DESCRIPTION_SIZE_MAX, &reading->description);
    file_load(reading->folder->fd, name_beside(reading->log, RUN_ABOUT_SUFFIX, name),
              DESCRIPTION_SIZE_MAX, &reading->description);
    held_files_receive(&reading->folder->held);
}

/* A damaged description costs the report its names, but not its text. */
static void hand_over_report(struct reading *reading, struct bytes text)
{
    if (!reading->description.size)
        load_description(reading);
    AUTO_REPORT struct report report;
    report_init(&report);
    if (description_apply(&report, buffer_bytes(&reading->description),
                          reading->progress.collected + text.size) < 0) {
        log_message("cannot read the description of process %u: %s", reading->log->pid,
                    report.error);
        report_deinit(&report);
        report_init(&report);
    }
    description_open_modules(&report, &reading->folder->held, reading->log->image);
    report.process.pid = reading->log->pid;
    report_set_log(&report, text);
    reading->folder->sink.take_report(reading->folder->sink.context, &report);
}

static void hand_over(struct reading *reading, struct bytes text)
{
    if (sanitizer_is_report(text))
        hand_over_report(reading, text);
    else if (!reading->log->is_users && reading->progress.echoed <= reading->progress.collected)
        reading->folder->sink.take_text(reading->folder->sink.context, text);
    reading->progress.collected += text.size;
}

/* A process that waits for a name holds a lock on its log. */
static bool has_fallen_silent(const struct reading *reading, struct bytes rest)
{
    struct stat status;
    if (fstat(reading->fd, &status) < 0 ||
        (uint64_t)status.st_size != reading->progress.collected + rest.size)
        return false;
    uint64_t needed_ms = sanitizer_is_unfinished(rest) ? SILENCE_IF_UNFINISHED_MS
                         : reading->log->is_overtaken  ? 0
                                                       : SILENCE_MS;
    bool silent = clock_real() >= file_stamp_of(&status).modified_ns / 1000 + needed_ms * 1000 &&
                  flock(reading->fd, LOCK_EX | LOCK_NB) == 0;
    if (silent)
        flock(reading->fd, LOCK_UN);
    return silent;
}

static int read_reports(struct reading *reading, bool all)
{
    AUTO_BUFFER struct buffer text = {0};
    for (bool more = true; more;) {
        buffer_clear(&text);
        if (lseek(reading->fd, (off_t)reading->progress.collected, SEEK_SET) < 0)
            return negative_errno();
        int error = file_read_all(reading->fd, REPORT_SIZE_MAX, &text);
        more = error == -EFBIG;
        if (error < 0 && !more)
            return error;
        buffer_clear(&reading->description); /* it is read after the text, to cover all of it */
        for (struct cursor left = cursor_over(buffer_bytes(&text)); cursor_left(&left);) {
            struct bytes rest = {left.at, cursor_left(&left)};
            size_t size = sanitizer_first_report(rest, false);
            if (!size && (more ? rest.size == text.size : all || has_fallen_silent(reading, rest)))
                size = sanitizer_first_report(rest, true);
            if (!size)
                break;
            hand_over(reading, cursor_bytes(&left, size));
        }
    }
    return 0;
}

/* The pid may be of another namespace, or used again: the process must have the image's mapping. */
static int borrow_stderr(const struct log_file *log)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/maps", log->pid);
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, log->pid, 0);
    AUTO_BUFFER struct buffer maps = {0};
    if (process < 0 || file_load(AT_FDCWD, path, MAPS_SIZE_MAX, &maps) < 0 || !maps.size ||
        !memmem(maps.data, maps.size, log->name, RUN_IMAGE_LENGTH))
        return -1;
    return (int)syscall(SYS_pidfd_getfd, process, STDERR_FILENO, 0);
}

/* clang's runtimes tell the hooks nothing when a report that the process survives is done, and a
 * parent may be waiting to read it. What is printed after `size` was taken may be meant for a
 * stderr that replaces the one borrowed here. */
static void echo_for_process(const struct reading *reading, uint64_t size, int done)
{
    AUTO_CLOSE int target = borrow_stderr(reading->log);
    if (target < 0)
        return;
    bool shown = run_audience_of(target, reading->folder->run_stream) == AUDIENCE_RUN;
    run_echo(reading->fd, size, done, target, ECHO_NO_BLOCK | (shown ? ECHO_SKIP_COLLECTED : 0));
}

/* The kernel gives a read lease only on a file that nobody has open for writing. */
static bool has_no_writer(int fd)
{
    fcntl(fd, F_SETSIG, SIGURG); /* for a lease that is broken: unlike SIGIO, it is ignored */
    bool leased = fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
    if (leased)
        fcntl(fd, F_SETLEASE, F_UNLCK);
    return leased;
}

static void remove_log(const struct log_folder *folder, const struct log_file *log)
{
    char name[PATH_MAX];
    unlinkat(folder->fd, log->name, 0);
    unlinkat(folder->fd, name_beside(log, RUN_ABOUT_SUFFIX, name), 0);
    unlinkat(folder->fd, name_beside(log, RUN_DONE_SUFFIX, name), 0);
}

/* A long report that is still being written is read again only when it has doubled. */
static bool is_worth_reading(const struct log_progress *progress, const struct stat *status)
{
    uint64_t pending = progress->examined - progress->collected;
    return progress->examined < progress->collected + LONG_REPORT_SIZE ||
           (uint64_t)status->st_size >= progress->examined + pending ||
           clock_real() >= file_stamp_of(status).modified_ns / 1000 + PAUSE_MS * 1000;
}

static int collect(struct reading *reading, bool all)
{
    const struct log_file *log = reading->log;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", reading->folder->path, log->name);
    struct stat status;
    AUTO_CLOSE int done = run_open_progress(path, &reading->progress);
    if (done < 0 || fstat(reading->fd, &status) < 0)
        return done < 0 ? done : negative_errno();
    bool has_ended =
        log->has_ended || (!log->is_users && status.st_size > 0 && has_no_writer(reading->fd));
    struct log_progress before = reading->progress;
    int error = 0;
    if (all || has_ended || is_worth_reading(&before, &status)) {
        error = read_reports(reading, all || has_ended);
        reading->progress.examined = (uint64_t)status.st_size;
    }
    if (has_ended && error == 0) {
        remove_log(reading->folder, log);
        return 0;
    }
    size_t own = offsetof(struct log_progress, collected); /* the process writes what precedes it */
    if (memcmp(&before, &reading->progress, sizeof before) != 0 &&
        pwrite(done, (char *)&reading->progress + own, sizeof before - own, (off_t)own) < 0)
        return negative_errno();
    if (!log->is_users && reading->progress.echoed < (uint64_t)status.st_size)
        echo_for_process(reading, (uint64_t)status.st_size, done);
    return error;
}

void log_reader_collect(struct log_folder *folder, const struct log_file *log, bool all)
{
    AUTO_CLOSE int fd = file_open_regular(folder->fd, log->name, 0);
    struct reading reading = {.folder = folder, .log = log, .fd = fd};
    int error = fd < 0 ? fd : collect(&reading, all);
    if (error < 0)
        log_error(error, "cannot read the sanitizer's log %s/%s", folder->path, log->name);
    buffer_deinit(&reading.description);
}
