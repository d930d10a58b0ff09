#include "client/cli/run/listener.h"

#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"
#include "lib/raw/transport.h"

enum {
    STRAGGLER_WAIT_MICROSECONDS = 250 * 1000
};

static void make_key(char key[RUN_KEY_SIZE])
{
    uint8_t name[WIRE_ID_SIZE], secret[WIRE_ID_SIZE];
    transport_make_id(name);
    transport_make_id(secret);
    hex_encode(name, RUN_NAME_LENGTH / 2, key);
    hex_encode(secret, RUN_SECRET_LENGTH / 2, key + RUN_NAME_LENGTH);
    sprintf(key + RUN_NAME_LENGTH + RUN_SECRET_LENGTH, "%u", geteuid());
}

/* Its blocks are set aside now, since a write to a mapping on a full disk would kill the writer.
 * Without the file, as under a small limit on file sizes, processes use the daemon and the spool.
 */
static int make_mailbox(struct listener *listener)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/" RUN_MAILBOX_NAME, buffer_text(&listener->folder));
    listener->file = open(buffer_text(&path), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (listener->file < 0 || posix_fallocate(listener->file, 0, sizeof *listener->mailbox) != 0) {
        unlink(buffer_text(&path));
        cleanup_close(&listener->file);
    }
    void *memory = mmap(NULL, sizeof *listener->mailbox, PROT_READ | PROT_WRITE,
                        MAP_SHARED | (listener->file < 0 ? MAP_ANONYMOUS : 0), listener->file, 0);
    if (memory == MAP_FAILED)
        return log_error(negative_errno(), "cannot map %s", buffer_text(&path));
    listener->mailbox = memory;
    return 0;
}

int listener_init(struct listener *listener, bool is_gate)
{
    *listener = (struct listener)LISTENER_CLOSED;
    int error = file_make_temporary_directory("symd-run", &listener->folder);
    if (error < 0)
        return log_error(error, "cannot make %s", buffer_text(&listener->folder));
    make_key(listener->key);
    char name[sizeof RUN_DOOR_PREFIX + RUN_NAME_LENGTH];
    snprintf(name, sizeof name, RUN_DOOR_PREFIX "%.*s", RUN_NAME_LENGTH, listener->key);
    if ((listener->door = transport_listen_abstract(name)) < 0)
        return log_error(listener->door, "cannot listen on @%s", name);
    fcntl(listener->door, F_SETFL, O_NONBLOCK);
    if ((error = make_mailbox(listener)) < 0)
        return error;
    listener->mailbox->is_gate = is_gate;
    return 0;
}

static void drop_caller(struct listener *listener, size_t number)
{
    int *caller = &listener->callers[number];
    close(*caller);
    memmove(caller, caller + 1, (--listener->caller_count - number) * sizeof *caller);
}

void listener_deinit(struct listener *listener)
{
    while (listener->caller_count)
        drop_caller(listener, 0);
    cleanup_close(&listener->door);
    cleanup_close(&listener->file);
    if (listener->mailbox)
        munmap(listener->mailbox, sizeof *listener->mailbox);
    listener->mailbox = NULL;
    buffer_deinit(&listener->folder);
}

size_t listener_watch(const struct listener *listener, struct pollfd watched[LISTENER_WATCHED_MAX])
{
    *watched = (struct pollfd){.fd = listener->door, .events = POLLIN};
    for (size_t i = 0; i < listener->caller_count; i++)
        watched[i + 1] = (struct pollfd){.fd = listener->callers[i], .events = POLLIN};
    return listener->caller_count + 1;
}

/* False if the caller has said nothing yet. It gets the file opened anew, for a lock of its own. */
static bool answer(const struct listener *listener, int caller)
{
    char key[RUN_KEY_SIZE] = "", path[32];
    if (recv(caller, key, sizeof key - 1, MSG_DONTWAIT) < 0)
        return errno != EAGAIN;
    if (strcmp(key, listener->key) != 0)
        return true;
    snprintf(path, sizeof path, "/proc/self/fd/%d", listener->file);
    AUTO_CLOSE int file = open(path, O_RDWR | O_CLOEXEC);
    if (file >= 0)
        socket_send_descriptor(caller, file);
    return true;
}

void listener_answer_door(struct listener *listener)
{
    for (size_t i = listener->caller_count; i-- > 0;)
        if (answer(listener, listener->callers[i]))
            drop_caller(listener, i);
    int caller = socket_accept(listener->door);
    if (caller < 0)
        return;
    if (listener->caller_count == LISTENER_CALLERS_MAX)
        drop_caller(listener, 0);
    listener->callers[listener->caller_count++] = caller;
}

bool listener_has_processes(const struct listener *listener)
{
    bool is_held = flock(listener->file, LOCK_EX | LOCK_NB) < 0;
    flock(listener->file, LOCK_UN);
    return is_held;
}

static void interrupt(int number)
{
    (void)number;
}

void listener_wait_for_processes(const struct listener *listener)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    const struct timeval wait = {.tv_usec = STRAGGLER_WAIT_MICROSECONDS};
    setitimer(ITIMER_REAL, &(struct itimerval){wait, wait}, NULL);
    flock(listener->file, LOCK_EX);
    flock(listener->file, LOCK_UN);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sigprocmask(SIG_BLOCK, &alarm, NULL);
}
