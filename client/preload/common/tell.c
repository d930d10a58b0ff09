#include "client/preload/common/tell.h"

#include "lib/raw/phrase.h"
#include "lib/raw/process.h"
#include "lib/raw/run_link.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

enum {
    LINE_SIZE = 256
};

static struct {
    dev_t device;
    ino_t inode;
} first;
static bool takes_messages = true;

void tell_look_at_stderr(void)
{
    struct stat now;
    if (system_calls_are_barred)
        return;
    takes_messages = system_stat(STDERR_FILENO, "", &now) == 0;
    if (!first.inode)
        first = takes_messages ? (__typeof__(first)){now.st_dev, now.st_ino}
                               : (__typeof__(first)){0, (ino_t)-1};
    if (takes_messages && (now.st_dev != first.device || now.st_ino != first.inode))
        takes_messages = S_ISCHR(now.st_mode) || S_ISFIFO(now.st_mode) ||
                         SYSTEM_CALL(fcntl, STDERR_FILENO, F_GETFL) & O_APPEND;
}

void tell(const char *subject, const char *words, const char *more)
{
    char memory[LINE_SIZE];
    struct phrase line = phrase_over(memory, sizeof memory);
    const char *const parts[] = {"symd: ", subject, ": ", words, more, "\n"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        phrase_add(&line, parts[i]);
    tell_look_at_stderr();
    /* A pipe that nobody empties must not keep the process from ending. */
    struct pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (takes_messages && SYSTEM_CALL(ppoll, &room, 1, (&(struct kernel_time){1, 0})) != 0)
        SYSTEM_CALL_ANYWAY(write, STDERR_FILENO, line.text, line.size);
}

/* A setuid program shows its user nothing. */
void tell_loss(const char *subject, int error)
{
    if (error == -ENOMEM)
        run_link_tell_blind(RUN_BLIND_NO_MEMORY, NULL, -1);
    if (startup_value(STARTUP_SECURE) || (run_mailbox && mailbox_is_open(run_mailbox)))
        return;
    char memory[96];
    struct phrase advice = phrase_over(memory, sizeof memory);
    phrase_add_number(&advice, (uint64_t)-error, 10, 0);
    phrase_add(&advice, "). Start symd, or set SYMD_DIR to a folder of yours.");
    if (process_is_private())
        tell(subject, "no report, since the process is not dumpable, ",
             "as after a change of user");
    else if (system_calls_are_barred)
        tell(subject, "no report, since a seccomp filter may forbid ", "what that takes");
    else if (error == -ENOMEM)
        tell(subject, "no report, since there is no memory ", "to keep it in");
    else if (error == -EXDEV)
        tell(subject, "no report, since the process has changed its root, ",
             "and no daemon's socket is in there");
    else
        tell(subject, "no daemon took the report, and it could not be spooled (errno ", memory);
}
