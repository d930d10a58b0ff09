#include "client/cli/run/activity.h"

#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/snapshot/task_status.h"

enum {
    TEXT_SIZE = 8192,
    PATH_SIZE = 64,
    ARGUMENT_COUNT = 6,
    CONTENDED_MUTEX = 2, /* the value at which glibc's lock waits */
};

enum timeout {
    NO_TIMEOUT,
    TIMEOUT_IN_MILLISECONDS, /* negative for none */
    TIMEOUT_BY_POINTER,      /* NULL for none */
};

static const struct call {
    long number;
    enum activity_wait wait;
    enum timeout timeout;
    unsigned timeout_argument;
    bool reads_first_argument;
} calls[] = {
    {SYS_wait4, .wait = WAITS_FOR_CHILD},
    {SYS_waitid, .wait = WAITS_FOR_CHILD},
    {SYS_rt_sigsuspend, .wait = WAITS_FOR_CHILD},
    {SYS_rt_sigtimedwait, .wait = WAITS_FOR_CHILD},
    {SYS_nanosleep, .wait = WAITS_FOR_TIME},
    {SYS_clock_nanosleep, .wait = WAITS_FOR_TIME},
    {SYS_restart_syscall, .wait = WAITS_FOR_TIME},
    {SYS_read, WAITS_FOR_DATA, .reads_first_argument = true},
    {SYS_readv, WAITS_FOR_DATA, .reads_first_argument = true},
    {SYS_splice, WAITS_FOR_DATA, .reads_first_argument = true},
    {SYS_tee, WAITS_FOR_DATA, .reads_first_argument = true},
    {SYS_recvfrom, WAITS_FOR_DATA, .reads_first_argument = true},
    {SYS_recvmsg, WAITS_FOR_DATA, .reads_first_argument = true},
    {SYS_sendto, .wait = WAITS_FOR_DATA},
    {SYS_sendmsg, .wait = WAITS_FOR_DATA},
    {SYS_accept, .wait = WAITS_FOR_DATA},
    {SYS_accept4, .wait = WAITS_FOR_DATA},
    {SYS_ppoll, WAITS_FOR_DATA, TIMEOUT_BY_POINTER, 2, false},
    {SYS_pselect6, WAITS_FOR_DATA, TIMEOUT_BY_POINTER, 4, false},
    {SYS_epoll_pwait, WAITS_FOR_DATA, TIMEOUT_IN_MILLISECONDS, 3, false},
#ifdef SYS_poll /* AArch64 has only the newer calls. */
    {SYS_poll, WAITS_FOR_DATA, TIMEOUT_IN_MILLISECONDS, 2, false},
    {SYS_select, WAITS_FOR_DATA, TIMEOUT_BY_POINTER, 4, false},
    {SYS_epoll_wait, WAITS_FOR_DATA, TIMEOUT_IN_MILLISECONDS, 3, false},
#endif
};

/* "" if the file cannot be read. */
static char *read_text(int folder, const char *name, char text[TEXT_SIZE])
{
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text, TEXT_SIZE - 1);
    text[size > 0 ? size : 0] = '\0';
    return text;
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static uint64_t pipe_at(int folder, int fd)
{
    char name[PATH_SIZE];
    snprintf(name, sizeof name, "fd/%d", fd);
    struct stat status;
    return fstatat(folder, name, &status, 0) == 0 && S_ISFIFO(status.st_mode) ? status.st_ino : 0;
}

static bool has_timeout(const struct call *call, const uint64_t *arguments)
{
    uint64_t value = arguments[call->timeout_argument];
    if (call->timeout == TIMEOUT_IN_MILLISECONDS)
        return (int32_t)value >= 0;
    return call->timeout == TIMEOUT_BY_POINTER && value != 0;
}

static unsigned futex_wait(const uint64_t *arguments)
{
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    if (arguments[3])
        return WAITS_FOR_TIME;
    bool is_mutex = operation == FUTEX_LOCK_PI ||
                    (operation == FUTEX_WAIT && (uint32_t)arguments[2] == CONTENDED_MUTEX);
    return is_mutex ? WAITS_FOR_MUTEX : 0;
}

/* Returns what the thread waits for. Its file has the call's number, and then the arguments. */
static unsigned add_thread(struct activity *activity, int thread)
{
    char text[TEXT_SIZE], *rest;
    long number = strtol(read_text(thread, "syscall", text), &rest, 10);
    if (rest == text)
        return *text ? WAITS_NOT : WAITS_FOR_CHILD;
    uint64_t arguments[ARGUMENT_COUNT];
    for (size_t i = 0; i < ARGUMENT_COUNT; i++)
        arguments[i] = strtoull(rest, &rest, 16);
    if (number == SYS_futex)
        return futex_wait(arguments);
    const struct call *call = calls;
    while (call < calls + COUNT_OF(calls) && call->number != number)
        call++;
    if (call == calls + COUNT_OF(calls))
        return 0;
    if (call->wait == WAITS_FOR_DATA && !has_timeout(call, arguments))
        activity->progress +=
            number_after(read_text(thread, "status", text), "\nvoluntary_ctxt_switches:");
    if (!call->reads_first_argument)
        return call->wait;
    int fd = (int)arguments[0];
    if (!activity->read_pipe)
        activity->read_pipe = pipe_at(thread, fd);
    return fd == STDIN_FILENO ? call->wait | WAITS_FOR_STDIN : call->wait;
}

struct activity activity_read(int pid)
{
    char path[PATH_SIZE], text[TEXT_SIZE];
    AUTO_CLOSE int process = task_open(pid, "", O_PATH);
    if (process < 0)
        return (struct activity){0};
    read_text(process, "io", text);
    struct activity activity = {
        .progress = number_after(text, "rchar:") + number_after(text, "wchar:"),
        .output_pipes = {pipe_at(process, STDOUT_FILENO), pipe_at(process, STDERR_FILENO)}};
    AUTO_DIRECTORY DIR *threads = NULL;
    file_list_directory(process, "task", &threads);
    for (int id; (id = task_next_id(threads));) {
        snprintf(path, sizeof path, "task/%d", id);
        AUTO_CLOSE int thread = openat(process, path, O_PATH | O_CLOEXEC);
        unsigned waits = thread < 0 ? 0 : add_thread(&activity, thread);
        activity.waits |= waits;
        if (id == pid)
            activity.main_waits = waits;
    }
    return activity;
}
