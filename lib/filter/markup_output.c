#include "lib/filter/markup_output.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/log.h"
#include "lib/filter/locate.h"
#include "lib/symbols/demangle.h"
#include "proto/call_site.h"

static void add_escaped(struct buffer *out, struct span text)
{
    escape_bytes(out, ESCAPE_LINE, text.at, span_size(text));
}

/* An element that has no answer is marked so that no later filter takes it for markup. */
static void add_unanswered(const struct element *element, struct buffer *out)
{
    buffer_add_text(out, "[[[");
    buffer_add_span(out, span_between(element->text.at + 3, element->text.end - 3));
    buffer_add_text(out, "]]]");
}

/* A sanitizer's markup becomes its own report again. */
static bool converts(struct filter *filter)
{
    return !filter->options.markup_only && processes_current(&filter->processes)->open_reports;
}

static int compare_mappings(const void *left, const void *right)
{
    const struct markup_mapping *a = left, *b = right;
    return a->address != b->address ? (a->address > b->address) - (a->address < b->address)
           : a->size != b->size     ? (a->size > b->size) - (a->size < b->size)
                                    : strcmp(a->mode, b->mode);
}

static void end_module_line(struct module_line *line, size_t mapping_end, struct buffer *out)
{
    if (!line->context)
        return;
    buffer_add_span(out, buffer_span(&line->start));
    size_t count = mapping_end - line->first_mapping;
    AUTO_FREE struct markup_mapping *sorted = count ? calloc(count, sizeof *sorted) : NULL;
    out->failed |= line->start.failed || (count && !sorted);
    if (sorted) {
        memcpy(sorted, line->context->mappings + line->first_mapping, count * sizeof *sorted);
        qsort(sorted, count, sizeof *sorted, compare_mappings);
    }
    for (size_t i = 0; sorted && i < count; i++)
        buffer_printf(out, "%c[0x%" PRIx64 "-0x%" PRIx64 "](%s)", i ? ',' : ' ', sorted[i].address,
                      sorted[i].address + sorted[i].size - 1, sorted[i].mode);
    buffer_printf(out, "]]]%s", line->ending);
    line->context = NULL;
}

void markup_end_module_line(struct filter *filter, struct buffer *out)
{
    struct module_line *line = &filter->module_line;
    if (line->context)
        end_module_line(line, line->context->mapping_count, out);
}

/* `element` is the last that `context` took. */
static void extend_module_line(struct filter *filter, const struct markup_context *context,
                               const struct element *element, struct editor *editor)
{
    struct module_line *line = &filter->module_line;
    bool is_mapping = element->tag == ELEMENT_MMAP;
    size_t first = context->mapping_count - is_mapping;
    size_t number = is_mapping ? context->mappings[first].module : context->module_count - 1;
    if (line->context != context)
        markup_end_module_line(filter, editor->out);
    else if (line->module == number)
        return;
    end_module_line(line, first, editor->out);
    *line = (struct module_line){context, number, first, line->start, editor_line_ending(editor)};

    const struct markup_module *module = &context->modules[number];
    buffer_clear(&line->start);
    editor->out = &line->start;
    editor_keep(editor, element->text.at);
    buffer_printf(&line->start, "[[[ELF module #0x%" PRIx64, module->id);
    escape_format(&line->start, " \"%s\"; %s%s", module->name,
                  is_mapping ? "adds" : "BuildID=", is_mapping ? "" : module->build_id);
}

static void replace_reset(struct filter *filter, const struct element *element,
                          struct editor *editor)
{
    markup_end_module_line(filter, editor->out);
    struct process *process = processes_enter(
        &filter->processes, span_between(filter->processes.line.at, element->text.at));
    /* A sanitizer resets before its first frame, so a later reset is another program's. */
    if (process->has_frames)
        process->open_reports--;
    process->has_frames = false;
    process_forget_modules(process);
    const struct markup_context *old = markup_current(&filter->contexts, &process->key);
    bool shown = old && old->module_count && !converts(filter);
    markup_reset(&filter->contexts, &process->key);
    if (shown) {
        editor_keep(editor, element->text.at);
        buffer_printf(editor->out, "[[[reset]]]%s", editor_line_ending(editor));
    }
}

