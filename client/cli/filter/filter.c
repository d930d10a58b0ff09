/* The way of a line: note its process, replace its markup, rebuild it, collect it. */
#include <stdlib.h>

#include "client/cli/filter/state.h"
#include "lib/base/cleanup.h"

#define THREAD_SUMMARY "SUMMARY: ThreadSanitizer: "

enum {
    OUTPUT_BATCH_SIZE = 1024 * 1024,
    LOOKAHEAD_SIZE = 256 * 1024,
    LOOKAHEAD_SUMMARIES = 64,
    OWN_SUMMARIES_MAX = PROCESS_PATHS_MAX / 2,
};

/* ThreadSanitizer's next SUMMARY lines in the text that is being fed. */
struct lookahead {
    struct span unsearched;
    struct span lines[LOOKAHEAD_SUMMARIES];
    size_t count;
    bool hurried;
};

struct process *filter_process(struct filter *filter)
{
    struct span rest;
    if (!filter->process)
        filter->process = processes_find(&filter->processes, filter->line, &rest);
    /* A prefix can differ on every line, as a line number does. */
    if (!filter->process)
        filter->process = processes_latest(&filter->processes);
    return filter->process;
}

struct process *filter_enter_process(struct filter *filter, struct span prefix)
{
    struct prefix_key key;
    prefix_key_init(&key, prefix);
    struct process *process = processes_slot(&filter->processes, &key);
    if (!prefix_key_equal(&process->key, &key)) {
        filing_finish(filter, process);
        uint64_t last_used = process->last_used;
        process_deinit(process);
        process->key = key;
        process->last_used = last_used;
    }
    process->gap = key.size ? (size_t)(prefix.end - span_trim(prefix).end) : span_size(prefix);
    return filter->process = process;
}

const struct found_module *filter_find_module(struct filter *filter, struct process *process,
                                              const struct place *place)
{
    struct span name = place->module;
    if (!span_find_char(name, '/')) {
        const struct markup_module *declared =
            markup_find_module(&filter->contexts, &process->key, place);
        const char *path = declared ? declared->name : process_find_path(process, name);
        name = path ? span_of(path) : name;
    }
    return finder_get(filter->options.finder, name, place->build_id);
}

static bool find_module(void *context, const struct place *wanted, struct module_match *match)
{
    struct filter *filter = context;
    struct process *process = filter_process(filter);
    struct place place = *wanted;
    const struct found_module *module = NULL;
    const struct process_mapping *mapping;
    if (!span_is_empty(place.module)) {
        module = filter_find_module(filter, process, &place);
        if (module && module->symbols && place.has_address)
            process_add_mapping(process, filter->options.finder, module,
                                place.address - place.offset);
    } else if (!place.has_address) {
        return false;
    } else if ((mapping = process_find_mapping(process, filter->options.finder, place.address))) {
        module = mapping->module;
        place.offset = place.address - mapping->bias;
    } else if (markup_locate(&filter->contexts, &process->key, true, &place)) {
        module = filter_find_module(filter, process, &place);
    }
    if (module && module->symbols)
        cache_index_at(filter->options.finder->cache, module->symbols, place.offset);
    if (module)
        *match = (struct module_match){module->symbols, module->name, place.offset};
    return module;
}

struct filter *filter_create(const struct filter_options *options)
{
    struct filter *filter = calloc(1, sizeof *filter);
    if (!filter)
        return NULL;
    filter->options = *options;
    filter->rebuilder.names =
        (struct names){find_module, filter, options->strip_path_prefix, .frames = NULL};
    filter->markup_names = (struct names){find_module, filter, .as_indexed = true};
    return filter;
}

void filter_destroy(struct filter *filter)
{
    for (size_t i = 0; i < filter->processes.count; i++)
        process_deinit(&filter->processes.slots[i]);
    rebuild_deinit(&filter->rebuilder);
    names_deinit(&filter->markup_names);
    markup_contexts_deinit(&filter->contexts);
    buffer_deinit(&filter->module_line.start);
    buffer_deinit(&filter->plain);
    buffer_deinit(&filter->converted);
    buffer_deinit(&filter->converted_plain);
    free(filter);
}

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

/* Notes the paths in the SUMMARY of this report, and of those that it is mixed with. Returns
 * whether there was any such line. */
static bool note_paths(struct process *process, const struct lookahead *ahead)
{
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
        struct summary_line summary;
        if (line_read_summary(span_without_colours(ahead->lines[own[i]], &scratch), &summary) &&
            !span_is_empty(summary.place.module))
            process_add_path(process, summary.place.module);
    }
    return count;
}

