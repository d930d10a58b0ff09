/* The way of a line: read it, unfold it, note its process, judge its trace, replace its markup,
 * rebuild it, collect it. */
#include <stdlib.h>

#include "lib/filter/collect.h"
#include "lib/filter/label.h"
#include "lib/filter/locate.h"
#include "lib/filter/lookahead.h"
#include "lib/filter/markup_output.h"
#include "lib/filter/unfold.h"
#include "lib/log/dialect/dialects.h"

enum {
    OUTPUT_BATCH_SIZE = 1024 * 1024,
    LINES_AHEAD_MAX = 8,
    SUMMARY_WAIT_MILLISECONDS = 1000,
    TRACE_WAIT_MILLISECONDS = 250,
    UNFOLDING_DEPTH_MAX = 2, /* Seastar's frames in a message of syslog's */
};

/* The text that filter_feed has not taken yet. */
struct feed {
    struct span rest;
    bool is_hurried;
    struct lookahead ahead;
    unsigned depth; /* how often its lines were unfolded from others */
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
        span_size(feed->rest) < LOOKAHEAD_SIZE) {
        filter->patience = SUMMARY_WAIT_MILLISECONDS;
        return false;
    }
    process->open_reports++;
    process->pid = header->pid ?: process->pid;
    process->form = header->form;
    buffer_clear(&process->location);
    buffer_add_span(&process->location, header->location);
    process->is_of_signal = header->is_of_signal;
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
            locate_unjudged(filter, &next.place, &(struct located){0});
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

/* False if the line needs more of what follows it, and the filter `can_wait` for that. */
static bool read_ahead(struct filter *filter, const struct log_line *line, struct log_reader reader,
                       struct span rest, bool can_wait)
{
    if (line->kind != LINE_HEADER || line->dialect != &jvm_dialect)
        return fit_judge(filter, line, reader, rest, can_wait);
    return lookahead_note_jvm_paths(rest, !span_is_empty(line->header.kind),
                                    processes_current(&filter->processes)) ||
           !can_wait || span_size(rest) >= 2 * LOOKAHEAD_SIZE;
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
                      struct buffer *out);

/* If the line holds several, takes those in its place. */
static bool take_unfolded(struct filter *filter, const struct log_line *line, struct editor editor,
                          unsigned depth, struct buffer *out)
{
    AUTO_BUFFER struct buffer lines = {0};
    editor.out = &lines;
    if (filter->options.markup_only || depth == UNFOLDING_DEPTH_MAX || !unfold(line, &editor))
        return false;
    out->failed |= lines.failed;
    struct feed feed = {buffer_span(&lines), true, {.unsearched = buffer_span(&lines)}, depth + 1};
    filter->fit.last_line = 0;
    for (struct span one; span_take_line(&feed.rest, &one);)
        take_line(filter, one, &feed, out);
    return true;
}

static bool take_line(struct filter *filter, struct span whole, struct feed *feed,
                      struct buffer *out)
{
    struct processes *processes = &filter->processes;
    struct log_reader reader = filter->reader;
    struct editor editor;
    struct log_line line;
    editor_init(&editor, whole, &filter->plain, &filter->converted);
    log_read_line(&reader, editor.text, &line);
    if (take_unfolded(filter, &line, editor, feed->depth, out))
        return true;
    label_settle(&filter->options, &line);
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

    /* A sanitizer's header has been counted, so it cannot be taken again after a wait. */
    bool can_wait = !feed->is_hurried && !(line.kind == LINE_HEADER && line_is_sanitizers(&line));
    if (!filter->options.markup_only && !read_ahead(filter, &line, reader, feed->rest, can_wait)) {
        filter->patience = TRACE_WAIT_MILLISECONDS;
        return false;
    }
    filter->reader = reader;
    filter->line_count++;

    if (markup)
        markup_replace(filter, &editor);
    else
        markup_end_module_line(filter, &filter->converted);
    take_converted(filter, out);
    editor.out = out;
    if (!markup)
        rebuild_and_collect(filter, &line, &editor);

    if (line.kind == LINE_SUMMARY && processes_current(processes)->open_reports)
        processes_current(processes)->open_reports--;
    return true;
}

size_t filter_feed(struct filter *filter, struct span lines, bool hurried, struct buffer *out)
{
    struct feed feed = {lines, hurried, {.unsearched = lines}, 0};
    struct span line;
    filter->options.finder->feed_count++;
    while (out->size < OUTPUT_BATCH_SIZE && !out->failed && span_take_line(&feed.rest, &line))
        if (!take_line(filter, line, &feed, out))
            return (size_t)(line.at - lines.at);
    return (size_t)(feed.rest.at - lines.at);
}

unsigned filter_patience(const struct filter *filter)
{
    return filter->patience;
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
