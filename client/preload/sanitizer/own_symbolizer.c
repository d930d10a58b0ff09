#include "client/preload/sanitizer/own_symbolizer.h"

#include "client/preload/common/helper.h"
#include "client/shim/isolate.h"
#include "lib/raw/installation.h"
#include "lib/raw/phrase.h"
#include "lib/raw/settings.h"
#include "lib/raw/system_call.h"
#include "lib/raw/transport.h"
#include "proto/places.h"

enum {
    START_SECONDS = 10,
    VARIABLES_MAX = 512,
};

struct start {
    const char *program, *host;
    int listener;
    const char *environment[VARIABLES_MAX + 1];
};

static char address[64];

/* The child in between ends at once, so the process never gets a SIGCHLD for the symbolizer. */
static void start_orphan(void *argument)
{
    const struct start *start = argument;
    helper_start((const char *[]){start->program, start->host, NULL}, start->environment,
                 start->listener);
}

static void choose_environment(struct start *start)
{
    size_t count = 0;
    for (char **entry = environ; entry && *entry && count < VARIABLES_MAX; entry++)
        if (!phrase_after(*entry, "LD_"))
            start->environment[count++] = *entry;
    start->environment[count] = NULL;
}

static int start_symbolizer(void)
{
    char program[PATH_MAX];
    struct start start;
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
