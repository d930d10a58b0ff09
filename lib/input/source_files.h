/* The lines of source files, for output that quotes them. */
#pragma once

#include <sys/stat.h>

#include "lib/base/table.h"

/* Appends a source file, or returns false if it is empty, too large or cannot be read. */
bool source_file_read(const char *path, struct buffer *out, struct stat *status);

/* Each file is read once. All zero is an empty one. */
struct source_files {
    struct table by_path;
    size_t size; /* of all that it holds */
    struct arena arena;
};

void source_files_deinit(struct source_files *files);

/* The file's text from a line on, which counts from 1. It is empty if there is no such line, or if
 * too much has been read. */
struct span source_files_from(struct source_files *files, const char *path, uint64_t line);
