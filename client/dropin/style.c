#include "client/dropin/style.h"

#include <stdlib.h>

#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/symbols/demangle.h"

size_t style_file_start(const struct style *style, const char *file, size_t directory_length)
{
    if (style->files == FILES_BASE)
        return (size_t)(file_base_name(file) - file);
    return style->files == FILES_RELATIVE ? strnlen(file, directory_length) : 0;
}

/* What follows the last "::" outside brackets. An operator's own brackets need not pair. */
static const char *last_component(const char *name)
{
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at && strncmp(start, "operator", strlen("operator")) != 0; at++) {
        depth += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
        if (depth == 0 && at[0] == ':' && at[1] == ':')
            start = at + 2;
    }
    return start;
}

void style_add_short_name(const char *name, struct buffer *out)
{
    AUTO_BUFFER struct buffer scoped = {0};
    bool was_mangled = demangle(name, DEMANGLE_NAME_ONLY, &scoped);
    buffer_add_text(out, last_component(was_mangled ? buffer_text(&scoped) : name));
}

static void style_add_text(struct symbols *symbols, const char *text, bool demangle,
                           struct buffer *out)
{
    struct bytes printable = symbols_printable(symbols, text, demangle);
    buffer_add(out, printable.data, printable.size);
}

void style_add_function(const struct style *style, struct symbols *symbols, const char *name,
                        struct buffer *out)
{
    if (style->names != NAMES_SHORT || !name) {
        style_add_text(symbols, name, style->demangle, out);
        return;
    }
    AUTO_BUFFER struct buffer short_name = {0};
    style_add_short_name(name, &short_name);
    escape_text(out, ESCAPE_LINE, short_name.size ? buffer_text(&short_name) : "??");
}

void style_add_file(const struct style *style, struct symbols *symbols, const char *file,
                    size_t directory_length, struct buffer *out)
{
    const char *shown = file ? file + style_file_start(style, file, directory_length) : NULL;
    style_add_text(symbols, shown, false, out);
}

void style_add_discriminator(const struct source_frame *frame, struct buffer *out)
{
    if (frame->discriminator)
        buffer_printf(out, " (discriminator %u)", frame->discriminator);
}
