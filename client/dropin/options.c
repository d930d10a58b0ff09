#include "client/dropin/options.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares one of its own */
#include <libiberty/libiberty.h>

#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/hex.h"
#include "proto/indexer.h"
#include "proto/places.h"

#define ENV_OPTIONS "LLVM_SYMBOLIZER_OPTS"

static const char help[] =
    "Symbolize addresses as llvm-symbolizer does, from symd's cache. A request is "
    "[CODE|DATA|FRAME] [MODULE] ADDRESS, or SYMBOL[+OFFSET] for the address. With none, "
    "read them from standard input. @FILE stands for the arguments in FILE."
    "\vExamples:\n"
    "  llvm-symbolizer-symd -e ./app 0x11e7 'DATA 0x4090'\n"
    "  ASAN_SYMBOLIZER_PATH=$(command -v llvm-symbolizer-symd) ./app";

/* The values that need reading, as they were last given. */
struct values {
    const char *build_id, *demangle, *inlines, *adjustment, *context_lines;
};

static bool parse_boolean(const char *value)
{
    if (!value || strcasecmp(value, "true") == 0 || strcmp(value, "1") == 0)
        return true;
    if (strcasecmp(value, "false") != 0 && strcmp(value, "0") != 0)
        command_line_fail("'%s' is neither true nor false", value);
    return false;
}

static void read_values(const struct values *given, struct symbolizer_options *options)
{
    struct style *style = &options->style;
    style->demangle = parse_boolean(given->demangle);
    style->inlines = parse_boolean(given->inlines);
    if (!query_parse_number(given->adjustment, &options->adjustment))
        command_line_fail("'%s' is not an offset", given->adjustment);
    uint64_t count;
    if (!query_parse_number(given->context_lines, &count) || count > INT32_MAX)
        command_line_fail("'%s' is not a number of lines", given->context_lines);
    options->context_lines = (uint32_t)count;
    if (!*given->build_id)
        return;
    if (!hex_parse_build_id(given->build_id, strlen(given->build_id), &(struct build_id){0}))
        command_line_fail("'%s' is not a build-id in hexadecimal", given->build_id);
    if (*options->preset.module)
        command_line_fail("--obj and --build-id cannot both name the module");
    options->preset = (struct query){.module = given->build_id, .by_build_id = true};
}

static void add_debug_root(const struct option_row *option, const char *folder)
{
    *option->text = arena_printf(option->context, "%s:%s", *option->text ?: "", folder);
}

static bool is_long_option(const struct option_row *rows, const char *name, size_t length)
{
    for (const struct option_row *option = rows; option->name || option->letter; option++)
        if (option->name && strlen(option->name) == length && !memcmp(option->name, name, length))
            return true;
    return strcmp(name, "version") == 0 || strcmp(name, "help") == 0;
}

/* LLVM also takes -e=FILE, -f=KIND, and long options after one dash. */
static const char *in_getopt_form(struct arena *arena, const struct option_row *rows,
                                  const char *word)
{
    if (strncmp(word, "-e=", 3) == 0)
        return arena_printf(arena, "--obj%s", word + 2);
    if (strncmp(word, "-f=", 3) == 0)
        return arena_printf(arena, "--functions%s", word + 2);
    if (word[0] == '-' && is_long_option(rows, word + 1, strcspn(word + 1, "=")))
        return arena_printf(arena, "-%s", word);
    return word;
}

static void add_words(struct arena *arena, char *const *words, const char ***all, size_t *count)
{
    for (; words && *words; words++)
        arena_append_text(arena, all, count, arena_copy_string(arena, *words));
}

