#include "lib/filter/collect.h"

#include <errno.h>

#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/filter/locate.h"
#include "lib/log/dialect/dialects.h"

enum {
    COLLECTED_SIZE_MAX = 64 * 1024 * 1024,
    /* A report that has no last line is over after this many that are not plainly its own. */
    UNCERTAIN_LINES_MAX = 1000,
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
    if (report_check(report) < 0) {
        log_message("cannot store a report: %s", report->error);
        return -EINVAL;
    }
    return options->store(options->store_context, report);
}

/* Submits the certain part of the text, and keeps only the preamble at its end. */
static void file_report(struct filter *filter, struct process *process)
{
    struct collected_report *collected = &process->collected;
    struct buffer *text = &collected->text;
    int error = text->failed ? log_error(-ENOMEM, "cannot store a report") : 0;
    if (!error && collected->is_finding && collected->certain_size)
        error = submit(filter, &collected->report,
                       (struct bytes){(const uint8_t *)text->data, collected->certain_size});
    if (error < 0)
        filter->store_error = error;

    struct buffer preamble = {0};
    struct span all = buffer_span(text);
    if (!text->failed)
        buffer_add(&preamble, all.end - collected->preamble_size, collected->preamble_size);
    filter->collected_size -= text->size - preamble.size;
    buffer_deinit(text);
    report_deinit(&collected->report);
    *collected = (struct collected_report){
        .splitter = collected->splitter, .text = preamble, .preamble_size = preamble.size};
}

void collect_finish(struct filter *filter, struct process *process)
{
    process->collected.preamble_size = 0;
    file_report(filter, process);
    process->collected.splitter = (struct splitter){0};
}

static bool is_plainly_own(const struct collected_report *collected, const struct log_line *line,
                           struct span own)
{
    if (line->kind == LINE_FRAME || line->kind == LINE_SUMMARY)
        return true;
    /* The shadow bytes and their legend, or UBSan's notes. */
    return collected->splitter.form != FORM_TRACE && !collected->uncertain_lines &&
           (span_starts(own, " ") || span_starts(own, "=>") || span_starts(own, "Shadow ") ||
            span_find(own, ": note: "));
}

static void append(struct filter *filter, struct collected_report *collected, struct span own,
                   bool is_preamble)
{
    struct buffer *text = &collected->text;
    size_t before = text->size;
    if (filter->collected_size + span_size(own) >= COLLECTED_SIZE_MAX) {
        collected->report.truncated = true;
        return;
    }
    buffer_add_span(text, own);
    buffer_add_char(text, '\n');
    filter->collected_size += text->size - before;
    collected->preamble_size = is_preamble ? collected->preamble_size + text->size - before : 0;
}

/* A trace's header can come with no frames, and an address with no offset, in no module that was
 * found, may be no frame at all. */
static bool makes_finding(const struct collected_report *collected, const struct log_line *line)
{
    return collected->splitter.form != FORM_TRACE ||
           (line->kind == LINE_FRAME &&
            (collected->splitter.has_header || collected->report.module_count ||
             (!span_is_empty(line->place.module) &&
              (line->place.base != BASE_NONE || line->frame.is_numbered))));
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
    if ((process && process->collected.splitter.form) || line->kind != LINE_FRAME ||
        line->frame.number)
        return process;
    *own = span_between(line->start, line->text.end);
    return processes_enter(processes, span_between(line->text.at, line->start));
}

void collect_line(struct filter *filter, const struct log_line *line)
{
    struct span own;
    struct process *process = find_process(filter, line, &own);
    if (!process)
        return;
    struct collected_report *collected = &process->collected;
    enum split_step step = split_line(&collected->splitter, line, own);
    bool is_preamble = step != SPLIT_LAST && split_is_preamble(own);
    if (step == SPLIT_OUTSIDE && !is_preamble) {
        if (collected->text.size)
            collect_finish(filter, process);
        return;
    }
    if (step == SPLIT_NEXT)
        file_report(filter, process);
    if (step == SPLIT_FIRST || step == SPLIT_NEXT)
        collected->report = report_empty();
    append(filter, collected, own, is_preamble);
    if (step == SPLIT_OUTSIDE)
        return;
    if (line->kind != LINE_TEXT && line->kind != LINE_MODULE && line->kind != LINE_ACCESS)
        note_module(filter, &collected->report, &line->place);
    collected->is_finding |= makes_finding(collected, line);
    if (step != SPLIT_INSIDE || is_plainly_own(collected, line, own)) {
        collected->certain_size = collected->text.size;
        collected->uncertain_lines = 0;
    } else {
        collected->uncertain_lines++;
    }
    if (!collected->splitter.form || collected->uncertain_lines == UNCERTAIN_LINES_MAX)
        collect_finish(filter, process);
}