/* False if the report's SUMMARY is worth waiting for. */
static bool note_header(struct filter *filter, const struct header_line *header,
                        struct lookahead *ahead, struct span rest)
{
    struct process *process =
        filter_enter_process(filter, span_between(filter->line.at, header->start));
    bool threads = span_is(header->tool, "ThreadSanitizer");
    /* UBSan and a killed process print no SUMMARY. */
    if (process->form == HEADER_UNDEFINED || process->open_reports >= OWN_SUMMARIES_MAX)
        process->open_reports = 0;
    if (!process->open_reports) {
        process->mapping_count = 0;
        if (header->pid && header->pid != process->pid)
            process_forget_paths(process);
    }
    if (threads && !filter->options.markup_only) {
        look_ahead(ahead, rest.at);
        if (!note_paths(process, ahead) && !ahead->hurried && span_size(rest) < LOOKAHEAD_SIZE)
            return false;
    }
    process->open_reports++;
    process->pid = header->pid ? header->pid : process->pid;
    process->form = header->form;
    buffer_clear(&process->location);
    if (header->form == HEADER_UNDEFINED)
        buffer_add_span(&process->location, header->location);
    process->thread_layout = threads;
    processes_await_stack(&filter->processes, process);
    process->has_frames = false;
    return true;
}

/* A header can come after an unfinished line of the program's, as in "test_sum ... a.c:3:5: runtime
 * error". Only its stack shows how much of that was a prefix. */
static void note_stack(struct filter *filter, struct span prefix)
{
    struct prefix_key key;
    prefix_key_init(&key, prefix);
    struct process *source = processes_awaiting_stack(&filter->processes, &key);
    if (!source)
        return;
    struct process *earlier = filter_enter_process(filter, prefix);
    bool has_own_stacks = earlier->open_reports && earlier->form != HEADER_UNDEFINED;
    if (earlier != source && has_own_stacks)
        return;
    source->awaits_stack = false;
    if (earlier == source)
        return;
    /* The two change places: the longer prefix gets the earlier report, which is over. */
    filing_finish(filter, earlier);
    earlier->open_reports = 0;
    earlier->key = source->key;
    source->key = key;
    source->gap = earlier->gap;
    filter->process = NULL;
}

static void rebuild_and_collect(struct filter *filter, struct span line, struct buffer *out)
{
    if (filter->options.markup_only) {
        buffer_add_span(out, line);
        return;
    }
    rebuild_line(&filter->rebuilder, line, out);
    if (filter->options.store)
        filing_add_line(filter, span_without_colours(line, &filter->converted_plain));
}

static bool take_line(struct filter *filter, struct span line, struct lookahead *ahead,
                      struct span rest, struct buffer *out)
{
    struct editor editor;
    editor_init(&editor, line, &filter->plain, &filter->converted);
    filter->line = editor.text;
    filter->process = NULL;
    struct header_line header;
    if (line_read_header(filter->line, &header) && !note_header(filter, &header, ahead, rest))
        return false;
    const char *markup = span_find(filter->line, "{{{");
    struct frame_line frame;
    if (markup)
        note_stack(filter, span_between(filter->line.at, markup));
    else if (span_find(filter->line, "#0 ") && line_read_frame(filter->line, &frame))
        note_stack(filter, frame.prefix);

    buffer_clear(&filter->converted);
    if (markup)
        present_markup(filter, &editor);
    else
        present_module_line(filter, &filter->converted);
    out->failed |= filter->converted.failed;
    for (struct span lines = buffer_span(&filter->converted), one; span_take_line(&lines, &one);)
        rebuild_and_collect(filter, one, out);
    if (!markup)
        rebuild_and_collect(filter, line, out);

    struct summary_line summary;
    if (line_read_summary(filter->line, &summary) && filter_process(filter)->open_reports)
        filter->process->open_reports--;
    return true;
}

size_t filter_feed(struct filter *filter, struct span lines, bool hurried, struct buffer *out)
{
    struct lookahead ahead = {.unsearched = lines, .hurried = hurried};
    struct span rest = lines, line;
    while (out->size < OUTPUT_BATCH_SIZE && !out->failed && span_take_line(&rest, &line))
        if (!take_line(filter, line, &ahead, rest, out))
            return (size_t)(line.at - lines.at);
    return (size_t)(rest.at - lines.at);
}

int filter_finish(struct filter *filter, struct buffer *out)
{
    present_module_line(filter, out);
    rebuild_finish(&filter->rebuilder, out);
    for (size_t i = 0; i < filter->processes.count; i++)
        filing_finish(filter, &filter->processes.slots[i]);
    return filter->store_error;
}
