/* A sanitizer's suppression file: a comment and a few rules for each bug. A runtime refuses to
 * start if its file has another's kind of rule, so each gets its own. */
#include <stdio.h>

#include "client/cli/export/export.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/span.h"
#include "lib/report/origin.h"

enum {
    /* A 32-bit runtime reads no more of the file, and would end in the middle of a rule. */
    FILE_SIZE_MAX = (1 << 26) - 4096
};

enum runtime {
    RUNTIME_ADDRESS,
    RUNTIME_LEAK,
    RUNTIME_THREAD,
    RUNTIME_UNDEFINED,
    RUNTIME_NONE = EXPORT_ANY_RUNTIME,
};

const char *const suppression_runtimes[] = {"address", "leak", "thread", "undefined", NULL};

static const char *const tools[RUNTIME_NONE] = {"AddressSanitizer", "LeakSanitizer",
                                                "ThreadSanitizer", "UndefinedBehaviorSanitizer"};

/* The first row whose words are in the kind counts. It may name several types of rule. */
static const struct rule {
    enum runtime runtime;
    const char *words, *types;
} rules[] = {
    {RUNTIME_ADDRESS, "-overflow", "interceptor_via_fun"},
    {RUNTIME_ADDRESS, "-underflow", "interceptor_via_fun"},
    {RUNTIME_ADDRESS, "use-after-", "interceptor_via_fun"},
    {RUNTIME_ADDRESS, "unknown-crash", "interceptor_via_fun"},
    {RUNTIME_ADDRESS, "-param-overlap", "interceptor_via_fun"},
    {RUNTIME_LEAK, "memory leak", "leak"},
    {RUNTIME_THREAD, "race", "race"},
    {RUNTIME_THREAD, "use-after-free", "race"},
    {RUNTIME_THREAD, "lock-order", "deadlock"},
    {RUNTIME_THREAD, "thread leak", "thread"},
    {RUNTIME_THREAD, "mutex", "mutex"},
    {RUNTIME_THREAD, "signal", "signal"},
    {RUNTIME_UNDEFINED, "unsigned-integer-overflow", "unsigned-integer-overflow"},
    {RUNTIME_UNDEFINED, "signed-integer-overflow", "signed-integer-overflow"},
    /* Only with report_error_type=1 does UBSan tell the two apart. */
    {RUNTIME_UNDEFINED, "-divide-by-zero", "integer-divide-by-zero float-divide-by-zero"},
    {RUNTIME_UNDEFINED, "shift-base", "shift-base"},
    {RUNTIME_UNDEFINED, "shift-exponent", "shift-exponent"},
    {RUNTIME_UNDEFINED, "out-of-bounds-index", "bounds"},
    {RUNTIME_UNDEFINED, "vla-index", "vla-bound"},
    {RUNTIME_UNDEFINED, "bool-load", "bool"},
    {RUNTIME_UNDEFINED, "enum-load", "enum"},
    {RUNTIME_UNDEFINED, "function-type", "function"},
    {RUNTIME_UNDEFINED, "null-return", "returns-nonnull-attribute"},
    {RUNTIME_UNDEFINED, "null-argument", "nonnull-attribute"},
    {RUNTIME_UNDEFINED, "builtin-use", "invalid-builtin-use"},
    {RUNTIME_UNDEFINED, "implicit-conversion",
     "implicit-unsigned-integer-truncation implicit-signed-integer-truncation "
     "implicit-integer-sign-change"},
    {RUNTIME_UNDEFINED, "align", "alignment"},
    {RUNTIME_UNDEFINED, "nullptr-", "pointer-overflow"},
    {RUNTIME_UNDEFINED, "pointer-overflow", "pointer-overflow"},
    {RUNTIME_UNDEFINED, "float-cast", "float-cast-overflow"},
    {RUNTIME_UNDEFINED, "object-size", "object-size"},
    {RUNTIME_UNDEFINED, "dynamic-type", "vptr"},
    {RUNTIME_UNDEFINED, "null-pointer", "null"},
};