static void replace_declaration(struct filter *filter, const struct element *element,
                                struct editor *editor)
{
    const struct prefix_key *key = &processes_current(&filter->processes)->key;
    struct markup_context *context = markup_current(&filter->contexts, key);
    if (!context) {
        markup_end_module_line(filter, editor->out);
        context = markup_reset(&filter->contexts, key);
    }
    bool converted = converts(filter);
    if (converted)
        markup_end_module_line(filter, editor->out);
    const char *problem = markup_declare(context, element);
    if (!problem && !converted)
        extend_module_line(filter, context, element, editor);
    if (!problem)
        return;
    markup_end_module_line(filter, editor->out);
    if (!filter->warned_of_markup)
        log_message("%.*s is left as it is: %s", (int)span_size(element->text), element->text.at,
                    problem);
    filter->warned_of_markup = true;
    editor_finish(editor);
}

/* Without a suffix a frame is a return address. But the sanitizers have moved theirs back
 * already, except in ThreadSanitizer's own reports. */
static bool is_return_address(const struct process *process, const struct element *element)
{
    if (element->suffix != SUFFIX_NONE || element->tag != ELEMENT_BT)
        return element->suffix == SUFFIX_RETURN;
    return !process->open_reports || process->form == FORM_THREAD;
}

static bool locate(struct filter *filter, const struct element *element, struct place *place)
{
    struct process *process = processes_current(&filter->processes);
    bool returns = element->address && is_return_address(process, element);
    /* A return address can lie just past its module. */
    *place = (struct place){.has_address = true, .address = element->address - returns};
    if (!markup_locate(&filter->contexts, &process->key, process->open_reports, place) ||
        span_is_empty(place->module))
        return false;
    const struct found_module *module = returns ? locate_module(filter, place) : NULL;
    if (module && module->local.symbols) {
        uint64_t call = call_site(module->info.machine, FRAME_RETURN, element->address);
        place->offset -= place->address - call;
        place->address = call;
    }
    return true;
}

static void add_raw_frame(struct filter *filter, const struct element *element, bool in_summary,
                          struct buffer *out)
{
    struct place place;
    bool located = locate(filter, element, &place);
    bool threads = processes_current(&filter->processes)->thread_layout && !in_summary;
    if (!in_summary)
        buffer_printf(out, "    #%" PRIu64 " ", element->number);
    if (threads)
        buffer_add_text(out, "<null> <null> ");
    else if (!in_summary)
        buffer_printf(out, "0x%012" PRIx64 "  ", place.address);
    if (threads && located)
        place.module = span_base_name(place.module);
    if (located)
        names_add_module(&place, out);
    else if (in_summary && !element->address &&
             processes_current(&filter->processes)->location.size)
        buffer_add_span(out, buffer_span(&processes_current(&filter->processes)->location));
    else if (threads)
        buffer_printf(out, "(0x%012" PRIx64 ")", place.address);
    else
        buffer_add_text(out, "(<unknown module>)");
    if (in_summary)
        buffer_add_char(out, ' ');
}

static void add_frame_line(const struct element *element, const struct place *place,
                           const struct code *code, size_t depth, struct buffer *out)
{
    char number[24];
    snprintf(number, sizeof number, "#%" PRIu64, element->number);
    if (depth + 1 < code->count)
        buffer_printf(out, "%6s.%-2zu", number, depth + 1);
    else
        buffer_printf(out, "%6s   ", number);
    buffer_printf(out, " 0x%016" PRIx64 " ", place->address);
    if (code->count) {
        const struct source_frame *frame = &code->frames[depth];
        escape_format(out, "%s %s", frame->function ?: "??", frame->file ?: "??");
        buffer_printf(out, ":%" PRIu32 ":%" PRIu32 " ", frame->line, frame->column);
    }
    buffer_add_char(out, '(');
    add_escaped(out, place->module);
    buffer_printf(out, "+0x%" PRIx64 ")", place->offset);
}

