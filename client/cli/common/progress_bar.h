/* A bar on standard error, if that is a terminal. All zero is one that has not been drawn. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct progress_bar {
    uint64_t last_drawn;
};

/* Draws it with the name of an item that is being worked on. For "" it draws at most ten times a
 * second, so it may be called for each of many small items. */
void progress_bar_draw(struct progress_bar *bar, size_t done, size_t count, const char *name);
void progress_bar_erase(const struct progress_bar *bar);