static enum runtime runtime_of(const struct group *group)
{
    enum runtime runtime = 0;
    while (runtime < RUNTIME_NONE && strcmp(tools[runtime], group_field(group, CATALOG_TOOL)) != 0)
        runtime++;
    return runtime;
}

static const struct rule *find_rule(const struct group *group)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].runtime == runtime_of(group) &&
            strstr(group_field(group, CATALOG_KIND), rules[i].words))
            return &rules[i];
    return NULL;
}

/* A runtime matches the name that its own symbolizer gives, which is the one in the report's text:
 *
 *     #1 0x4011d6 in FUNCTION FILE:LINE
 *     #1 FUNCTION FILE:LINE (MODULE+0x11d6)          ThreadSanitizer */
static struct span spelled_name(struct span text, const struct source_frame *source)
{
    char plain[PLAIN_NAME_SIZE], place[CATALOG_FIELD_MAX];
    plain_name(source->function, plain);
    const char *last_part = strrchr(plain, ':') ? strrchr(plain, ':') + 1 : plain;
    snprintf(place, sizeof place, "%s:%u", file_base_name(source->file ?: "??"), source->line);
    for (struct span line; span_take_line(&text, &line);) {
        uint64_t number;
        line = span_trim(line);
        const char *found = span_find(line, place);
        if (!found || is_digit(found[strlen(place)]) || !span_skip(&line, "#") ||
            !span_take_decimal(&line, &number) || !span_skip(&line, " "))
            continue;
        if (span_take_hex(&line, &number))
            span_skip(&line, " in ");
        line.end = found > line.at ? found : line.at;
        /* An absolute path may have spaces in it. */
        line.end = span_find(line, " /") ?: span_find_last(line, " ") ?: line.at;
        if (span_find(line, last_part) || strchr(source->function, '{'))
            return line;
    }
    return span_of(source->function);
}

/* `*` is a wildcard that takes the first match, so after one the end cannot be anchored. */
static void add_pattern(struct buffer *out, struct span name)
{
    buffer_add_char(out, '^');
    escape_bytes(out, ESCAPE_LINE, name.at, span_size(name));
    if (!span_find_char(name, '*'))
        buffer_add_char(out, '$');
}

/* The rules of one bug. */
struct writer {
    struct name_set lines;
    struct arena arena;
};

static void add_rules(struct writer *writer, const char *types, struct span name)
{
    for (struct span rest = span_of(types), type; span_take_part(&rest, " ", &type);) {
        AUTO_BUFFER struct buffer line = {0};
        buffer_add_span(&line, type);
        buffer_add_char(&line, ':');
        add_pattern(&line, name);
        name_set_add(&writer->lines, buffer_text(&line), SIZE_MAX, &writer->arena);
        writer->arena.failed |= line.failed;
    }
}

/* AddressSanitizer can suppress only what it finds inside a function of the C library. */
static bool is_in_interceptor(const struct report *report)
{
    struct stack_walk walk = stack_walk_start(report, report->stacks);
    return report->stack_count && stack_walk_next(&walk) && walk.origin == ORIGIN_RUNTIME &&
           !strchr(walk.name, ':') && !strstr(walk.name, "__asan_");
}

static void add_place(struct writer *writer, const struct report *report, struct span text,
                      const struct rule *rule, struct report_place place)
{
    if (place.source && place.source->function) {
        /* A plain `race` also hides races in all that the function calls. */
        bool is_top =
            strcmp(rule->types, "race") == 0 && place.source == place.stack->frames->source;
        add_rules(writer, is_top ? "race_top" : rule->types, spelled_name(text, place.source));
    } else if (place.source && place.source->file && !place.frame) {
        add_rules(writer, rule->types, span_of(place.source->file));
    } else if (place.frame && place.frame->module != REPORT_NO_MODULE &&
               rule->runtime != RUNTIME_ADDRESS) {
        add_rules(writer, rule->types, span_of(report->modules[place.frame->module].file.path));
    }
}

