#include "client/preload/sanitizer/options.h"

#include "lib/raw/phrase.h"
#include "lib/raw/system_call.h"

#define SEPARATORS " ,:\n\t\r"

enum {
    INCLUDE_SIZE_MAX = 64 * 1024,
    INCLUDE_DEPTH_MAX = 4,
    NAME_SIZE = 32,
};

static void parse(struct runtime_options *options, const char *text, int depth);

static bool is_true(const char *value)
{
    return phrase_equals(value, "1") || phrase_equals(value, "true") || phrase_equals(value, "yes");
}

/* Where a file cannot be read as the runtime read it, the process waits for names, which is always
 * right. The runtime puts its pid or name in place of a %. */
static void include(struct runtime_options *options, const char *path, int depth)
{
    struct stat status;
    bool is_known = depth < INCLUDE_DEPTH_MAX && !phrase_find(path, "%");
    if (is_known && system_stat(AT_FDCWD, path, &status) < 0)
        return;
    int fd = is_known && S_ISREG(status.st_mode) ? system_open(AT_FDCWD, path, O_RDONLY) : -1;
    char *text = fd < 0 ? NULL : system_map(INCLUDE_SIZE_MAX + 1);
    is_known = text && SYSTEM_CALL(read, fd, text, INCLUDE_SIZE_MAX) < INCLUDE_SIZE_MAX;
    system_close(fd);
    if (text) {
        parse(options, text, depth + 1);
        SYSTEM_CALL(munmap, text, INCLUDE_SIZE_MAX + 1);
    }
    options->needs_names |= !is_known;
}

static void apply(struct runtime_options *options, const char *name, const char *value, int depth)
{
    if (phrase_equals(name, "strip_path_prefix")) {
        struct phrase copy = phrase_over(options->strip_path_prefix, OPTION_TEXT_SIZE);
        phrase_add(&copy, value);
    } else if (phrase_equals(name, "halt_on_error")) {
        options->recovers |= !is_true(value);
    } else if (phrase_equals(name, "keep_going")) {
        options->recovers |= is_true(value);
    } else if (phrase_equals(name, "print_summary")) {
        options->no_summary = !is_true(value);
    } else if (phrase_equals(name, "symbolize")) {
        options->no_symbolize = !is_true(value);
    } else if (phrase_equals(name, "external_symbolizer_path")) {
        options->no_external_symbolizer = !*value;
    } else if (phrase_equals(name, "stack_trace_format")) {
        options->needs_names |= !phrase_equals(value, "DEFAULT");
    } else if (phrase_equals(name, "symbolize_vs_style") || phrase_equals(name, "log_to_syslog")) {
        options->needs_names |= is_true(value);
    } else if (phrase_equals(name, "symbolize_inline_frames") || phrase_equals(name, "demangle")) {
        options->needs_names |= !is_true(value);
    } else if (phrase_equals(name, "print_stacktrace")) {
        options->undefined_prints_stack = is_true(value);
    } else if (phrase_equals(name, "include") || phrase_equals(name, "include_if_exists")) {
        include(options, value, depth);
    }
}

static void parse(struct runtime_options *options, const char *text, int depth)
{
    char name_memory[NAME_SIZE], value_memory[OPTION_TEXT_SIZE];
    struct phrase name = phrase_over(name_memory, sizeof name_memory);
    struct phrase value = phrase_over(value_memory, sizeof value_memory);
    while (phrase_take_item(&text, SEPARATORS "=", &name) && text) {
        if (text[-1] != '=')
            continue;
        const char *ends = *text == '"' ? "\"" : *text == '\'' ? "'" : NULL;
        text += ends != NULL;
        phrase_take_item(&text, ends ?: SEPARATORS, &value);
        apply(options, name.text, value.text, depth);
    }
}

void options_parse(struct runtime_options *options, const char *text)
{
    parse(options, text, 0);
}
