#include "client/preload/sanitizer/run_folder.h"

#include <limits.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/sysmacros.h>

#include "client/shim/phrase.h"
#include "client/shim/system_call.h"
#include "proto/places.h"

enum {
    NULL_DEVICE = 1 << 8 | 3
};

static void name_status(const struct stat *status, char name[RUN_STREAM_NAME_SIZE])
{
    struct phrase phrase = phrase_over(name, RUN_STREAM_NAME_SIZE);
    phrase_add_number(&phrase, status->st_dev, 16, 0);
    phrase_add(&phrase, ":");
    phrase_add_number(&phrase, status->st_ino, 16, 0);
}

void run_name_stream(int fd, char name[RUN_STREAM_NAME_SIZE])
{
    struct stat status = {0};
    system_stat(fd, "", &status);
    name_status(&status, name);
}

enum audience run_audience_of(int fd, const char *run_stream)
{
    struct stat status;
    if (system_stat(fd, "", &status) < 0 ||
        (S_ISCHR(status.st_mode) && status.st_rdev == NULL_DEVICE))
        return AUDIENCE_NOBODY;
    char name[RUN_STREAM_NAME_SIZE];
    name_status(&status, name);
    const char *rest = phrase_after(run_stream, name);
    return rest && !*rest ? AUDIENCE_RUN : AUDIENCE_READER;
}

static struct log_progress read_progress(int done)
{
    struct log_progress progress = {0};
    SYSTEM_CALL(lseek, done, 0, SEEK_SET);
    SYSTEM_CALL(read, done, &progress, sizeof progress);
    return progress;
}

int run_open_progress(const char *path, struct log_progress *progress)
{
    char memory[RUN_PATH_SIZE];
    struct phrase name = phrase_over(memory, sizeof memory);
    phrase_add(&name, path);
    phrase_add(&name, RUN_DONE_SUFFIX);
    int done = name.cut ? -ENAMETOOLONG : system_open(AT_FDCWD, name.text, O_RDWR | O_CREAT);
    if (done >= 0)
        *progress = read_progress(done);
    return done;
}

static const char *after_placeholder(const char *text)
{
    const char *rest = phrase_after(text, PLACEHOLDER_CODE);
    if (!rest)
        rest = phrase_after(text, PLACEHOLDER_DATA);
    while (rest && ((*rest >= '0' && *rest <= '9') || (*rest >= 'a' && *rest <= 'f')))
        rest++;
    return rest;
}

/* Returns the new size. `text` has a NUL after it. */
static size_t remove_placeholders(char *text, size_t size)
{
    char *out = text;
    for (const char *at = text, *rest; at < text + size;) {
        if ((rest = phrase_after(at, " in ")) && (rest = after_placeholder(rest))) {
            if (*rest == ' ')
                *out++ = ' ';
            at = rest;
        } else if ((rest = after_placeholder(at))) {
            for (const char *unknown = "<null>"; *unknown; unknown++)
                *out++ = *unknown;
            at = rest;
        } else {
            *out++ = *at++;
        }
    }
    return (size_t)(out - text);
}

static bool has_room(int target, bool wait)
{
    struct pollfd watched = {.fd = target, .events = POLLOUT};
    struct kernel_time none = {0};
    return SYSTEM_CALL(ppoll, &watched, 1, wait ? NULL : &none) > 0;
}

/* A stream that refuses the text would have refused the runtime too, so errors are dropped. */
static void write_all(int target, const char *text, size_t size)
{
    for (size_t done = 0; done < size;) {
        long written = SYSTEM_CALL(write, target, text + done, size - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == -EAGAIN)
            has_room(target, true);
        else if (written != -EINTR)
            return;
    }
}

static void copy_lines(int log, uint64_t *offset, uint64_t end, int target, unsigned flags)
{
    char text[PIPE_BUF + 1];
    while (*offset < end) {
        uint64_t left = end - *offset;
        SYSTEM_CALL(lseek, log, *offset, SEEK_SET);
        long got = SYSTEM_CALL(read, log, text, left < PIPE_BUF ? left : PIPE_BUF), size = got;
        while (size > 0 && text[size - 1] != '\n')
            size--;
        if (size == 0 && (got == PIPE_BUF || flags & ECHO_ALL))
            size = got;
        if (size <= 0 || (flags & ECHO_NO_BLOCK && !has_room(target, false)))
            return;
        text[size] = '\0';
        write_all(target, text, remove_placeholders(text, (size_t)size));
        *offset += (uint64_t)size;
    }
}

void run_echo(int log, uint64_t end, int done, int target, unsigned flags)
{
    long error;
    do
        error = SYSTEM_CALL(flock, done, LOCK_EX | (flags & ECHO_NO_BLOCK ? LOCK_NB : 0));
    while (error == -EINTR);
    if (error < 0)
        return;
    struct log_progress progress = read_progress(done);
    if (!(flags & ECHO_SKIP_COLLECTED))
        copy_lines(log, &progress.echoed, end, target, flags);
    else if (progress.echoed < progress.collected)
        progress.echoed = progress.collected;
    SYSTEM_CALL(lseek, done, offsetof(struct log_progress, echoed), SEEK_SET);
    SYSTEM_CALL(write, done, &progress.echoed, sizeof progress.echoed);
    SYSTEM_CALL(flock, done, LOCK_UN); /* a fork in the meantime would keep it past a close */
}
