#include "client/cli/dropin/options.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares one of its own */
#include <libiberty/libiberty.h>

#include "lib/base/cleanup.h"
#include "lib/base/hex.h"
#include "proto/indexer.h"
#include "proto/places.h"

#define ENV_OPTIONS "LLVM_SYMBOLIZER_OPTS"

enum {
    OPTION_FUNCTIONS = 256,
    OPTION_DEMANGLE,
    OPTION_NO_DEMANGLE,
    OPTION_INLINES,
    OPTION_NO_INLINES,
    OPTION_RELATIVE_NAMES,
    OPTION_LAYOUT,
    OPTION_VERBOSE,
    OPTION_CONTEXT,
    OPTION_BUILD_ID,
    OPTION_ADJUST,
    OPTION_DEBUG_ROOT,
    OPTION_PACKAGE,
    OPTION_NO_DEBUGINFOD,
    OPTION_FILTER_MARKUP,
    OPTION_NO_EFFECT,
    OPTION_FLAG_OF_NO_EFFECT,
};

#define ALIAS(name) {name, 0, NULL, OPTION_ALIAS | OPTION_HIDDEN, NULL, 0}
#define HIDDEN(name, key, value, flags) {name, key, value, OPTION_HIDDEN | (flags), NULL, 0}

static const struct argp_option option_table[] = {
    {"obj", 'e', "MODULE", 0, "The module of all requests, by path", 0},
    ALIAS("exe"),
    {"build-id", OPTION_BUILD_ID, "HEX", 0, "The module of all requests, by build-id", 0},
    {"addresses", 'a', NULL, 0, "Print each address", 0},
    ALIAS("print-address"),
    {"functions", OPTION_FUNCTIONS, "KIND", OPTION_ARG_OPTIONAL,
     "Names: linkage (the default), short or none", 0},
    {"no-demangle", OPTION_NO_DEMANGLE, NULL, 0, "Print names as they are stored", 0},
    {"no-inlines", OPTION_NO_INLINES, NULL, 0, "Print one frame for each address", 0},
    {"pretty-print", 'p', NULL, 0, "Print each frame on one line", 0},
    {"basenames", 's', NULL, 0, "Print file names without their folders", 0},
    {"relativenames", OPTION_RELATIVE_NAMES, NULL, 0, "Leave out the compilation directory", 0},
    {"output-style", OPTION_LAYOUT, "STYLE", 0, "LLVM (the default), GNU or JSON", 0},
    {"verbose", OPTION_VERBOSE, NULL, 0, "Also print where each function starts", 0},
    {"print-source-context-lines", OPTION_CONTEXT, "N", 0, "Print N lines of source a frame", 0},
    {"adjust-vma", OPTION_ADJUST, "OFFSET", 0, "Subtract OFFSET from each address", 0},
    {"debug-file-directory", OPTION_DEBUG_ROOT, "FOLDER", 0, "Search FOLDER for debug files", 0},
    ALIAS("fallback-debug-path"),
    {"dwp", OPTION_PACKAGE, "FILE", 0, "Try this DWARF package first", 0},
    {"no-debuginfod", OPTION_NO_DEBUGINFOD, NULL, 0, "Ignore " ENV_DEBUGINFOD, 0},
    {"filter-markup", OPTION_FILTER_MARKUP, NULL, 0, "Symbolize the markup in standard input", 0},
    /* These ask for what is the default. */
    HIDDEN("demangle", OPTION_DEMANGLE, "BOOLEAN", OPTION_ARG_OPTIONAL),
    HIDDEN("inlines", OPTION_INLINES, "BOOLEAN", OPTION_ARG_OPTIONAL),
    ALIAS("inlining"),
    HIDDEN(NULL, 'C', NULL, 0),
    HIDDEN(NULL, 'f', NULL, 0),
    HIDDEN(NULL, 'i', NULL, 0),
    HIDDEN(NULL, 'h', NULL, 0),
    HIDDEN(NULL, 'v', NULL, 0),
    /* These change nothing for an ELF module, or nothing in the text of a reply. */
    HIDDEN("default-arch", OPTION_NO_EFFECT, "NAME", 0),
    ALIAS("cache-size"),
    ALIAS("dsym-hint"),
    HIDDEN("debuginfod", OPTION_FLAG_OF_NO_EFFECT, "VALUE", OPTION_ARG_OPTIONAL),
    ALIAS("relative-address"),
    ALIAS("use-symbol-table"),
    ALIAS("color"),
    ALIAS("dia"),
    ALIAS("untag-addresses"),
    ALIAS("no-untag-addresses"),
    {0}};

static size_t choose(struct argp_state *state, const char *value, const char *const names[3])
{
    for (size_t i = 0; i < 3; i++)
        if (strcmp(value, names[i]) == 0)
            return i;
    argp_error(state, "'%s' is none of %s, %s and %s", value, names[0], names[1], names[2]);
    return 0;
}

static bool parse_boolean(struct argp_state *state, const char *value)
{
    if (!value || strcasecmp(value, "true") == 0 || strcmp(value, "1") == 0)
        return true;
    if (strcasecmp(value, "false") != 0 && strcmp(value, "0") != 0)
        argp_error(state, "'%s' is neither true nor false", value);
    return false;
}

