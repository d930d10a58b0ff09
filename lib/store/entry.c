#include "lib/store/entry.h"

#include <errno.h>
#include <limits.h>

#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/secrets.h"
#include "lib/report/allocations.h"
#include "lib/report/plain_name.h"

enum {
    THREAD_NAME_MAX = 15, /* the kernel cuts a longer one */
    SCRIPT_PLACE_MAX = 2,
};

const char *const catalog_field_names[CATALOG_FIELD_COUNT] = {
    "id",       "signature", "run",   "kind",    "tool", "program",    "title",    "function",
    "position", "test",      "input", "release", "host", "started_as", "formerly", "allocations"};

/* An entry may come from a catalog of an earlier release, which has secrets. */
static void add_field(struct buffer *out, size_t field, const char *text)
{
    if (field == CATALOG_TEST)
        secrets_add_masked(out, span_of(text), SECRETS_IN_COMMAND);
    else if (field == CATALOG_TITLE || field == CATALOG_KIND || field == CATALOG_PROGRAM ||
             field == CATALOG_STARTED_AS)
        secrets_add_masked(out, span_of(text), SECRETS_IN_PROSE);
    else
        buffer_add(out, text, strnlen(text, PATH_MAX));
}

int catalog_entry_keep(struct catalog_entry *entry, struct buffer *memory)
{
    size_t offsets[CATALOG_FIELD_COUNT];
    buffer_clear(memory);
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++) {
        size_t limit = i == CATALOG_INPUT ? PATH_MAX : CATALOG_FIELD_MAX;
        offsets[i] = memory->size;
        add_field(memory, i, entry->fields[i]);
        if (memory->size - offsets[i] >= limit)
            memory->size = offsets[i] + limit - 1;
        buffer_add_char(memory, '\0');
    }
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        entry->fields[i] = memory->failed ? "" : memory->data + offsets[i];
    return memory->failed ? -ENOMEM : 0;
}

static void describe_position(struct buffer *out, const struct report *report)
{
    struct report_place top = report->top;
    if (top.source && top.source->file) {
        buffer_add_text(out, top.source->file);
        buffer_add_char(out, ':');
        buffer_add_decimal(out, top.source->line);
    } else if (top.frame && top.frame->module != REPORT_NO_MODULE) {
        const struct report_module *module = &report->modules[top.frame->module];
        buffer_printf(out, "%s+", module->file.path);
        buffer_add_hex(out, top.frame->lookup_pc - module->bias);
    }
}

/* For a script, the kernel puts the interpreter and perhaps an option first, and names the main
 * thread after the script. NULL for another process. */
static const char *find_script(const struct report *report)
{
    const struct report_process *process = &report->process;
    const char *name = "";
    for (size_t i = 0; i < report->thread_count; i++)
        if (report->threads[i].id == process->pid)
            name = report->threads[i].name;
    for (size_t i = 0; *name && i < process->argument_count && i <= SCRIPT_PLACE_MAX; i++)
        if (strncmp(file_base_name(process->arguments[i]), name, THREAD_NAME_MAX) == 0)
            return i ? process->arguments[i] : NULL;
    return NULL;
}

static const char *started_as(const struct report *report)
{
    const struct report_process *process = &report->process;
    const char *script = find_script(report);
    if (script)
        return script;
    if (!process->argument_count || strcmp(*process->arguments, process->program) == 0)
        return "";
    return *process->arguments;
}

int catalog_entry_describe(struct catalog_entry *entry, const struct report *report,
                           struct buffer *memory)
{
    const char *function = report->top.source ? report->top.source->function ?: "" : "";
    char plain[PLAIN_NAME_SIZE], id[REPORT_ID_TEXT_SIZE];
    AUTO_BUFFER struct buffer position = {0}, allocations = {0};
    describe_position(&position, report);
    allocations_of_report(report, &allocations);
    *entry = (struct catalog_entry){
        .received = report->received,
        .input_size = report->input_size,
        .fields[CATALOG_ID] = hex_encode(report->id, WIRE_ID_SIZE, id),
        .fields[CATALOG_SIGNATURE] = report->signature,
        .fields[CATALOG_RUN] = report->run,
        .fields[CATALOG_KIND] = report->kind,
        .fields[CATALOG_TOOL] = report->tool,
        .fields[CATALOG_PROGRAM] = report->process.program,
        .fields[CATALOG_TITLE] = report->title,
        .fields[CATALOG_FUNCTION] =
            strlen(function) < CATALOG_FIELD_MAX ? function : plain_name(function, plain),
        .fields[CATALOG_POSITION] = buffer_text(&position),
        .fields[CATALOG_TEST] = report->test,
        .fields[CATALOG_INPUT] = report->input,
        .fields[CATALOG_RELEASE] = report->release,
        .fields[CATALOG_HOST] = report->host,
        .fields[CATALOG_STARTED_AS] = started_as(report),
        .fields[CATALOG_FORMERLY] = report->formerly,
        .fields[CATALOG_ALLOCATIONS] = buffer_text(&allocations),
    };
    return catalog_entry_keep(entry, memory) ?: position.failed || allocations.failed ? -ENOMEM : 0;
}

bool catalog_is_id(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");
    return digits == REPORT_ID_TEXT_SIZE - 1 && !text[digits];
}