/* `prefix` is repeated on the lines that inlined calls add. */
static void add_frame(struct filter *filter, const struct element *element, struct span prefix,
                      struct editor *editor)
{
    struct place place;
    struct code code;
    if (!locate(filter, element, &place)) {
        add_unanswered(element, editor->out);
        return;
    }
    names_find_code(&filter->rebuilder.names, &place, AS_INDEXED, &code);
    for (size_t depth = 0; !depth || depth < code.count; depth++) {
        if (depth) {
            buffer_add_text(editor->out, editor_line_ending(editor));
            buffer_add_span(editor->out, prefix);
        }
        add_frame_line(element, &place, &code, depth, editor->out);
    }
}

static bool add_code(struct filter *filter, const struct element *element, struct buffer *out)
{
    struct place place;
    struct code code = {0};
    if (locate(filter, element, &place))
        names_find_code(&filter->rebuilder.names, &place, AS_INDEXED, &code);
    if (!code.count)
        return false;
    escape_format(out, "%s[%s", code.frames->function ?: "??", code.frames->file ?: "??");
    buffer_printf(out, ":%" PRIu32 "]", code.frames->line);
    return true;
}

static bool add_data(struct filter *filter, const struct element *element, struct buffer *out)
{
    struct place place;
    struct module_match module;
    struct source_variable variable;
    if (!locate(filter, element, &place) ||
        !names_find_data(&filter->rebuilder.names, &place, AS_INDEXED, &module, &variable))
        return false;
    escape_text(out, ESCAPE_LINE, variable.name);
    return true;
}

static void add_symbol(struct span name, struct buffer *out)
{
    AUTO_BUFFER struct buffer mangled = {0}, readable = {0};
    buffer_add_span(&mangled, name);
    bool is_mangled = demangle(buffer_text(&mangled), DEMANGLE_FULL, &readable);
    add_escaped(out, is_mangled ? buffer_span(&readable) : name);
}

static void replace_frame(struct filter *filter, const struct element *element, bool first,
                          struct editor *editor)
{
    struct process *process = processes_current(&filter->processes);
    struct span before = {filter->processes.line.at, element->text.at};
    process->has_frames = process->open_reports;
    if (converts(filter) && first)
        add_raw_frame(filter, element, span_find(before, "SUMMARY: "), editor->out);
    else
        add_frame(filter, element, first && !filter->options.markup_only ? before : span_of(""),
                  editor);
}

static void replace_element(struct filter *filter, const struct element *element, bool first,
                            struct editor *editor)
{
    editor_cut(editor, element->text);
    if (element->tag == ELEMENT_BT)
        replace_frame(filter, element, first, editor);
    else if (element->tag == ELEMENT_SYMBOL)
        add_symbol(element->name, editor->out);
    else if (element->tag != ELEMENT_PC && element->tag != ELEMENT_DATA)
        buffer_add_span(editor->out, element->text);
    else if (!(element->tag == ELEMENT_PC ? add_code : add_data)(filter, element, editor->out))
        add_unanswered(element, editor->out);
}

/* A line that is left out still ends the colour of the line before it. */
static void add_colours(struct editor editor)
{
    editor_cut(&editor, editor.text);
}

void markup_replace(struct filter *filter, struct editor *editor)
{
    struct element element;
    bool found = markup_find_element(editor->text, &element);
    if (found && element.tag <= ELEMENT_MMAP) {
        struct editor whole = *editor;
        (element.tag == ELEMENT_RESET ? replace_reset : replace_declaration)(filter, &element,
                                                                             editor);
        if (converts(filter) && !whole.out->size)
            add_colours(whole);
        return;
    }
    markup_end_module_line(filter, editor->out);
    for (bool first = true; found; first = false) {
        replace_element(filter, &element, first, editor);
        found = markup_find_element(editor->text, &element);
    }
    editor_finish(editor);
}
