/* A drop-in for the addr2line of GNU binutils. */
#include <ctype.h>
#include <inttypes.h>
#define HAVE_DECL_BASENAME 1 /* or libiberty declares one of its own */
#include <libiberty/demangle.h>

#include "client/dropin/names.h"
#include "client/dropin/serve.h"
#include "client/dropin/style.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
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

static const char help[] =
    "Give the file and line at each hexadecimal address, as addr2line does, from symd's "
    "cache. With no address, read them from standard input. @FILE stands for the "
    "arguments in FILE.\vExample:\n"
    "  addr2line -Cfip -e ./app 0x11e7";

static void read_demangling(const struct option_row *option, const char *name)
{
    struct addr2line *tool = option->context;
    enum demangling_styles style = cplus_demangle_name_to_style(name ?: "auto");
    if (style == unknown_demangling)
        command_line_fail("'%s' is not a style of demangling", name);
    tool->style.demangle = style != no_demangling;
    tool->demangles_ada = style == gnat_demangling;
}

static void read_command_line(struct addr2line *tool, int argc, char **argv)
{
    struct style *style = &tool->style;
    const char *target = "default";
    const struct option_row rows[] = {
        {"exe", 'e', "MODULE", "The executable or library (default: a.out)", .text = &tool->path},
        {"addresses", 'a', NULL, "Print each address", .given = &style->addresses},
        {"functions", 'f', NULL, "Print function names", .choice = &style->names,
         .constant = NAMES_LINKAGE},
        {"inlines", 'i', NULL, "Print the frames of inlined calls", .given = &style->inlines},
        {NULL, 'C', NULL, "Demangle names", .given = &style->demangle},
        {"demangle", 0, "STYLE", "As -C; gnat is for Ada, and none undoes it", OPTION_ARG_OPTIONAL,
         .read = read_demangling, .context = tool},
        {"pretty-print", 'p', NULL, "Print each frame on one line", .given = &style->pretty},
        {"basenames", 's', NULL, "Print file names without their folders", .choice = &style->files,
         .constant = FILES_BASE},
        {"section", 'j', "NAME", "Take addresses as offsets in this section",
         .text = &tool->section_name},
        /* The format is told from the file, and the demanglers have limits of their own. */
        {"target", 'b', "FORMAT", .text = &target},
        {"recurse-limit", .letter = 'R'},
        {"recursion-limit", .flags = OPTION_ALIAS},
        {"no-recurse-limit", .letter = 'r'},
        {"no-recursion-limit", .flags = OPTION_ALIAS},
        {NULL, 'H', .read = command_line_show_help},
        {NULL, 'h', .read = command_line_show_help},
        {NULL, 'v', .read = command_line_show_version},
        {0}};
    struct command_line line = {"[ADDRESS|SYMBOL[+OFFSET]...]", help, rows,
                                .rest = &tool->addresses};
    command_line_parse(&line, argc, argv);
    if (strncmp(target, "elf", 3) != 0 && strcmp(target, "default") != 0)
        command_line_fail("'%s' is not an ELF format, and no other is read", target);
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
    if (local_module_error(&tool->module))
        return log_failure(-ENOEXEC, "'%s': %s", tool->path, local_module_error(&tool->module));
    tool->is_64_bit = index_info(symbols_index(tool->module.symbols))->is_64_bit;
    if (tool->section_name &&
        !names_find_section(&tool->module, tool->section_name, &tool->section))
        return log_failure(-ENOENT, "'%s' has no section %s", tool->path, tool->section_name);
    return serve(tool->addresses, reply, tool);
}

int main(int argc, char **argv)
{
    argp_program_version = "addr2line (symd) " SYMD_VERSION;
    argp_err_exit_status = EXIT_FAILURE;
    struct addr2line tool = {.path = "a.out", .style.names = NAMES_NONE};
    static char **words; /* they last as long as the program */
    words = argv;
    expandargv(&argc, &words);
    read_command_line(&tool, argc, words);
    AUTO_CACHE struct cache *cache = NULL;
    if (local_cache_open((struct cache_options){0}, &cache) < 0 ||
        local_module_open(&tool.module, cache, (struct module_file){.path = tool.path}) < 0)
        return EXIT_FAILURE;
    int error = run(&tool);
    local_module_close(&tool.module);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
