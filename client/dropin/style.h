/* How the drop-ins print names and files. */
#pragma once

#include "lib/local/local_cache.h"

enum name_style {
    NAMES_LINKAGE,
    NAMES_SHORT, /* without scopes and parameters */
    NAMES_NONE,
};

enum file_style {
    FILES_FULL,
    FILES_RELATIVE, /* without the compilation directory */
    FILES_BASE,
};

enum layout {
    LAYOUT_LLVM,
    LAYOUT_GNU,
    LAYOUT_JSON,
};

struct style {
    enum layout layout;
    enum name_style names;
    enum file_style files;
    bool addresses, demangle, inlines, pretty, verbose, skips_line_zero;
};

/* Whether it prints where each function starts. */
static inline bool style_has_starts(const struct style *style)
{
    return style->verbose || style->layout == LAYOUT_JSON;
}

/* Where the part of `file` that the style prints begins. */
size_t style_file_start(const struct style *style, const char *file, size_t directory_length);

/* Appends the short form of a function's name, not escaped. */
void style_add_short_name(const char *name, struct buffer *out);

/* These append text for one line of output, and "??" for NULL. */
void style_add_function(const struct style *style, struct symbols *symbols, const char *name,
                        struct buffer *out);
void style_add_file(const struct style *style, struct symbols *symbols, const char *file,
                    size_t directory_length, struct buffer *out);

void style_add_discriminator(const struct source_frame *frame, struct buffer *out);
