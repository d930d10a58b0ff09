/* A drop-in for the addr2line of GNU binutils. */
#include <argp.h>
#include <ctype.h>
#include <inttypes.h>
#define HAVE_DECL_BASENAME 1 /* or libiberty declares one of its own */
#include <libiberty/demangle.h>

#include "client/cli/dropin/names.h"
#include "client/cli/dropin/serve.h"
#include "client/cli/dropin/style.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/log.h"
#include "proto/places.h"

struct addr2line {
    const char *path, *section_name; /* the second may be NULL */
    struct index_section section;
    char **addresses;
    struct style style;
    bool is_64_bit, demangles_ada;
    struct local_module module;
};

enum {
    OPTION_DEMANGLE = 256
};

static const struct argp_option options[] = {
    {"exe", 'e', "MODULE", 0, "The executable or library (default: a.out)", 0},
    {"addresses", 'a', NULL, 0, "Print each address", 0},
    {"functions", 'f', NULL, 0, "Print function names", 0},
    {"inlines", 'i', NULL, 0, "Print the frames of inlined calls", 0},
    {NULL, 'C', NULL, 0, "Demangle names", 0},
    {"demangle", OPTION_DEMANGLE, "STYLE", OPTION_ARG_OPTIONAL,
     "As -C; gnat is for Ada, and none undoes it", 0},
    {"pretty-print", 'p', NULL, 0, "Print each frame on one line", 0},
    {"basenames", 's', NULL, 0, "Print file names without their folders", 0},
    {"section", 'j', "NAME", 0, "Take addresses as offsets in this section", 0},
    /* The format is told from the file, and the demanglers have limits of their own. */
    {"target", 'b', "FORMAT", OPTION_HIDDEN, NULL, 0},
    {"recurse-limit", 'R', NULL, OPTION_HIDDEN, NULL, 0},
    {"recursion-limit", 0, NULL, OPTION_HIDDEN | OPTION_ALIAS, NULL, 0},
    {"no-recurse-limit", 'r', NULL, OPTION_HIDDEN, NULL, 0},
    {"no-recursion-limit", 0, NULL, OPTION_HIDDEN | OPTION_ALIAS, NULL, 0},
    {NULL, 'H', NULL, OPTION_HIDDEN, NULL, 0},
    {NULL, 'h', NULL, OPTION_HIDDEN, NULL, 0},
    {NULL, 'v', NULL, OPTION_HIDDEN, NULL, 0},
    {0}};

static void choose_demangling(struct addr2line *tool, const char *name, struct argp_state *state)
{
    enum demangling_styles style = cplus_demangle_name_to_style(name ?: "auto");
    if (style == unknown_demangling)
        argp_error(state, "'%s' is not a style of demangling", name);
    tool->style.demangle = style != no_demangling;
    tool->demangles_ada = style == gnat_demangling;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct addr2line *tool = state->input;
    if (key == 'e')
        tool->path = argument;
    else if (key == 'f')
        tool->style.names = NAMES_LINKAGE;
    else if (key == OPTION_DEMANGLE)
        choose_demangling(tool, argument, state);
    else if (key == 'j')
        tool->section_name = argument;
    else if (key == 'b' && strncmp(argument, "elf", 3) != 0 && strcmp(argument, "default") != 0)
        argp_error(state, "'%s' is not an ELF format, and no other is read", argument);
    else if (key == ARGP_KEY_ARGS)
        tool->addresses = state->argv + state->next;
    else if (key != 'b' && key != 'R' && key != 'r')
        return style_parse_shared_option(&tool->style, key == 'H' ? 'h' : key, state);
    return 0;
}

/* Nothing marks a name as Ada's, so it is read as one only on request. */
static void add_function(const struct addr2line *tool, const char *name, struct buffer *out)
{
    AUTO_FREE char *ada = tool->demangles_ada && name ? ada_demangle(name, 0) : NULL;
    if (ada && *ada)
        escape_text(out, ESCAPE_LINE, ada);
    else
        style_add_function(&tool->style, tool->module.symbols, name, out);
}

static void add_frame(const struct addr2line *tool, const struct source_frame *frame,
                      struct buffer *out)
{
    const struct style *style = &tool->style;
    bool is_known = frame->function || frame->file;
    if (style->names != NAMES_NONE) {
        add_function(tool, frame->function, out);
        buffer_add_text(out, !style->pretty ? "\n" : is_known ? " at " : " ");
    }
    style_add_file(style, tool->module.symbols, frame->file ?: frame->symbol_file,
                   frame->directory_length, out);
    buffer_add_char(out, ':');
    if (frame->line || !is_known)
        buffer_add_decimal(out, frame->line);
    else
        buffer_add_char(out, '?');
    if (frame->line)
        style_add_discriminator(frame, out);
    buffer_add_char(out, '\n');
}

