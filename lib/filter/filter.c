/* The way of a line: read it, note its process, replace its markup, rebuild it, collect it. */
#include <stdlib.h>

#include "lib/filter/collect.h"
#include "lib/filter/locate.h"
#include "lib/filter/lookahead.h"
#include "lib/filter/markup_output.h"
#include "lib/log/dialect/dialects.h"

enum {
    OUTPUT_BATCH_SIZE = 1024 * 1024,
    LINES_AHEAD_MAX = 8,
    UNFOLDED_PREFIX_MAX = 1024, /* each frame's line repeats it */
};

/* The text that filter_feed has not taken yet. */
struct feed {
    struct span rest;
    bool is_hurried;
    struct lookahead ahead;
};

static void end_process(void *filter, struct process *process)
{
    collect_finish(filter, process);
}

struct filter *filter_create(const struct filter_options *options)
{
    struct filter *filter = calloc(1, sizeof *filter);
    if (!filter)
        return NULL;
    filter->options = *options;
    filter->reader.only = options->markup_only ? &sanitizer_dialect : NULL;
    filter->processes.end = end_process;
    filter->processes.context = filter;
    filter->rebuilder.names = (struct names){locate_code, locate_data, filter,
                                             options->strip_path_prefix, .frames = NULL};
    return filter;
}

void filter_destroy(struct filter *filter)
{
    for (size_t i = 0; i < filter->processes.count; i++)
        process_deinit(&filter->processes.slots[i]);
    rebuild_deinit(&filter->rebuilder);
    markup_contexts_deinit(&filter->contexts);
    buffer_deinit(&filter->module_line.start);
    buffer_deinit(&filter->plain);
    buffer_deinit(&filter->converted);
    buffer_deinit(&filter->converted_plain);
    free(filter);
}

static struct span prefix_of(const struct log_line *line)
{
    return span_between(line->text.at, line->start);
}

/* False if the report's SUMMARY is worth waiting for. */
static bool note_sanitizer_header(struct filter *filter, const struct log_line *line,
                                  struct feed *feed)
{
    const struct header_line *header = &line->header;
    struct process *process = processes_enter(&filter->processes, prefix_of(line));
    bool threads = span_is(header->tool, "ThreadSanitizer");
    if (header->form == FORM_ONE_LINE)
        return true;
    /* UBSan and a killed process print no SUMMARY. */
    if (process->form == FORM_UNDEFINED || process->open_reports >= OWN_SUMMARIES_MAX)
        process->open_reports = 0;
    if (!process->open_reports) {
        process_forget_modules(process);
        if (header->pid && header->pid != process->pid)
            process_forget_paths(process);
    }
    if (threads && !filter->options.markup_only &&
        !lookahead_note_paths(&feed->ahead, feed->rest.at, process) && !feed->is_hurried &&
        span_size(feed->rest) < LOOKAHEAD_SIZE)
        return false;
    process->open_reports++;
    process->pid = header->pid ?: process->pid;
    process->form = header->form;
    buffer_clear(&process->location);
    buffer_add_span(&process->location, header->location);
    process->thread_layout = threads;
    processes_await_stack(&filter->processes, process);
    process->has_frames = false;
    return true;
}

/* Where the program was loaded shows by the first frame that has a function's name. That may come
 * after one that needs it, such as a fault on a first instruction, which glog leaves unnamed. */
static void place_program(struct filter *filter, struct process *process, struct span rest)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct span text;
    for (int i = 0; i < LINES_AHEAD_MAX && !process->mapping_count && span_take_line(&rest, &text);
         i++) {
        struct log_line next =
            log_line_of(span_without_line_ending(span_without_colours(text, &scratch)));
        if (next.kind == LINE_FRAME && span_is_empty(next.place.module))
            locate_place(filter, &next.place, &(struct located){0});
    }
}

/* Each line of a trace shows where its prefix ends, and so which process it is from. */
static void note_trace_line(struct filter *filter, const struct log_line *line, struct span rest)
{
    processes_note_stack(&filter->processes, prefix_of(line));
    struct process *process = processes_enter(&filter->processes, prefix_of(line));
    if (line->kind == LINE_HEADER) {
        process_forget_modules(process);
        if (line->header.form == FORM_TRACE)
            processes_await_stack(&filter->processes, process);
    } else if (line->kind == LINE_MODULE) {
        process_add_build_id(process, &line->place);
    } else if (filter->options.program && line->place.has_address &&
               span_is_empty(line->place.module)) {
        place_program(filter, process, rest);
    }
}

