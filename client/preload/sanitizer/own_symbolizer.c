#include "client/preload/sanitizer/own_symbolizer.h"

#include <sched.h>

#include "client/shim/isolate.h"
#include "client/shim/libc_direct.h"
#include "lib/raw/installation.h"
#include "lib/raw/phrase.h"
#include "lib/raw/settings.h"
#include "lib/raw/system_call.h"
#include "lib/raw/transport.h"
#include "proto/places.h"

enum {
    START_SECONDS = 10,
    STACK_SIZE = 16 * 1024,
    VARIABLES_MAX = 512,
};

struct start {
    const char *program, *host;
    int listener;
    const char *environment[VARIABLES_MAX + 1];
};

static char address[64];

/* It has the listener for its input, and must not keep the process's pipes open. */
static int execute(void *argument)
{
    const struct start *start = argument;
    SYSTEM_CALL(setsid);
    SYSTEM_CALL(dup3, start->listener, STDIN_FILENO, 0);
    int nowhere = system_open(AT_FDCWD, "/dev/null", O_WRONLY);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (SYSTEM_CALL(dup3, nowhere, fd, 0) < 0)
            system_close(fd);
    const char *arguments[] = {start->program, start->host, NULL};
    return (int)SYSTEM_CALL(execve, start->program, arguments, start->environment);
}

/* The child in between ends at once, so the process never gets a SIGCHLD for the symbolizer. */
static void start_orphan(void *start)
{
    _Alignas(16) char stack[STACK_SIZE];
    __clone(execute, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_UNTRACED, start);
}

static void choose_environment(struct start *start)
{
    size_t count = 0;
    for (char **entry = environ; entry && *entry && count < VARIABLES_MAX; entry++)
        if (!phrase_after(*entry, "LD_"))
            start->environment[count++] = *entry;
    start->environment[count] = NULL;
}

static __attribute__((noinline)) int start_symbolizer(void)
{
    static char program[PATH_MAX];
    static struct start start;
    if (!installation_find(SYMBOLIZER_PATH, program))
        return -ENOENT;
    uint8_t id[WIRE_ID_SIZE];
    transport_make_id(id);
    struct phrase name = phrase_over(address, sizeof address);
    phrase_add(&name, "symd-symbolizer-");
    phrase_add_id(&name, id);
    char memory[24];
    struct phrase host = phrase_over(memory, sizeof memory);
    phrase_add_number(&host, (uint64_t)SYSTEM_CALL(getpid), 10, 0);

    start.program = program;
    start.host = host.text;
    start.listener = transport_listen_abstract(address);
    if (start.listener < 0)
        return start.listener;
    choose_environment(&start);
    isolate_run(start_orphan, &start, START_SECONDS);
    system_close(start.listener);
    return 0;
}

static int connect_to_symbolizer(void)
{
    return transport_connect_abstract(address, (uid_t)SYSTEM_CALL(geteuid),
                                      transport_deadline(settings_deadline_ms()));
}

int own_symbolizer_connect(void)
{
    int connection = *address ? connect_to_symbolizer() : -ENOENT;
    if (connection >= 0 || connection == -EMFILE)
        return connection;
    int error = start_symbolizer();
    return error < 0 ? error : connect_to_symbolizer();
}
