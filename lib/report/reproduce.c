#include "lib/report/reproduce.h"

#include <ctype.h>

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/span.h"
#include "lib/report/plain_name.h"

/* By these GoogleTest, doctest and Boost.Test are told which tests to run. */
static const char *const filter_options[] = {
    "--gtest_filter=", "--test-case=", "-tc=", "--run_test="};

/* By these pytest, cargo-nextest and Bazel say which test is running. */
static const char *const test_variables[] = {
    "PYTEST_CURRENT_TEST=", "NEXTEST_TEST_NAME=", "TEST_TARGET="};

static const char *const pytest_phases[] = {" (setup)", " (call)", " (teardown)"};

/* What follows `prefix` in the last of the words that starts with it, or NULL. */
static const char *find_value(const char *const *words, size_t count, const char *prefix)
{
    while (count--)
        if (text_starts(words[count], prefix))
            return words[count] + strlen(prefix);
    return NULL;
}

static const char *find_variable(const struct report *report, const char *prefix)
{
    return find_value(report->process.variables, report->process.variable_count, prefix);
}

/* The first frame, in any stack, whose function has `part` in its name. */
static const struct source_frame *find_function(const struct report *report, const char *part)
{
    for (size_t number = 0; number < report->stack_count; number++) {
        const struct report_stack *stack = &report->stacks[number];
        for (size_t i = 0; i < stack->frame_count; i++)
            for (size_t j = 0; j < stack->frames[i].source_count; j++)
                if (strstr(stack->frames[i].source[j].function ?: "", part))
                    return &stack->frames[i].source[j];
    }
    return NULL;
}

static bool add_filter(const struct report *report, struct buffer *out)
{
    const char *filter = find_variable(report, "GTEST_FILTER=");
    for (size_t i = 0; i < COUNT_OF(filter_options); i++)
        filter =
            find_value(report->process.arguments, report->process.argument_count, filter_options[i])
                ?: filter;
    /* A pattern, a list or an exclusion is not the name of one test. */
    if (filter && *filter != '-' && !strpbrk(filter, "*?:,"))
        buffer_add_text(out, filter);
    return out->size;
}

/* TEST(Suite, Name) defines Suite_Name_Test::TestBody. GoogleTest asks that a suite's name have no
 * underscore. */
static bool add_google_test(const struct report *report, struct buffer *out)
{
    const struct source_frame *body = find_function(report, "::TestBody(");
    char plain[PLAIN_NAME_SIZE];
    char *end = body ? strstr(plain_name(body->function, plain), "_Test::TestBody") : NULL;
    if (!end)
        return false;
    *end = '\0';
    char *name = strrchr(plain, ':') ? strrchr(plain, ':') + 1 : plain;
    struct span suite = span_of(name);
    span_skip(&suite, "DISABLED_");
    char *separator = strchr(suite.at, '_');
    if (separator)
        *separator = '.';
    buffer_add_text(out, name);
    return true;
}

/* Catch2 takes a test's name as an argument. Without one, there is only the place in the test's
 * body, since its function has just a number. */
static bool add_catch_test(const struct report *report, struct buffer *out)
{
    const struct source_frame *body =
        find_function(report, "C_A_T_C_H_") ?: find_function(report, "CATCH2_INTERNAL_");
    if (!body && !find_function(report, "Catch::"))
        return false;
    const char *const *words = report->process.arguments;
    for (size_t i = 1; i < report->process.argument_count && !out->size; i++) {
        bool is_value = *words[i - 1] == '-' && !strchr(words[i - 1], '=');
        for (const char *at = words[i]; *words[i] != '-' && !is_value && *at; at++) {
            at += *at == '\\' && at[1];
            buffer_add_char(out, *at);
        }
    }
    if (!out->size && body && body->file)
        buffer_printf(out, "%s:%u", file_base_name(body->file), body->line);
    return out->size;
}

static bool add_runners_test(const struct report *report, struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(test_variables) && !out->size; i++)
        buffer_add_text(out, find_variable(report, test_variables[i]) ?: "");
    for (size_t i = 0; i < COUNT_OF(pytest_phases); i++)
        if (span_ends(buffer_span(out), pytest_phases[i]))
            out->size -= strlen(pytest_phases[i]);
    return out->size;
}

