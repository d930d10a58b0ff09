#include "lib/log/editor.h"

void editor_init(struct editor *editor, struct span line, struct buffer *scratch,
                 struct buffer *out)
{
    struct span plain = span_without_colours(line, scratch);
    *editor = (struct editor){line, span_without_line_ending(plain), plain.at != line.at, out};
}

static void advance(struct editor *editor, const char *position, bool keep)
{
    struct span *original = &editor->original;
    while (editor->text.at < position) {
        size_t colour = editor->has_colours ? span_colour_size(*original) : 0;
        size_t plain = colour ? 0 : editor->has_colours ? 1 : (size_t)(position - editor->text.at);
        buffer_add(editor->out, original->at, keep ? colour + plain : colour);
        original->at += colour + plain;
        editor->text.at += plain;
    }
}

void editor_keep(struct editor *editor, const char *position)
{
    advance(editor, position, true);
}

void editor_cut(struct editor *editor, struct span part)
{
    advance(editor, part.at, true);
    advance(editor, part.end, false);
}

void editor_finish(struct editor *editor)
{
    buffer_add_span(editor->out, editor->original);
}

void editor_finish_line(struct editor *editor)
{
    editor_finish(editor);
    if (!span_ends(editor->original, "\n"))
        buffer_add_char(editor->out, '\n');
}
