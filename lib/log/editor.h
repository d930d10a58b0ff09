/* Copies a line and changes parts of it. Positions are in its text without colours, and the
 * colours are kept. A copy of an editor continues on its own. */
#pragma once

#include "lib/base/span.h"

struct editor {
    struct span original; /* what is left of the line, with its colours and its ending */
    struct span text;     /* the same without them */
    bool has_colours;
    struct buffer *out;
};

/* `scratch` must stay as it is while the editor is in use. */
void editor_init(struct editor *editor, struct span line, struct buffer *scratch,
                 struct buffer *out);

static inline const char *editor_line_ending(const struct editor *editor)
{
    return span_ends(editor->original, "\r\n") ? "\r\n" : "\n";
}

/* Copies the text up to `position`. */
void editor_keep(struct editor *editor, const char *position);

/* Copies the text up to `part`, and leaves that out. The caller adds what takes its place. */
void editor_cut(struct editor *editor, struct span part);

/* Copies the rest. */
void editor_finish(struct editor *editor);

/* The same for a line that another will follow, though the original may have no ending. */
void editor_finish_line(struct editor *editor);