/* Takes the text up to the start of its second stack. */
static struct span take_stack(struct span *text)
{
    struct span rest = *text, stack = *text;
    if (span_skip_past(&rest, " #0 ") && span_find(rest, " #0 "))
        stack.end = span_find(rest, " #0 ");
    text->at = stack.end;
    return stack;
}

/* Each leak's name is looked for in its own stack, since a report can have 100,000. The stacks
 * of its further leaks belong to other bugs. */
static void add_leaks(struct writer *writer, const struct report *report, struct span text,
                      const struct rule *rule)
{
    for (size_t i = 0; i < report->stack_count; i++) {
        struct report_place place = report->top;
        stack_top_place(report, &report->stacks[i], &place);
        if (!report->stacks[i].frame_count)
            continue;
        struct span stack = take_stack(&text);
        if (!report->stacks[i].leak)
            add_place(writer, report, stack, rule, place);
    }
}

static int add_bug(struct writer *writer, const struct store *store, const struct group *group)
{
    const struct rule *rule = find_rule(group);
    const char *id = group_field(group, CATALOG_ID);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_REPORT struct report report = report_empty();
    int error = store_load(store, id, REPORT_FINISHED, &report)
                    ?: store_read(store, id, STORE_TEXT_NAME, &text);
    if (error < 0 || !rule || (rule->runtime == RUNTIME_ADDRESS && !is_in_interceptor(&report)))
        return error;
    if (rule->runtime == RUNTIME_LEAK)
        add_leaks(writer, &report, buffer_span(&text), rule);
    else
        add_place(writer, &report, buffer_span(&text), rule, report.top);
    return 0;
}

struct file {
    size_t size, bugs_left_out;
};

static void print_bug(struct file *file, const struct export_job *job, const struct group *group)
{
    struct writer writer = {0};
    AUTO_BUFFER struct buffer headline = {0}, out = {0};
    escape_format(&headline, "%s  ", group->signature);
    group_add_headline(&headline, group);
    int error = add_bug(&writer, job->store, group);
    if (writer.lines.count) {
        buffer_printf(&out, "# %s\n", buffer_text(&headline));
        for (size_t i = 0; i < writer.lines.count; i++)
            buffer_printf(&out, "%s\n", writer.lines.names[i]);
    } else if (error == 0) {
        log_message("no suppression can hide %s", buffer_text(&headline));
    }
    if (writer.arena.failed || out.failed) {
        error = log_error(-ENOMEM, "cannot write the suppressions");
    } else if (file->size + out.size > FILE_SIZE_MAX) {
        file->bugs_left_out++;
    } else {
        file->size += out.size;
        fputs(buffer_text(&out), stdout);
    }
    arena_deinit(&writer.arena);
    export_note_result(job, error);
}

static bool is_chosen(const struct export_job *job, const struct group *group)
{
    return !job->baseline->path || export_is_known(job, group);
}

int export_suppressions(const struct export_job *job)
{
    bool takes_any = job->runtime == EXPORT_ANY_RUNTIME;
    const struct grouping *grouping = job->grouping;
    enum runtime only = RUNTIME_NONE;
    for (size_t i = 0; i < grouping->count && takes_any; i++) {
        const struct rule *rule =
            is_chosen(job, grouping->groups[i]) ? find_rule(grouping->groups[i]) : NULL;
        if (rule && only != RUNTIME_NONE && rule->runtime != only)
            return log_failure(
                -ENOTUNIQ,
                "each sanitizer needs a file of its own: choose with --sanitizer %s or "
                "--sanitizer %s",
                suppression_runtimes[only], suppression_runtimes[rule->runtime]);
        only = rule ? rule->runtime : only;
    }
    struct file file = {0};
    for (size_t i = 0; i < grouping->count; i++) {
        const struct group *group = grouping->groups[i];
        if (is_chosen(job, group) && (takes_any || runtime_of(group) == job->runtime))
            print_bug(&file, job, group);
    }
    if (file.bugs_left_out) {
        printf("# %zu more bugs are left out\n", file.bugs_left_out);
        log_message("a sanitizer reads only 64 MiB of suppressions, so %zu bugs are left out",
                    file.bugs_left_out);
    }
    return 0;
}
