#include "client/cli/common/progress_bar.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/escape.h"

enum {
    WIDTH = 30,
    DEFAULT_COLUMNS = 80,
    PAUSE_MICROSECONDS = MICROSECONDS_PER_SECOND / 10,
};

void progress_bar_draw(struct progress_bar *bar, size_t done, size_t count, const char *name)
{
    uint64_t now = clock_monotonic();
    struct winsize window;
    bool is_due = *name || now - bar->last_drawn >= PAUSE_MICROSECONDS;
    if (!is_due || strcmp(getenv("TERM") ?: "", "dumb") == 0 ||
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0)
        return;
    bar->last_drawn = now;
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%zu/%zu [", done, count);
    for (size_t i = 0; i < WIDTH; i++)
        buffer_add_char(&line, i * count < done * WIDTH ? '#' : '.');
    escape_format(&line, "] %s", name);
    /* A line that wrapped could not be drawn over. */
    fprintf(stderr, "\r%.*s\033[K", (window.ws_col ?: DEFAULT_COLUMNS) - 1, buffer_text(&line));
}

void progress_bar_erase(const struct progress_bar *bar)
{
    if (bar->last_drawn)
        fputs("\r\033[K", stderr);
}
