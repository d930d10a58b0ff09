/* The keys are written straight into the buffer: building jansson's tree for a report costs
 * more than all the rest of its way through the server. */
#include "lib/base/escape.h"
#include "lib/base/hex.h"
#include "lib/base/timestamp.h"
#include "lib/report/json.h"

/* A comma is due unless an object or a list has just been opened. */
static void separate(struct buffer *out)
{
    if (!out->failed && out->data[out->size - 1] != '{' && out->data[out->size - 1] != '[')
        buffer_add_char(out, ',');
}

static inline void put_key(struct buffer *out, const char *key)
{
    separate(out);
    buffer_add_char(out, '"');
    buffer_add_text(out, key);
    buffer_add_text(out, "\":");
}

static inline void put_text(struct buffer *out, const char *key, const char *text)
{
    put_key(out, key);
    escape_json_string(out, text, text ? strlen(text) : 0);
}

static void put_text_if_any(struct buffer *out, const char *key, const char *text)
{
    if (text && *text)
        put_text(out, key, text);
}

/* Many readers, jansson among them, refuse integers that do not fit 63 bits. */
static inline void put_number(struct buffer *out, const char *key, uint64_t number)
{
    put_key(out, key);
    buffer_add_decimal(out, number > INT64_MAX ? INT64_MAX : number);
}

static inline void put_address(struct buffer *out, const char *key, uint64_t address)
{
    put_key(out, key);
    buffer_add_char(out, '"');
    buffer_add_hex(out, address);
    buffer_add_char(out, '"');
}

static void put_flag(struct buffer *out, const char *key, bool set)
{
    if (set) {
        put_key(out, key);
        buffer_add_text(out, "true");
    }
}

static void put_thread_id(struct buffer *out, const char *key, uint64_t thread)
{
    if (thread != WIRE_NO_THREAD)
        put_number(out, key, thread);
}

static void open_list(struct buffer *out, const char *key)
{
    put_key(out, key);
    buffer_add_char(out, '[');
}

static void open_item(struct buffer *out)
{
    separate(out);
    buffer_add_char(out, '{');
}

static void put_words(struct buffer *out, const char *key, const char *const *words, size_t count)
{
    open_list(out, key);
    for (size_t i = 0; i < count; i++) {
        separate(out);
        escape_json_string(out, words[i], strlen(words[i]));
    }
    buffer_add_char(out, ']');
}

static void put_process(struct buffer *out, const struct report_process *process)
{
    put_key(out, "process");
    buffer_add_char(out, '{');
    put_number(out, "pid", process->pid);
    put_number(out, "machine", process->machine);
    put_text(out, "program", process->program);
    put_text(out, "cwd", process->directory);
    put_words(out, "argv", process->arguments, process->argument_count);
    if (process->variable_count)
        put_words(out, "env", process->variables, process->variable_count);
    buffer_add_char(out, '}');
}

/* Without a build-id, only the stamp can later tell the module from another build at its path. */
static void put_module_identity(struct buffer *out, const struct module_file *file)
{
    char text[BUILD_ID_TEXT_SIZE];
    if (file->build_id.size) {
        put_text(out, "build_id", hex_encode(file->build_id.bytes, file->build_id.size, text));
    } else if (file->stamp.inode) {
        put_key(out, "stamp");
        buffer_add_char(out, '{');
        put_address(out, "device", file->stamp.device);
        put_address(out, "inode", file->stamp.inode);
        put_address(out, "size", file->stamp.size);
        put_address(out, "modified", file->stamp.modified_ns);
        put_address(out, "changed", file->stamp.changed_ns);
        buffer_add_char(out, '}');
    }
    put_flag(out, "unverified", file->unverified && !file->build_id.size);
}

static void put_module(struct buffer *out, const struct report_module *module,
                       enum report_form form)
{
    open_item(out);
    put_text(out, "path", module->file.path);
    put_address(out, "bias", module->bias);
    put_address(out, "start", module->start);
    put_address(out, "end", module->end);
    put_module_identity(out, &module->file);
    if (form == REPORT_FINISHED)
        put_text_if_any(out, "problem", module->problem);
    buffer_add_char(out, '}');
}

static void put_sources(struct buffer *out, const struct report_frame *frame)
{
    open_list(out, "source");
    for (size_t i = 0; i < frame->source_count; i++) {
        open_item(out);
        put_text(out, "function", frame->source[i].function);
        put_text(out, "file", frame->source[i].file);
        put_number(out, "line", frame->source[i].line);
        put_number(out, "column", frame->source[i].column);
        if (frame->source[i].function_line)
            put_number(out, "function_line", frame->source[i].function_line);
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, ']');
    put_text_if_any(out, "reason", frame->reason);
}

static void put_frame(struct buffer *out, const struct report *report,
                      const struct report_frame *frame, enum report_form form)
{
    open_item(out);
    put_address(out, "pc", frame->pc);
    put_text(out, "kind", frame_kind_names[frame->kind]);
    if (frame->module != REPORT_NO_MODULE)
        put_number(out, "module", (uint64_t)frame->module);
    if (form == REPORT_FINISHED) {
        put_address(out, "lookup_pc", frame->lookup_pc);
        if (frame->module != REPORT_NO_MODULE)
            put_address(out, "offset", frame->lookup_pc - report->modules[frame->module].bias);
    }
    if (frame->left_out)
        put_number(out, "left_out", frame->left_out);
    put_flag(out, "named", frame->is_named);
    if (form == REPORT_FINISHED || frame->is_named)
        put_sources(out, frame);
    buffer_add_char(out, '}');
}