/* A character that a terminal must not get needs the quotes in which a shell reads \xNN. */
void report_add_quoted(struct buffer *out, const char *word)
{
    const char *at = word;
    while (isalnum((unsigned char)*at) || (*at && strchr("%+,-./:=@_", *at)))
        at++;
    if (*word && !*at) {
        buffer_add_text(out, word);
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    escape_text(&text, ESCAPE_LINE, word);
    bool has_escapes = text.size != strlen(word);
    buffer_clear(&text);
    for (at = word; *at; at++) {
        if (has_escapes ? *at == '\'' || *at == '\\' : *at == '\'')
            buffer_add_text(&text, has_escapes ? "\\" : "'\\'");
        buffer_add_char(&text, *at);
    }
    buffer_add_text(out, has_escapes ? "$'" : "'");
    escape_text(out, ESCAPE_LINE, buffer_text(&text));
    buffer_add_char(out, '\'');
    out->failed |= text.failed;
}

/* The position of the argument that names the input, or 0. */
static size_t find_input(const struct report *report)
{
    const char *name = file_base_name(report->input);
    for (size_t i = report->process.argument_count; *name && i-- > 1;) {
        struct span word = span_of(report->process.arguments[i]);
        if (!span_starts(word, "-exact_artifact_path=") &&
            (span_is(span_base_name(word), name) || span_find(word, report->input)))
            return i;
    }
    return 0;
}

/* Its arguments are those of the search, and under -fork they name files that are gone. */
static bool was_fuzzing(const struct report *report)
{
    return *report->input && !find_input(report) &&
           (find_function(report, "LLVMFuzzerTestOneInput") || find_function(report, "fuzzer::"));
}

void report_replace_input(struct report *report, const char *input)
{
    size_t position = find_input(report);
    if (position && strcmp(input, report->input) != 0) {
        /* The path may be an option's value, as in --file=PATH. */
        const char *word = report->process.arguments[position];
        const char *path = strstr(word, report->input), *equals = strchr(word, '=');
        const char *after = path ? path + strlen(report->input) : "";
        if (!path)
            path = *word == '-' && equals ? equals + 1 : word;
        report->process.arguments[position] =
            arena_printf(&report->arena, "%.*s%s%s", (int)(path - word), word, input, after);
    }
    report->input = input;
}

/* All inputs of one command are one test. */
static void add_command_line(const struct report *report, struct buffer *out)
{
    const struct report_process *process = &report->process;
    size_t count = process->argument_count && was_fuzzing(report) ? 1 : process->argument_count;
    size_t input = find_input(report);
    for (size_t i = 0; i < count && out->size < REPORT_TEST_MAX; i++) {
        buffer_add_text(out, i ? " " : "");
        report_add_quoted(out, i && i == input ? "@@" : process->arguments[i]);
    }
    out->size = out->size < REPORT_TEST_MAX ? out->size : REPORT_TEST_MAX;
}

void report_name_test(struct report *report)
{
    if (*report->test)
        return;
    AUTO_BUFFER struct buffer name = {0};
    if (!add_filter(report, &name) && !add_google_test(report, &name) &&
        !add_catch_test(report, &name) && !add_runners_test(report, &name))
        add_command_line(report, &name);
    report->test = arena_copy_buffer(&report->arena, &name);
}

/* symd's own library is left out, since the command need not run under symd. */
static void add_preloads(struct buffer *out, const char *list)
{
    for (size_t size; *(list += strspn(list, ": ")); list += size) {
        size = strcspn(list, ": ");
        if (!span_ends(span_between(list, list + size), "/libsymd-preload.so"))
            buffer_printf(out, "%s%.*s", out->size ? ":" : "", (int)size, list);
    }
}

/* Of the variables, only those that change what the process does are set again. */
static void add_variable(struct buffer *out, const char *variable)
{
    size_t size = strspn(variable, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    struct span name = span_between(variable, variable + size);
    AUTO_BUFFER struct buffer value = {0};
    if (variable[size] != '=')
        return;
    if (span_is(name, "LD_PRELOAD"))
        add_preloads(&value, variable + size + 1);
    else if (span_ends(name, "SAN_OPTIONS") || span_starts(name, "GTEST_"))
        buffer_add_text(&value, variable + size + 1);
    if (value.size) {
        buffer_add(out, variable, size + 1);
        report_add_quoted(out, buffer_text(&value));
        buffer_add_char(out, ' ');
    }
}

void report_add_command(const struct report *report, struct buffer *out)
{
    const struct report_process *process = &report->process;
    if (!process->argument_count)
        return;
    if (*process->directory) {
        buffer_add_text(out, "cd ");
        report_add_quoted(out, process->directory);
        buffer_add_text(out, " && ");
    }
    for (size_t i = 0; i < process->variable_count; i++)
        add_variable(out, process->variables[i]);
    /* A relative name fails if the process has changed its folder, or was found through PATH. */
    const char *name = process->arguments[0];
    bool is_program = strcmp(file_base_name(name), file_base_name(process->program)) == 0;
    report_add_quoted(out, *name != '/' && is_program ? process->program : name);
    bool takes_file = was_fuzzing(report);
    for (size_t i = 1; i < process->argument_count; i++) {
        const char *word = process->arguments[i];
        if (!takes_file || text_starts(word, "-timeout=") || strstr(word, "_limit_mb=")) {
            buffer_add_char(out, ' ');
            report_add_quoted(out, word);
        }
    }
    if (*report->input && !find_input(report)) {
        buffer_add_text(out, takes_file ? " " : " < ");
        report_add_quoted(out, report->input);
    }
}
