/* A folder for the fuzzers whose parsers read files. */
#pragma once

#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"

static struct buffer scratch_path;

static inline void scratch_remove(void)
{
    file_remove_directory(AT_FDCWD, buffer_text(&scratch_path));
}

/* Makes the folder on the first call. It is removed at exit, if only files are left in it. */
static inline int scratch_open(void)
{
    static int folder = -1;
    if (folder < 0) {
        if (file_make_temporary_directory("symd-fuzz", &scratch_path) < 0 ||
            (folder = file_make_directory(buffer_text(&scratch_path))) < 0)
            abort();
        atexit(scratch_remove);
    }
    return folder;
}
