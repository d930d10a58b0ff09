/* idle_threads THREADS MEGABYTES: a process to be looked at. For each line of its input it prints
 * the longest time, in seconds, for which one of its threads has not run since the line before. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/base/clock.h"

enum {
    NAP_MICROSECONDS = 100
};

static _Atomic uint64_t longest;
static char *volatile ballast;

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void *watch_clock(void *unused)
{
    for (uint64_t before = clock_monotonic(); usleep(NAP_MICROSECONDS) == 0;) {
        uint64_t now = clock_monotonic();
        if (now - before > longest)
            longest = now - before;
        before = now;
    }
    return unused;
}

int main(int argc, char **argv)
{
    size_t size = argc == 3 ? strtoul(argv[2], NULL, 10) << 20 : 0;
    if (argc != 3 || !(ballast = malloc(size + 1)))
        return EXIT_FAILURE;
    memset(ballast, 1, size);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_t thread;
    for (long left = strtol(argv[1], NULL, 10) - 1; left > 0; left--)
        if (pthread_create(&thread, NULL, left == 1 ? watch_clock : idle, NULL) != 0)
            return EXIT_FAILURE;
    do
        dprintf(STDOUT_FILENO, "%f\n",
                (double)atomic_exchange(&longest, 0) / MICROSECONDS_PER_SECOND);
    while (getchar() != EOF);
    return EXIT_SUCCESS;
}
