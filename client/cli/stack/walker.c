#include "client/cli/stack/walker.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/span.h"
#include "lib/base/spawn.h"
#include "lib/cache/debug_files.h"
#include "lib/local/local_cache.h"
#include "lib/report/message.h"
#include "proto/walker.h"

enum {
    WALKER_SECONDS_MAX = 120,
    OUTPUT_SIZE_MAX = INT_MAX,
    ROUNDS_MAX = 32, /* each download can lead to a module that needs another */
    PLACES_MAX = WALKER_FIRST_FILE_FD + WALKER_FILES_MAX,
};

static pid_t start_walker(const struct walker_job *job, const struct cache *cache, int output)
{
    AUTO_BUFFER struct buffer program = {0};
    int error = file_find_installed(WALKER_PROGRAM, &program);
    if (error < 0)
        return error;
    if (job->file_count > WALKER_FILES_MAX)
        return -EMFILE;
    int fds[PLACES_MAX] = {job->memory,
                           -1,
                           STDERR_FILENO,
                           [WALKER_OUTPUT_FD] = output,
                           [WALKER_THREADS_FD] = job->threads,
                           [WALKER_ROOT_FD] = job->root};
    AUTO_BUFFER struct buffer variable = {0};
    buffer_add_text(&variable, WALKER_ADDRESSES "=");
    for (size_t i = 0; i < job->file_count; i++) {
        fds[WALKER_FIRST_FILE_FD + i] = job->files[i].fd;
        buffer_printf(&variable, "%" PRIx64 " ", job->files[i].address);
    }
    AUTO_ARENA struct arena arena = {0};
    const char **words = NULL;
    size_t count = 0;
    arena_append_text(&arena, &words, &count, buffer_text(&program));
    arena_append_text(&arena, &words, &count, job->mode);
    if (job->trusts_files)
        arena_append_text(&arena, &words, &count, "--trust-files");
    if (job->folder)
        arena_append_text(&arena, &words, &count, arena_printf(&arena, "--folder=%s", job->folder));
    for (size_t i = 0; cache_debug_root(cache, i); i++)
        arena_append_text(&arena, &words, &count,
                          arena_printf(&arena, "--debug-root=%s", cache_debug_root(cache, i)));
    arena_append_text(&arena, &words, &count, NULL);
    if (arena.failed)
        return -ENOMEM;
    file_raise_descriptor_limit(4 * (uint64_t)PLACES_MAX);
    return spawn_program(words, (const char *[]){buffer_text(&variable), NULL}, fds,
                         WALKER_FIRST_FILE_FD + (int)job->file_count, 0);
}

/* The walker writes only when it is done. */
static int run_once(const struct walker_job *job, const struct cache *cache, struct buffer *output)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return log_error(negative_errno(), "cannot start " WALKER_PROGRAM);
    AUTO_CLOSE int reader = ends[0];
    pid_t pid = start_walker(job, cache, ends[1]);
    close(ends[1]);
    if (pid < 0)
        return log_error(pid, "cannot start " WALKER_PROGRAM);
    bool is_late =
        poll(&(struct pollfd){.fd = reader, .events = POLLIN}, 1, WALKER_SECONDS_MAX * 1000) == 0;
    int error = is_late ? -ETIME : file_read_all(reader, OUTPUT_SIZE_MAX, output), status = 0;
    if (error < 0)
        kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    if (error < 0)
        return log_error(error, "cannot walk the stacks of %s", job->subject);
    if (WIFEXITED(status) && WEXITSTATUS(status) == WALKER_EXIT_REFUSED && output->size)
        log_message("%s: %s", job->subject, buffer_text(output));
    else if (status)
        log_message("the walker failed on %s: %s", job->subject,
                    WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave no reason");
    return status ? -EINVAL : 0;
}

static int open_file(const struct walker_job *job, const struct module_file *file, struct span path)
{
    AUTO_BUFFER struct buffer text = {0};
    int folder = span_skip(&path, WALKER_ROOT "/") ? job->root : AT_FDCWD;
    buffer_add_span(&text, path);
    AUTO_CLOSE int fd = file_open_regular(folder, buffer_text(&text), 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    struct file_stamp stamp = file_stamp_of(&status);
    return file_stamp_same_contents(&stamp, &file->stamp) ? take_fd(&fd) : -1;
}

static int open_copy(struct bytes copy)
{
    AUTO_CLOSE int fd = memfd_create("symd-image", MFD_CLOEXEC);
    return fd >= 0 && file_write_all(fd, copy.data, copy.size) == 0 &&
                   fchmod(fd, WIRE_COPY_MODE) == 0
               ? take_fd(&fd)
               : -1;
}

static int open_given(const struct walker_job *job, struct cursor field)
{
    uint16_t number = cursor_u16(&field);
    return number < job->file_count ? fcntl(job->files[number].fd, F_DUPFD_CLOEXEC, 0) : -1;
}

static void open_modules(const struct walker_job *job, struct report *report, struct cursor records)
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
        if (type == WALKER_FILE)
            file->fd = open_file(job, file, span_over(bytes));
        else if (type == WALKER_COPY)
            file->fd = open_copy(bytes);
        else if (type == WALKER_GIVEN)
            file->fd = open_given(job, cursor_over(bytes));
        opened += file->fd >= 0;
    }
}

/* Sets `records` to the walker's own, which follow its message. */
static int read_message(const struct walker_job *job, struct bytes output, struct report *report,
                        struct cursor *records)
{
    struct wire_header header;
    *records = cursor_over(output);
    if (!wire_get_header(cursor_bytes(records, WIRE_HEADER_SIZE), &header))
        return log_error(-EBADMSG, "cannot read what the walker found in %s", job->subject);
    memcpy(report->id, header.id, sizeof report->id);
    int error = report_from_records(report, cursor_bytes(records, header.size), NULL, 0);
    if (error < 0)
        log_message("%s: %s", job->subject, report->error);
    return error;
}

/* The walker has no network. Returns whether one of the files that it wants has come. */
static bool download_wanted(const struct walker_job *job, struct cache *cache, struct bytes output)
{
    AUTO_REPORT struct report report = report_empty();
    struct cursor records, fields;
    if (!job->may_download || !cache_can_download(cache) ||
        read_message(job, output, &report, &records) < 0)
        return false;
    bool has_more = false;
    for (uint16_t type; wire_next_record(&records, &type, &fields);) {
        uint16_t number = cursor_u16(&fields);
        if (number < report.module_count &&
            (type == WALKER_WANTS_PROGRAM || type == WALKER_WANTS_DEBUG_FILE))
            has_more |=
                cache_download(cache, &report.modules[number].file, type == WALKER_WANTS_PROGRAM);
    }
    return has_more;
}

int walker_run(const struct walker_job *job, struct report *report)
{
    AUTO_CACHE struct cache *cache = NULL;
    AUTO_BUFFER struct buffer output = {0};
    int error = local_cache_open((struct cache_options){0}, &cache), rounds = 0;
    if (error < 0)
        return error;
    do {
        buffer_clear(&output);
        if ((error = run_once(job, cache, &output)) < 0)
            return error;
    } while (++rounds < ROUNDS_MAX && download_wanted(job, cache, buffer_bytes(&output)));
    struct cursor records;
    if ((error = read_message(job, buffer_bytes(&output), report, &records)) == 0)
        open_modules(job, report, records);
    return error;
}
