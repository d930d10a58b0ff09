/* Compilers count columns in bytes, and SARIF in characters. Only the source tells one from the
 * other. */
#pragma once

#include "client/cli/export/source_lines.h"

/* The column in code points, or 0 if the file cannot be read, is not UTF-8 there, or lacks it. */
uint32_t columns_convert(struct source_lines *sources, const char *path, uint32_t line,
                         uint32_t column);