static void put_stack(struct buffer *out, const struct report *report,
                      const struct report_stack *stack, enum report_form form)
{
    open_item(out);
    put_text(out, "title", stack->title);
    put_thread_id(out, "thread", stack->thread);
    put_flag(out, "truncated", stack->truncated);
    if (form == REPORT_FINISHED && stack->leak)
        put_number(out, "leak", stack->leak);
    if (form == REPORT_FINISHED && stack->allocation)
        put_number(out, "allocation", stack->allocation);
    open_list(out, "frames");
    for (size_t i = 0; i < stack->frame_count; i++)
        put_frame(out, report, &stack->frames[i], form);
    buffer_add_text(out, "]}");
}

static void put_location(struct buffer *out, const struct report_location *location,
                         enum report_form form)
{
    enum location_kind kind =
        form == REPORT_RAW && location->placeholder ? LOCATION_PENDING : location->kind;
    open_item(out);
    put_text(out, "kind", location_kind_names[kind]);
    put_address(out, "address", location->address);
    if (location->module != REPORT_NO_MODULE)
        put_number(out, "module", (uint64_t)location->module);
    put_thread_id(out, "thread", location->thread);
    if (kind != LOCATION_PENDING) {
        put_flag(out, "placeholder", location->placeholder);
        put_text_if_any(out, "name", location->name);
        if (location->size || kind == LOCATION_GLOBAL || kind == LOCATION_HEAP)
            put_number(out, "size", location->size);
    }
    if (kind == LOCATION_FD && location->descriptor >= 0)
        put_number(out, "fd", (uint64_t)location->descriptor);
    if (kind == LOCATION_GLOBAL && form == REPORT_FINISHED) {
        put_number(out, "offset", location->offset);
        put_text_if_any(out, "field", location->field);
        if (location->file) {
            put_text(out, "file", location->file);
            put_number(out, "line", location->line);
        }
    }
    buffer_add_char(out, '}');
}

static void put_thread(struct buffer *out, const struct report_thread *thread,
                       enum report_form form)
{
    open_item(out);
    put_number(out, "id", thread->id);
    put_thread_id(out, "parent", thread->parent);
    put_text(out, "name", thread->name);
    put_text_if_any(out, "state", thread->state);
    if (thread->mutex) {
        put_address(out, "waits_for", thread->mutex);
        put_thread_id(out, "held_by", thread->holder);
    }
    put_flag(out, "deadlocked", form == REPORT_FINISHED && thread->is_deadlocked);
    buffer_add_char(out, '}');
}

static void put_findings(struct buffer *out, const struct report *report, enum report_form form)
{
    open_list(out, "stacks");
    for (size_t i = 0; i < report->stack_count; i++)
        put_stack(out, report, &report->stacks[i], form);
    buffer_add_char(out, ']');
    open_list(out, "locations");
    for (size_t i = 0; i < report->location_count; i++)
        put_location(out, &report->locations[i], form);
    buffer_add_char(out, ']');
    open_list(out, "threads");
    for (size_t i = 0; i < report->thread_count; i++)
        put_thread(out, &report->threads[i], form);
    buffer_add_char(out, ']');
}

static void put_notes(struct buffer *out, const struct report *report)
{
    open_list(out, "notes");
    for (size_t i = 0; i < report->note_count; i++) {
        open_item(out);
        put_text(out, "key", report->notes[i].key);
        put_text(out, "value", report->notes[i].value);
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, ']');
}

void report_to_json(const struct report *report, enum report_form form, struct buffer *out)
{
    buffer_add_char(out, '{');
    put_number(out, "version", REPORT_JSON_VERSION);
    char id[REPORT_ID_TEXT_SIZE], received[TIMESTAMP_SIZE];
    if (form == REPORT_FINISHED || report_has_id(report))
        put_text(out, "id", hex_encode(report->id, WIRE_ID_SIZE, id));
    if (form == REPORT_FINISHED) {
        put_text(out, "received", timestamp_format(report->received, received));
        put_text(out, "signature", report->signature);
        put_text_if_any(out, "signature_v1", report->signature_v1);
        put_text_if_any(out, "earlier_signature", report->earlier_signature);
        put_flag(out, "known_by_stem", report->is_known_by_stem);
        put_text_if_any(out, "formerly", report->formerly);
        put_text_if_any(out, "run", report->run);
        put_text_if_any(out, "ignore_frames", report->ignored_frames);
    }
    put_text(out, "title", report->title);
    put_text(out, "kind", report->kind);
    put_text(out, "tool", report->tool);
    put_text_if_any(out, "host", report->host);
    put_text_if_any(out, "release", report->release);
    put_flag(out, "truncated", report->truncated);
    put_text_if_any(out, "test", report->test);
    put_text_if_any(out, "input", report->input);
    if (report->input_size != WIRE_NO_SIZE)
        put_number(out, "input_size", report->input_size);
    put_process(out, &report->process);
    open_list(out, "modules");
    for (size_t i = 0; i < report->module_count; i++)
        put_module(out, &report->modules[i], form);
    buffer_add_char(out, ']');
    /* A sanitizer's log is the raw form of its findings. */
    if (form == REPORT_FINISHED || !report->log.size)
        put_findings(out, report, form);
    put_notes(out, report);
    if (report->log.size) {
        put_key(out, "log");
        escape_json_string(out, report->log.data, report->log.size);
    }
    buffer_add_text(out, "}\n");
}
