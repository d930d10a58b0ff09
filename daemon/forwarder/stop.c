#include "daemon/forwarder/stop.h"

#include <signal.h>
#include <unistd.h>

#include "lib/base/clock.h"

enum {
    PAUSE_MAX = MICROSECONDS_PER_SECOND / 2
};

static _Atomic uint64_t asked_at;

static void ask(int number)
{
    (void)number;
    if (!asked_at)
        asked_at = clock_monotonic();
}

void stop_listen(void)
{
    struct sigaction action = {.sa_handler = ask, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

uint64_t stop_asked_at(void)
{
    return asked_at;
}

void stop_pause(uint64_t microseconds)
{
    if (!asked_at)
        usleep(microseconds < PAUSE_MAX ? (useconds_t)microseconds : PAUSE_MAX);
}