/* The program's name, the options from the environment, and the arguments with each @FILE read. */
static const char **gather_words(struct arena *arena, int argc, char **argv, size_t *count)
{
    const char **all = NULL;
    char **expanded = argv;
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
    argp_program_version = "llvm-symbolizer-symd (symd) " SYMD_VERSION;
    argp_err_exit_status = EXIT_FAILURE;
    *options = (struct symbolizer_options){.preset.module = ""};
    struct style *style = &options->style;
    struct values given = {.build_id = "", .adjustment = "0", .context_lines = "0"};
    bool ignores_servers = false;
    const struct option_row rows[] = {
        {"obj", 'e', "MODULE", "The module of all requests, by path",
         .text = &options->preset.module},
        {"exe", .flags = OPTION_ALIAS},
        {"build-id", 0, "HEX", "The module of all requests, by build-id", .text = &given.build_id},
        {"addresses", 'a', NULL, "Print each address", .given = &style->addresses},
        {"print-address", .flags = OPTION_ALIAS},
        {"functions", 0, "KIND", "Names: linkage (the default), short or none", OPTION_ARG_OPTIONAL,
         .implied = "linkage", .choice = &style->names,
         .choices = (const char *[]){"linkage", "short", "none", NULL}},
        {"no-demangle", 0, NULL, "Print names as they are stored", .text = &given.demangle,
         .implied = "false"},
        {"no-inlines", 0, NULL, "Print one frame for each address", .text = &given.inlines,
         .implied = "false"},
        {"pretty-print", 'p', NULL, "Print each frame on one line", .given = &style->pretty},
        {"basenames", 's', NULL, "Print file names without their folders", .choice = &style->files,
         .constant = FILES_BASE},
        {"relativenames", 0, NULL, "Leave out the compilation directory", .choice = &style->files,
         .constant = FILES_RELATIVE},
        {"output-style", 0, "STYLE", "LLVM (the default), GNU or JSON", .choice = &style->layout,
         .choices = (const char *[]){"LLVM", "GNU", "JSON", NULL}},
        {"verbose", 0, NULL, "Also print where each function starts", .given = &style->verbose},
        {"skip-line-zero", 0, NULL, "For code that has line 0, print the last line before it",
         .given = &style->skips_line_zero},
        {"print-source-context-lines", 0, "N", "Print N lines of source a frame",
         .text = &given.context_lines},
        {"adjust-vma", 0, "OFFSET", "Subtract OFFSET from each address", .text = &given.adjustment},
        {"debug-file-directory", 0, "FOLDER", "Search FOLDER for debug files",
         .read = add_debug_root, .text = &options->debug_roots, .context = &options->arena},
        {"fallback-debug-path", .flags = OPTION_ALIAS},
        {"dwp", 0, "FILE", "Try this DWARF package first", .text = &options->package_path},
        {"no-debuginfod", 0, NULL, "Ignore " ENV_DEBUGINFOD, .given = &ignores_servers},
        {"filter-markup", 0, NULL, "Symbolize the markup in standard input",
         .given = &options->filter_markup},
        /* These ask for what is the default. */
        {"demangle", 0, "BOOLEAN", .flags = OPTION_ARG_OPTIONAL, .text = &given.demangle},
        {"inlines", 0, "BOOLEAN", .flags = OPTION_ARG_OPTIONAL, .text = &given.inlines},
        {"inlining", .flags = OPTION_ALIAS},
        {NULL, 'C', .text = &given.demangle},
        {NULL, 'f', .choice = &style->names, .constant = NAMES_LINKAGE},
        {NULL, 'i', .text = &given.inlines},
        {NULL, 'h', .read = command_line_show_help},
        {NULL, 'v', .read = command_line_show_version},
        /* These change nothing for an ELF module, or nothing in the text of a reply. */
        {"default-arch", .value_name = "NAME"},
        {"cache-size", .flags = OPTION_ALIAS},
        {"dsym-hint", .flags = OPTION_ALIAS},
        {"gsym-file-directory", .flags = OPTION_ALIAS},
        {"debuginfod", 0, "VALUE", .flags = OPTION_ARG_OPTIONAL},
        {"relative-address", .flags = OPTION_ALIAS},
        {"use-symbol-table", .flags = OPTION_ALIAS},
        {"color", .flags = OPTION_ALIAS},
        {"dia", .flags = OPTION_ALIAS},
        {"disable-gsym", .flags = OPTION_ALIAS},
        {"untag-addresses", .flags = OPTION_ALIAS},
        {"no-untag-addresses", .flags = OPTION_ALIAS},
        {0}};
    size_t count = 0;
    const char **words = gather_words(&options->arena, argc, argv, &count);
    for (size_t i = 0; i < count; i++)
        words[i] = in_getopt_form(&options->arena, rows, words[i]);
    struct command_line line = {"[REQUEST...]", help, rows, .rest = &options->addresses};
    if (!options->arena.failed)
        command_line_parse(&line, (int)count, (char **)words);
    if (options->arena.failed || (ignores_servers && unsetenv(ENV_DEBUGINFOD) < 0))
        exit(EXIT_FAILURE);
    read_values(&given, options);
}
