#include "client/preload/sanitizer/options.h"

#include "client/preload/sanitizer/runtime.h"
#include "client/shim/phrase.h"
#include "client/shim/startup.h"
#include "client/shim/system_call.h"

enum {
    INCLUDE_SIZE_MAX = 64 * 1024,
    INCLUDE_DEPTH_MAX = 4,
    NAME_SIZE = 32,
};

static void parse(struct runtime_options *options, const char *text, int depth);

static bool equal(const char *a, const char *b)
{
    const char *rest = phrase_after(a, b);
    return rest && !*rest;
}

static bool contains(const char *set, char character)
{
    while (*set && *set != character)
        set++;
    return *set;
}

static bool is_true(const char *value)
{
    return equal(value, "1") || equal(value, "true") || equal(value, "yes");
}

const char *options_variable(const char *name)
{
    for (char **entry = environ; entry && *entry && !startup_value(STARTUP_SECURE); entry++) {
        const char *rest = phrase_after(*entry, name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return "";
}

enum defer_mode options_defer_mode(void)
{
    const char *mode = options_variable(ENV_DEFER);
    return equal(mode, "always") ? DEFER_ALWAYS : equal(mode, "never") ? DEFER_NEVER : DEFER_AUTO;
}

static void include(struct runtime_options *options, const char *path, int depth)
{
    /* The runtime puts its pid or name in place of a %. */
    bool known = depth < INCLUDE_DEPTH_MAX && !contains(path, '%');
    int fd = known ? system_open(AT_FDCWD, path, O_RDONLY) : -1;
    char *text = fd < 0 ? NULL : system_map(INCLUDE_SIZE_MAX + 1);
    if (text) {
        known = SYSTEM_CALL(read, fd, text, INCLUDE_SIZE_MAX) < INCLUDE_SIZE_MAX;
        parse(options, text, depth + 1);
        SYSTEM_CALL(munmap, text, INCLUDE_SIZE_MAX + 1);
    }
    system_close(fd);
    options->log_unknown |= !known;
    options->has_suppressions |= !known;
}

static void copy_value(char to[OPTION_TEXT_SIZE], const char *value)
{
    struct phrase copy = phrase_over(to, OPTION_TEXT_SIZE);
    phrase_add(&copy, value);
}

static void apply(struct runtime_options *options, const char *name, struct phrase value, int depth)
{
    if (equal(name, "log_path")) {
        copy_value(options->log_path, equal(value.text, "stderr") ? "" : value.text);
        options->log_unknown |= value.cut || equal(value.text, "stdout");
    } else if (equal(name, "log_exe_name")) {
        options->log_unknown |= is_true(value.text);
    } else if (equal(name, "log_suffix")) {
        options->log_unknown |= value.size > 0;
    } else if (equal(name, "strip_path_prefix")) {
        copy_value(options->strip_path_prefix, value.text);
    } else if (equal(name, "suppressions")) {
        options->has_suppressions |= value.size > 0;
    } else if (equal(name, "halt_on_error")) {
        options->recovers |= !is_true(value.text);
    } else if (equal(name, "print_summary")) {
        options->no_summary = !is_true(value.text);
    } else if (equal(name, "symbolize")) {
        options->no_symbolize = !is_true(value.text);
    } else if (equal(name, "stack_trace_format")) {
        options->has_own_layout |= !equal(value.text, "DEFAULT");
    } else if (equal(name, "symbolize_vs_style")) {
        options->has_own_layout |= is_true(value.text);
    } else if (equal(name, "symbolize_inline_frames") || equal(name, "demangle")) {
        options->has_own_layout |= !is_true(value.text);
    } else if (equal(name, "dedup_token_length")) {
        options->prints_token = !equal(value.text, "0");
    } else if (equal(name, "print_stacktrace")) {
        options->undefined_prints_stack = is_true(value.text);
    } else if (equal(name, "include") || equal(name, "include_if_exists")) {
        include(options, value.text, depth);
    }
}

/* Moves `*text` to the first of `stops`, or to its end. */
static void take_until(const char **text, const char *stops, struct phrase *taken)
{
    for (; **text && !contains(stops, **text); ++*text)
        phrase_add(taken, (char[]){**text, '\0'});
}

static void parse(struct runtime_options *options, const char *text, int depth)
{
#define SEPARATORS " ,:\n\t\r"
    while (text && *text) {
        char name_memory[NAME_SIZE], value_memory[OPTION_TEXT_SIZE];
        struct phrase name = phrase_over(name_memory, sizeof name_memory);
        struct phrase value = phrase_over(value_memory, sizeof value_memory);
        take_until(&text, SEPARATORS "=", &name);
        if (*text == '=') {
            char quote[2] = "";
            if (contains("'\"", *++text))
                quote[0] = *text++;
            take_until(&text, *quote ? quote : SEPARATORS, &value);
            apply(options, name.text, value, depth);
        }
        text += *text != '\0';
    }
}

/* A runtime defines its function, if only to return "". But clang's TSan does not export it, and
 * that of a library which was loaded later is out of reach. */
static void read_tool(struct runtime_options *options, const char *(*compiled_in)(void),
                      bool is_present, const char *variable)
{
    if (compiled_in)
        parse(options, compiled_in(), 0);
    if (compiled_in || is_present)
        parse(options, options_variable(variable), 0);
}

void options_read(struct runtime_options *options, bool with_others, bool with_undefined)
{
    if (with_others) {
        read_tool(options, calls.asan_default_options, false, "ASAN_OPTIONS");
        read_tool(options, calls.msan_default_options, false, "MSAN_OPTIONS");
        read_tool(options, calls.tsan_default_options, calls.tsan_init, "TSAN_OPTIONS");
        read_tool(options, calls.lsan_default_options, false, "LSAN_OPTIONS");
        const char *compiled_in =
            calls.asan_default_suppressions ? calls.asan_default_suppressions() : "";
        options->has_suppressions |= compiled_in && *compiled_in;
    }
    options->undefined_prints_stack = false; /* the other sanitizers ignore that option */
    if (with_undefined)
        read_tool(options, calls.ubsan_default_options, !with_others, "UBSAN_OPTIONS");
}
