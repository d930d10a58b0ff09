#include "lib/filter/lookahead.h"

#include "lib/log/dialect/reader.h"

#define THREAD_SUMMARY "SUMMARY: ThreadSanitizer: "

/* Each byte is searched once, however many headers ask. */
static void look_ahead(struct lookahead *ahead, const char *from)
{
    size_t passed = 0;
    while (passed < ahead->count && ahead->lines[passed].at < from)
        passed++;
    ahead->count -= passed;
    memmove(ahead->lines, ahead->lines + passed, ahead->count * sizeof *ahead->lines);
    struct span *text = &ahead->unsearched;
    text->at = text->at < from ? from : text->at;
    while (ahead->count < LOOKAHEAD_SUMMARIES && !span_is_empty(*text)) {
        const char *found = span_find(*text, THREAD_SUMMARY);
        const char *newline = found ? span_find_last(span_between(text->at, found), "\n") : NULL;
        text->at = newline ? newline + 1 : found ? text->at : text->end;
        ahead->count += span_take_line(text, &ahead->lines[ahead->count]);
    }
}

bool lookahead_note_paths(struct lookahead *ahead, const char *from, struct process *process)
{
    look_ahead(ahead, from);
    AUTO_BUFFER struct buffer scratch = {0};
    size_t own[OWN_SUMMARIES_MAX], count = 0;
    for (size_t i = 0; i < ahead->count && count <= process->open_reports; i++) {
        struct span line = span_without_colours(ahead->lines[i], &scratch);
        struct prefix_key key;
        prefix_key_init(&key, span_before(line, THREAD_SUMMARY));
        if (count < OWN_SUMMARIES_MAX && prefix_key_equal(&key, &process->key))
            own[count++] = i;
    }
    for (size_t i = count; i--;) {
        struct log_line summary = log_line_of(span_without_colours(ahead->lines[own[i]], &scratch));
        if (summary.kind == LINE_SUMMARY && !span_is_empty(summary.place.module))
            process_add_path(process, summary.place.module);
    }
    return count;
}

bool lookahead_note_jvm_paths(struct span rest, bool is_signal, struct process *process)
{
    const char *end = rest.end;
    /* Up to the next such line, so that no byte is searched again and again. */
    rest = span_before(rest, is_signal ? ") at pc=0x" : "Native frames: (");
    struct span frames = span_before(rest, "Dynamic libraries:"), text;
    struct span mappings = {frames.end, rest.end};
    AUTO_BUFFER struct buffer name = {0};
    for (int searches = 0; searches < PROCESS_PATHS_MAX && !span_is_empty(mappings) &&
                           span_take_line(&frames, &text);) {
        struct log_line line = log_line_of(span_without_line_ending(text));
        if (line.kind != LINE_FRAME || span_is_empty(line.place.module) ||
            process_find_path(process, line.place.module))
            continue;
        searches++;
        buffer_clear(&name);
        buffer_add_char(&name, '/');
        buffer_add_span(&name, line.place.module);
        buffer_add_text(&name, span_ends(text, "\r\n") ? "\r" : "\n");
        struct span before = span_before(mappings, buffer_text(&name));
        const char *root = before.end == mappings.end ? NULL : span_find_last(before, " /");
        if (root)
            process_add_path(process, span_between(root + 1, before.end + name.size - 1));
    }
    return rest.end != end || span_find(mappings, "VM Arguments:");
}