/* A word of hexadecimal digits is a number, unless an offset follows it. */
static bool is_symbol(const char *request)
{
    if (isdigit((unsigned char)*request))
        return false;
    const char *end = request + strspn(request, "0123456789abcdefABCDEF");
    return isalpha((unsigned char)*end) || (unsigned char)*end > '\x7f' ||
           (*end && strchr("_.$", *end)) || strncmp(end, "::", 2) == 0 ||
           (end > request && end[strspn(end, " \t")] == '+');
}

/* These two return the address to look up, and set the one to print. */
static uint64_t locate_symbol(struct addr2line *tool, char *name, uint64_t *shown)
{
    char *end = strchr(name, '\0'), *plus = strrchr(name, '+');
    uint64_t offset = 0, address;
    if (plus && isdigit((unsigned char)plus[1 + strspn(plus + 1, " \t")])) {
        offset = strtoull(plus + 1, NULL, 0);
        end = plus;
    }
    while (end > name && isblank((unsigned char)end[-1]))
        end--;
    *end = '\0';
    if (!names_find_symbol(&tool->module, name, 0, &address)) {
        log_message(NO_SUCH_SYMBOL, name);
        return NO_ADDRESS;
    }
    *shown = names_shown_address(&tool->module, address) + offset;
    return address + offset;
}

/* What follows the digits is ignored. perf sends a comma, and waits for the reply for "unknown". */
static uint64_t locate_number(const struct addr2line *tool, const char *digits, uint64_t *shown)
{
    if (!isxdigit((unsigned char)*digits))
        return NO_ADDRESS;
    *shown = strtoull(digits, NULL, 16) & (tool->is_64_bit ? UINT64_MAX : UINT32_MAX);
    if (!tool->section_name)
        return *shown;
    return *shown < tool->section.size ? tool->section.address + *shown : NO_ADDRESS;
}

/* Has the addresses that are on their way read together with the one in hand. */
static void expect(struct addr2line *tool, struct upcoming upcoming)
{
    AUTO_BUFFER struct buffer copy = {0};
    for (const char *request; (request = serve_peek(&upcoming, &copy));) {
        request += strspn(request, " \t");
        if (!is_symbol(request))
            local_module_lacks(&tool->module, locate_number(tool, request, &(uint64_t){0}));
    }
}

static void reply(void *context, char *request, struct upcoming upcoming, struct buffer *out)
{
    struct addr2line *tool = context;
    request += strspn(request, " \t");
    uint64_t shown = 0;
    uint64_t address = is_symbol(request) ? locate_symbol(tool, request, &shown)
                                          : locate_number(tool, request, &shown);
    if (local_module_lacks(&tool->module, address))
        expect(tool, upcoming);
    if (tool->style.addresses)
        buffer_printf(out, "0x%0*" PRIx64 "%s", tool->is_64_bit ? 16 : 8, shown,
                      tool->style.pretty ? ": " : "\n");
    struct source_frame frames[INDEX_INLINE_DEPTH_MAX];
    size_t count = local_module_find_code(&tool->module, address, true, frames);
    for (size_t i = 0; i < (tool->style.inlines ? count : 1); i++) {
        if (i > 0 && tool->style.pretty)
            buffer_add_text(out, " (inlined by) ");
        add_frame(tool, &frames[i], out);
    }
}

static int run(struct addr2line *tool)
{
    if (local_module_error(&tool->module)) {
        log_message("'%s': %s", tool->path, local_module_error(&tool->module));
        return -ENOEXEC;
    }
    tool->is_64_bit = index_info(symbols_index(tool->module.symbols))->is_64_bit;
    if (tool->section_name &&
        !names_find_section(&tool->module, tool->section_name, &tool->section)) {
        log_message("'%s' has no section %s", tool->path, tool->section_name);
        return -ENOENT;
    }
    return serve(tool->addresses, reply, tool);
}

int main(int argc, char **argv)
{
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "[ADDRESS|SYMBOL[+OFFSET]...]",
        .doc = "Give the file and line at each hexadecimal address, as addr2line does, from symd's "
               "cache. With no address, read them from standard input. @FILE stands for the "
               "arguments in FILE.\vExample:\n"
               "  addr2line -Cfip -e ./app 0x11e7"};
    argp_program_version = "addr2line (symd) " SYMD_VERSION;
    argp_err_exit_status = EXIT_FAILURE;
    struct addr2line tool = {.path = "a.out", .style.names = NAMES_NONE};
    static char **words; /* they last as long as the program */
    words = argv;
    expandargv(&argc, &words);
    AUTO_CACHE struct cache *cache = NULL;
    if (argp_parse(&parser, argc, words, 0, NULL, &tool) ||
        local_cache_open((struct cache_options){0}, &cache) < 0 ||
        local_module_open(&tool.module, cache, (struct module_file){.path = tool.path}) < 0)
        return EXIT_FAILURE;
    int error = run(&tool);
    local_module_close(&tool.module);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