/* Gives a header's frames a line each, as Seastar does where it has the room. */
static void unfold_frames(const struct log_line *line, struct editor *editor)
{
    const char *ending = span_ends(editor->original, "\r\n") ? "\r\n" : "\n";
    struct span frames = line->header.frames_in_line;
    editor_cut(editor, frames);
    editor_finish_line(editor);
    for (struct span frame; !span_is_empty(frames = span_trim(frames)); frames.at = frame.end) {
        frame = span_before(frames, " ");
        struct span rest = {frame.end, frames.end};
        dialect_take_build_id(&rest, &(struct place){0});
        frame.end = rest.at;
        buffer_add_span(editor->out, prefix_of(line));
        buffer_add_text(editor->out, "  ");
        buffer_add_span(editor->out, frame);
        buffer_add_text(editor->out, ending);
    }
}

static void rebuild_and_collect(struct filter *filter, const struct log_line *line,
                                struct editor *editor)
{
    if (filter->options.markup_only) {
        editor_finish(editor);
        return;
    }
    rebuild_line(&filter->rebuilder, line, editor);
    if (filter->options.store)
        collect_line(filter, line);
}

static void take_converted(struct filter *filter, struct buffer *out)
{
    out->failed |= filter->converted.failed;
    for (struct span lines = buffer_span(&filter->converted), one; span_take_line(&lines, &one);) {
        struct editor editor;
        struct log_line line;
        editor_init(&editor, one, &filter->converted_plain, out);
        log_read_line(&filter->reader, editor.text, &line);
        rebuild_and_collect(filter, &line, &editor);
    }
    buffer_clear(&filter->converted);
}

static bool take_line(struct filter *filter, struct span whole, struct feed *feed,
                      struct buffer *out)
{
    struct processes *processes = &filter->processes;
    struct editor editor;
    struct log_line line;
    editor_init(&editor, whole, &filter->plain, &filter->converted);
    log_read_line(&filter->reader, editor.text, &line);
    processes_begin_line(processes, line.text);
    const char *markup = span_find_char(line.text, '{') ? span_find(line.text, "{{{") : NULL;
    if (line.kind == LINE_HEADER && line_is_sanitizers(&line) &&
        !note_sanitizer_header(filter, &line, feed))
        return false;
    if (markup)
        processes_note_stack(processes, span_between(line.text.at, markup));
    else if (line.kind != LINE_TEXT && !line_is_sanitizers(&line))
        note_trace_line(filter, &line, feed->rest);
    else if (line.kind == LINE_FRAME && !line.frame.number)
        processes_note_stack(processes, prefix_of(&line));

    bool unfolds = line.kind == LINE_HEADER && !span_is_empty(line.header.frames_in_line) &&
                   span_size(prefix_of(&line)) <= UNFOLDED_PREFIX_MAX;
    if (markup)
        markup_replace(filter, &editor);
    else
        markup_end_module_line(filter, &filter->converted);
    if (unfolds && !markup)
        unfold_frames(&line, &editor);
    take_converted(filter, out);
    editor.out = out;
    if (!markup && !unfolds)
        rebuild_and_collect(filter, &line, &editor);

    if (line.kind == LINE_SUMMARY && processes_current(processes)->open_reports)
        processes_current(processes)->open_reports--;
    return true;
}

size_t filter_feed(struct filter *filter, struct span lines, bool hurried, struct buffer *out)
{
    struct feed feed = {lines, hurried, {.unsearched = lines}};
    struct span line;
    while (out->size < OUTPUT_BATCH_SIZE && !out->failed && span_take_line(&feed.rest, &line))
        if (!take_line(filter, line, &feed, out))
            return (size_t)(line.at - lines.at);
    return (size_t)(feed.rest.at - lines.at);
}

void filter_skip(struct filter *filter, struct buffer *out)
{
    markup_end_module_line(filter, out);
}

int filter_finish(struct filter *filter, struct buffer *out)
{
    markup_end_module_line(filter, out);
    rebuild_finish(&filter->rebuilder, out);
    for (size_t i = 0; i < filter->processes.count; i++)
        collect_finish(filter, &filter->processes.slots[i]);
    locate_finish(filter);
    return filter->store_error;
}
