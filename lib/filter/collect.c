#include "lib/filter/collect.h"

#include <errno.h>

#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/filter/locate.h"
#include "lib/log/dialect/dialects.h"

enum {
    COLLECTED_SIZE_MAX = 64 * 1024 * 1024,
    IDLE_CAPACITY_MAX = 64 * 1024, /* a process keeps so much memory between its reports */
};

/* What the reader's callbacks get. */
struct collecting {
    struct filter *filter;
    struct collected_report *collected;
};

/* A module has no extent until a line shows its bias: those of unknown bias would all overlap. */
static void note_module(struct filter *filter, struct report *report, const struct place *place)
{
    struct located found;
    bool is_named = locate_place(filter, place, &found) && found.module->local.symbols;
    /* The daemon would go by a path in the log, so it must learn of a file that is not to be used.
     */
    bool is_refused = !is_named && found.module && !found.module->is_missing &&
                      place->base == BASE_LINK && !place->is_guessed;
    if (!is_named && !is_refused)
        return;
    const struct found_module *from = found.module;
    uint64_t bias = place->has_address ? place->address - found.offset : 0;
    struct report_module *module = NULL;
    for (size_t i = 0; i < report->module_count && !module; i++) {
        struct report_module *each = &report->modules[i];
        if (strcmp(each->file.path, from->name) == 0 &&
            (!place->has_address || !each->end || each->bias == bias))
            module = each;
    }
    if (!module && report->module_count < WIRE_MODULES_MAX &&
        (module = report_add_module(report))) {
        module->file.path = report_copy_text(report, from->name, strlen(from->name));
        module->file.build_id = from->build_id;
    }
    if (module)
        module->file.unverified |= is_refused;
    if (module && place->has_address) {
        module->bias = bias;
        module->start = bias + from->info.load_start;
        module->end = bias + from->info.load_end;
    }
}

static void open_module(struct finder *finder, struct module_file *file)
{
    char digits[BUILD_ID_TEXT_SIZE];
    const struct found_module *found =
        finder_get(finder, span_of(file->path),
                   span_of(hex_encode(file->build_id.bytes, file->build_id.size, digits)));
    int fd = found && found->path && !file->unverified ? file_open_regular(AT_FDCWD, found->path, 0)
                                                       : -1;
    file->fd = fd < 0 ? -1 : fd;
    file->unverified |= file->build_id.size;
}

static int submit(struct filter *filter, struct report *report, struct bytes log)
{
    const struct filter_options *options = &filter->options;
    report->log = log;
    report->process.program = options->program ?: "";
    for (size_t i = 0; i < report->module_count; i++)
        open_module(options->finder, &report->modules[i].file);
    if (options->strip_path_prefix)
        report_add_note(report, "strip_path_prefix", options->strip_path_prefix);
    if (report_check(report) < 0)
        return log_failure(-EINVAL, "cannot store a report: %s", report->error);
    return options->store(options->store_context, report);
}

static void take_segment(void *context, const struct log_segment *segment)
{
    const struct collecting *collecting = context;
    struct collected_report *collected = collecting->collected;
    if (!segment->is_report)
        return;
    collected->report.truncated = segment->is_truncated;
    struct bytes log = {(const uint8_t *)segment->text.at, span_size(segment->text)};
    int error = collected->is_finding ? submit(collecting->filter, &collected->report, log) : 0;
    if (error < 0)
        collecting->filter->store_error = error;
    report_deinit(&collected->report);
}

/* A trace's header can come with no frames, and an address with no offset, in no module that was
 * found, may be no frame at all. */
static bool makes_finding(const struct collected_report *collected, const struct log_line *line)
{
    const struct open_report *open = &collected->stream.report;
    return open->form != FORM_TRACE ||
           (line->kind == LINE_FRAME &&
            (open->trace.has_header || collected->report.module_count ||
             (!span_is_empty(line->place.module) &&
              (line->place.base != BASE_NONE || line->frame.is_numbered))));
}

static void join_line(void *context, const struct log_line *line)
{
    const struct collecting *collecting = context;
    struct collected_report *collected = collecting->collected;
    if (!collected->stream.report.certain_size) {
        report_deinit(&collected->report);
        collected->is_finding = false;
    }
    if (line->kind != LINE_TEXT && line->kind != LINE_MODULE && line->kind != LINE_ACCESS)
        note_module(collecting->filter, &collected->report, &line->place);
    collected->is_finding |= makes_finding(collected, line);
}

/* Gives the process's reader a line, or with NULL the end of its text. */
static void feed(struct filter *filter, struct process *process, const struct log_line *line,
                 struct span own)
{
    struct log_stream *stream = &process->collected.stream;
    struct collecting collecting = {filter, &process->collected};
    stream->take = take_segment;
    stream->join = join_line;
    stream->context = &collecting;
    stream->habits.is_log = true;

    bool has_room = filter->collected_size + span_size(own) < COLLECTED_SIZE_MAX;
    filter->collected_size -= stream->text.size;
    if (line)
        log_stream_add_line(stream, line, own, has_room);
    else
        log_stream_end(stream, false);
    filter->collected_size += stream->text.size;
    stream->context = NULL;
    if (stream->text.failed && !filter->store_error)
        filter->store_error = log_error(-ENOMEM, "cannot store a report");
    if (!stream->text.size && (stream->text.failed || stream->text.capacity > IDLE_CAPACITY_MAX))
        buffer_deinit(&stream->text);
}

void collect_finish(struct filter *filter, struct process *process)
{
    feed(filter, process, NULL, span_of(""));
}

/* `own` gets the line without that process's prefix. */
static struct process *find_process(struct filter *filter, const struct log_line *line,
                                    struct span *own)
{
    struct processes *processes = &filter->processes;
    if (line->kind != LINE_TEXT && !line_is_sanitizers(line)) {
        *own = span_between(line->start, line->text.end);
        return processes_current(processes);
    }
    struct process *process = processes_find(processes, line->text, own);
    /* A stack with no header is the first that is seen of its process. */
    if ((process && process->collected.stream.report.form) || line->kind != LINE_FRAME ||
        line->frame.number)
        return process;
    *own = span_between(line->start, line->text.end);
    return processes_enter(processes, span_between(line->text.at, line->start));
}

void collect_line(struct filter *filter, const struct log_line *line)
{
    struct span own;
    struct process *process = find_process(filter, line, &own);
    if (process)
        feed(filter, process, line, own);
}
