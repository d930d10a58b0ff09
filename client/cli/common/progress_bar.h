/* A bar on standard error, if that is a terminal. All zero is one that has not been drawn. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct progress_bar {
    uint64_t last_drawn;
};

/* It draws at most ten times a second, so it may be called for each item. */
void progress_bar_draw(struct progress_bar *bar, size_t done, size_t count);
void progress_bar_erase(const struct progress_bar *bar);
