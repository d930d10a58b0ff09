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