static error_t parse_style_option(int key, const char *argument, struct argp_state *state)
{
    static const char *const names[] = {"linkage", "short", "none"};
    static const char *const layouts[] = {"LLVM", "GNU", "JSON"};
    struct style *style = &((struct symbolizer_options *)state->input)->style;
    if (key == OPTION_FUNCTIONS || key == 'f')
        style->names = argument ? (enum name_style)choose(state, argument, names) : NAMES_LINKAGE;
    else if (key == OPTION_LAYOUT)
        style->layout = (enum layout)choose(state, argument, layouts);
    else if (key == OPTION_DEMANGLE || key == OPTION_NO_DEMANGLE)
        style->demangle = key == OPTION_DEMANGLE && parse_boolean(state, argument);
    else if (key == OPTION_INLINES || key == OPTION_NO_INLINES)
        style->inlines = key == OPTION_INLINES && parse_boolean(state, argument);
    else if (key == OPTION_RELATIVE_NAMES)
        style->files = FILES_RELATIVE;
    else if (key == OPTION_VERBOSE)
        style->verbose = true;
    else
        return style_parse_shared_option(style, key, state);
    return 0;
}

static void preset_module(struct argp_state *state, const char *module, bool by_build_id)
{
    struct query *preset = &((struct symbolizer_options *)state->input)->preset;
    if (*preset->module && preset->by_build_id != by_build_id)
        argp_error(state, "--obj and --build-id cannot both name the module");
    *preset = (struct query){.module = module, .by_build_id = by_build_id};
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct symbolizer_options *options = state->input;
    struct build_id id;
    uint64_t count;
    switch (key) {
    case OPTION_BUILD_ID:
        if (!hex_parse_build_id(argument, strlen(argument), &id))
            argp_error(state, "'%s' is not a build-id in hexadecimal", argument);
        preset_module(state, argument, true);
        return 0;
    case 'e':
        preset_module(state, argument, false);
        return 0;
    case OPTION_ADJUST:
        if (!query_parse_number(argument, &options->adjustment))
            argp_error(state, "'%s' is not an offset", argument);
        return 0;
    case OPTION_CONTEXT:
        if (!query_parse_number(argument, &count) || count > INT32_MAX)
            argp_error(state, "'%s' is not a number of lines", argument);
        options->context_lines = (uint32_t)count;
        return 0;
    case OPTION_DEBUG_ROOT:
        options->debug_roots =
            arena_printf(&options->arena, "%s:%s", options->debug_roots ?: "", argument);
        return 0;
    case OPTION_PACKAGE:
        options->package_path = argument;
        return 0;
    case OPTION_NO_DEBUGINFOD:
        return unsetenv(ENV_DEBUGINFOD);
    case OPTION_FILTER_MARKUP:
        options->filter_markup = true;
        return 0;
    case ARGP_KEY_ARGS:
        options->addresses = state->argv + state->next;
        return 0;
    case OPTION_NO_EFFECT:
    case OPTION_FLAG_OF_NO_EFFECT:
        return 0;
    default:
        return parse_style_option(key, argument, state);
    }
}

static bool is_long_option(const char *name, size_t length)
{
    for (const struct argp_option *option = option_table; option->name || option->key; option++)
        if (option->name && strlen(option->name) == length && !memcmp(option->name, name, length))
            return true;
    return strcmp(name, "version") == 0 || strcmp(name, "help") == 0;
}

/* LLVM also takes -e=FILE, -f=KIND, and long options after one dash. */
static const char *in_getopt_form(struct arena *arena, const char *word)
{
    if (strncmp(word, "-e=", 3) == 0)
        return arena_printf(arena, "--obj%s", word + 2);
    if (strncmp(word, "-f=", 3) == 0)
        return arena_printf(arena, "--functions%s", word + 2);
    if (word[0] == '-' && is_long_option(word + 1, strcspn(word + 1, "=")))
        return arena_printf(arena, "-%s", word);
    return word;
}

static void add_words(struct arena *arena, char *const *words, char ***all, size_t *count)
{
    for (; words && *words; words++) {
        const char **slot = arena_append(arena, all, count, sizeof *slot);
        if (slot)
            *slot = in_getopt_form(arena, arena_printf(arena, "%s", *words));
    }
}

/* The program's name, the options from the environment, and the arguments with each @FILE read. */
static char **gather_words(struct arena *arena, int argc, char **argv, size_t *count)
{
    char **all = NULL, **expanded = argv;
    const char *preset = getenv(ENV_OPTIONS) ?: "";
    char **presets = preset[strspn(preset, " \t\r\n")] ? buildargv(preset) : NULL;
    expandargv(&argc, &expanded);
    add_words(arena, (char *[]){argv[0], NULL}, &all, count);
    add_words(arena, presets, &all, count);
    add_words(arena, expanded + (argc > 0), &all, count);
    freeargv(presets);
    freeargv(expanded == argv ? NULL : expanded);
    arena_append(arena, &all, &(size_t){*count}, sizeof *all);
    return all;
}

void symbolizer_parse_options(int argc, char **argv, struct symbolizer_options *options)
{
    static const struct argp parser = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "[REQUEST...]",
        .doc = "Symbolize addresses as llvm-symbolizer does, from symd's cache. A request is "
               "[CODE|DATA|FRAME] [MODULE] ADDRESS, or SYMBOL[+OFFSET] for the address. With none, "
               "read them from standard input. @FILE stands for the arguments in FILE."
               "\vExamples:\n"
               "  llvm-symbolizer-symd -e ./app 0x11e7 'DATA 0x4090'\n"
               "  ASAN_SYMBOLIZER_PATH=$(command -v llvm-symbolizer-symd) ./app"};
    argp_program_version = "llvm-symbolizer-symd (symd) " SYMD_VERSION;
    argp_err_exit_status = EXIT_FAILURE;
    *options = (struct symbolizer_options){.style = {.demangle = true, .inlines = true},
                                           .preset.module = ""};
    size_t count = 0;
    char **words = gather_words(&options->arena, argc, argv, &count);
    if (options->arena.failed || argp_parse(&parser, (int)count, words, 0, NULL, options) ||
        options->arena.failed)
        exit(EXIT_FAILURE);
}
