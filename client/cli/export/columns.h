/* Compilers count columns in bytes, and SARIF in characters. Only the source tells one from the
 * other. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/table.h"

/* Each file is read once. All zero is an empty one. */
struct columns {
    struct table files;
    struct arena arena;
};

void columns_deinit(struct columns *columns);

/* The column in code points, or 0 if the file cannot be read, is not UTF-8 there, or lacks it. */
uint32_t columns_convert(struct columns *columns, const char *path, uint32_t line, uint32_t column);
