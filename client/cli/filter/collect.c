/* --store: cuts each process's reports out of the log, and submits them with their modules. */
#include <errno.h>

#include "client/cli/filter/state.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/log/report_log.h"

enum {
    COLLECTED_SIZE_MAX = 64 * 1024 * 1024,
    /* A report that has no last line is over after this many that are not plainly its own. */
    UNCERTAIN_LINES_MAX = 1000,
};

/* Markup gives each module's place in memory, which ThreadSanitizer's frames do not. */
static void add_declared_modules(struct filter *filter, struct process *process,
                                 struct report *report)
{
    const struct markup_context *context = markup_current(&filter->contexts, &process->key);
    struct report_module *module = NULL;
    for (size_t i = 0; context && process->collected.has_markup && i < context->mapping_count;
         i++) {
        const struct markup_mapping *mapping = &context->mappings[i];
        const struct markup_module *declared = &context->modules[mapping->module];
        if (!i || mapping->module != mapping[-1].module) {
            if (!(module = report_add_module(report)))
                return;
            module->file.path = declared->name;
            hex_parse_build_id(declared->build_id, strlen(declared->build_id),
                               &module->file.build_id);
            module->bias = mapping->address - mapping->offset;
            module->start = mapping->address;
        }
        if (module && mapping->address + mapping->size > module->end)
            module->end = mapping->address + mapping->size;
    }
}

static void add_module(struct filter *filter, struct process *process,
                       const struct report_module *named, struct report *report)
{
    struct report_module *module = report_add_module(report);
    if (!module)
        return;
    *module = *named;
    char digits[BUILD_ID_TEXT_SIZE];
    const struct build_id *id = &named->file.build_id;
    struct place place = {.module = span_of(named->file.path),
                          .build_id = span_of(hex_encode(id->bytes, id->size, digits))};
    const struct found_module *found = filter_find_module(filter, process, &place);
    if (!found || !found->symbols)
        return;
    module->file.path = report_copy_text(report, found->name, strlen(found->name));
    const struct index_info *info = index_info(symbols_index(found->symbols));
    /* Modules whose bias the log does not tell would all cover the same addresses. */
    if (module->bias) {
        module->start = module->bias + info->load_start;
        module->end = module->bias + info->load_end;
    }
    int fd = found->path ? file_open_regular(AT_FDCWD, found->path, 0) : -1;
    module->file.fd = fd < 0 ? -1 : fd;
    module->file.unverified = id->size;
}

static int submit(struct filter *filter, struct process *process, struct bytes log)
{
    AUTO_REPORT struct report parsed, report;
    report_init(&parsed);
    report_init(&report);
    parsed.log = report.log = log;
    report.truncated = process->collected.truncated;
    add_declared_modules(filter, process, &parsed);
    sanitizer_parse(&parsed);
    for (size_t i = 0; i < parsed.module_count; i++)
        if (parsed.modules[i].referenced)
            add_module(filter, process, &parsed.modules[i], &report);
    struct report_note *note = filter->options.strip_path_prefix ? report_add_note(&report) : NULL;
    if (note)
        *note = (struct report_note){"strip_path_prefix", filter->options.strip_path_prefix};
    if (report_check(&parsed) < 0 || report_check(&report) < 0) {
        log_message("cannot store a report: %s", parsed.error ? parsed.error : report.error);
        return -EINVAL;
    }
    return filter->options.store(filter->options.store_context, &report);
}

/* Files the certain part of the text, and keeps only the preamble at its end. */
static void file_report(struct filter *filter, struct process *process)
{
    struct collected_report *collected = &process->collected;
    struct buffer *text = &collected->text;
    int error = text->failed ? log_error(-ENOMEM, "cannot store a report") : 0;
    if (!error && collected->certain_size)
        error = submit(filter, process,
                       (struct bytes){(const uint8_t *)text->data, collected->certain_size});
    if (error < 0)
        filter->store_error = error;

    struct buffer preamble = {0};
    struct span all = buffer_span(text);
    if (!text->failed)
        buffer_add(&preamble, all.end - collected->preamble_size, collected->preamble_size);
    filter->collected_size -= text->size - preamble.size;
    buffer_deinit(text);
    *collected = (struct collected_report){
        .splitter = collected->splitter, .text = preamble, .preamble_size = preamble.size};
}

void filing_finish(struct filter *filter, struct process *process)
{
    process->collected.preamble_size = 0;
    file_report(filter, process);
    process->collected.splitter = (struct splitter){0};
}

static bool is_plainly_own(const struct collected_report *collected, struct span line)
{
    struct frame_line frame;
    struct summary_line summary;
    if (line_read_frame(line, &frame) || line_read_summary(line, &summary))
        return true;
    /* The shadow bytes and their legend, or UBSan's notes. */
    return !collected->uncertain_lines &&
           (span_starts(line, " ") || span_starts(line, "=>") || span_starts(line, "Shadow ") ||
            span_find(line, ": note: "));
}

static void append(struct filter *filter, struct collected_report *collected, struct span line,
                   bool is_preamble)
{
    struct buffer *text = &collected->text;
    size_t before = text->size;
    if (filter->collected_size + span_size(line) >= COLLECTED_SIZE_MAX) {
        collected->truncated = true;
        return;
    }
    buffer_add_span(text, line);
    buffer_add_char(text, '\n');
    filter->collected_size += text->size - before;
    collected->preamble_size = is_preamble ? collected->preamble_size + text->size - before : 0;
}

void filing_add_line(struct filter *filter, struct span line)
{
    struct frame_line frame;
    struct span text;
    line = span_without_line_ending(line);
    struct process *process = processes_find(&filter->processes, line, &text);
    /* A stack with no header is the first that is seen of its process. */
    if ((!process || !process->collected.splitter.ending) && line_read_frame(line, &frame) &&
        !frame.number) {
        process = filter_enter_process(filter, frame.prefix);
        text = span_between(frame.prefix.end, line.end);
    }
    if (!process)
        return;
    struct collected_report *collected = &process->collected;
    enum split_step step = split_line(&collected->splitter, text);
    bool is_preamble = step != SPLIT_LAST && split_is_preamble(text);
    if (step == SPLIT_OUTSIDE && !is_preamble) {
        if (collected->text.size)
            filing_finish(filter, process);
        return;
    }
    if (step == SPLIT_NEXT)
        file_report(filter, process);
    append(filter, collected, text, is_preamble);
    collected->has_markup |= span_find(filter->line, "{{{bt:") != NULL;
    if (step == SPLIT_OUTSIDE)
        return;
    if (step != SPLIT_INSIDE || is_plainly_own(collected, text)) {
        collected->certain_size = collected->text.size;
        collected->uncertain_lines = 0;
    } else {
        collected->uncertain_lines++;
    }
    if (step == SPLIT_LAST || collected->uncertain_lines == UNCERTAIN_LINES_MAX)
        filing_finish(filter, process);
}
