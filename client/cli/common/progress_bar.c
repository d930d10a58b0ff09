#include "client/cli/common/progress_bar.h"

#include <stdio.h>
#include <unistd.h>

#include "lib/base/clock.h"

enum {
    WIDTH = 30,
    PAUSE_MICROSECONDS = MICROSECONDS_PER_SECOND / 10,
};

void progress_bar_draw(struct progress_bar *bar, size_t done, size_t count)
{
    static const char full[WIDTH + 1] = "##############################";
    uint64_t now = clock_monotonic();
    if (!count || now - bar->last_drawn < PAUSE_MICROSECONDS)
        return;
    bar->last_drawn = now;
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r[%-*.*s] %zu/%zu", WIDTH, (int)(done * WIDTH / count), full, done,
                count);
}

void progress_bar_erase(const struct progress_bar *bar)
{
    if (bar->last_drawn && isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}
