/* A drop-in for the addr2line of GNU binutils. */
#include <argp.h>
#include <ctype.h>
#include <inttypes.h>

#include "client/cli/dropin/serve.h"
#include "client/cli/dropin/style.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "proto/places.h"

struct addr2line {
    const char *path;
    char **addresses;
    struct style style;
    bool is_64_bit;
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
    {"demangle", OPTION_DEMANGLE, "STYLE", OPTION_ARG_OPTIONAL, "As -C, unless STYLE is none", 0},
    {"pretty-print", 'p', NULL, 0, "Print each frame on one line", 0},
    {"basenames", 's', NULL, 0, "Print file names without their folders", 0},
    {NULL, 'h', NULL, OPTION_HIDDEN, NULL, 0},
    {NULL, 'v', NULL, OPTION_HIDDEN, NULL, 0},
    {0}};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct addr2line *tool = state->input;
    if (key == 'e')
        tool->path = argument;
    else if (key == 'f')
        tool->style.names = NAMES_LINKAGE;
    else if (key == OPTION_DEMANGLE)
        tool->style.demangle = !argument || strcmp(argument, "none") != 0;
    else if (key == ARGP_KEY_ARGS)
        tool->addresses = state->argv + state->next;
    else
        return style_parse_shared_option(&tool->style, key, state);
    return 0;
}

static void add_frame(const struct addr2line *tool, const struct source_frame *frame,
                      struct buffer *out)
{
    const struct style *style = &tool->style;
    bool is_known = frame->function || frame->file;
    if (style->names != NAMES_NONE) {
        style_add_function(style, tool->module.symbols, frame->function, out);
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

/* What follows the digits is ignored, and what is no address counts as 0. perf sends a comma, and
 * waits for the reply to 0. */
static bool parse_address(const struct addr2line *tool, const char *request, uint64_t *address)
{
    request += strspn(request, " \t");
    char *end = (char *)request;
    uint64_t number = isxdigit((unsigned char)*request) ? strtoull(request, &end, 16) : 0;
    bool goes_on = isalpha((unsigned char)*end) || *end == '_' || *end == '+';
    bool is_symbol = goes_on && !isdigit((unsigned char)*request);
    *address = is_symbol ? 0 : number & (tool->is_64_bit ? UINT64_MAX : UINT32_MAX);
    return !is_symbol;
}

/* Has the addresses that are on their way read together with the one in hand. */
static void expect(struct addr2line *tool, struct upcoming upcoming)
{
    AUTO_BUFFER struct buffer copy = {0};
    uint64_t address;
    for (const char *request; (request = serve_peek(&upcoming, &copy));)
        if (parse_address(tool, request, &address))
            local_module_lacks(&tool->module, address);
}

static void reply(void *context, char *request, struct upcoming upcoming, struct buffer *out)
{
    struct addr2line *tool = context;
    uint64_t address;
    if (!parse_address(tool, request, &address))
        log_message(NOT_AN_ADDRESS, request + strspn(request, " \t"));
    if (local_module_lacks(&tool->module, address))
        expect(tool, upcoming);
    if (tool->style.addresses)
        buffer_printf(out, "0x%0*" PRIx64 "%s", tool->is_64_bit ? 16 : 8, address,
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
    return serve(tool->addresses, reply, tool);
}

int main(int argc, char **argv)
{
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "[ADDRESS...]",
        .doc = "Give the file and line at each hexadecimal address, as addr2line does, from symd's "
               "cache. With no address, read them from standard input.\vExample:\n"
               "  addr2line -Cfip -e ./app 0x11e7"};
    argp_program_version = "addr2line (symd) " SYMD_VERSION;
    argp_err_exit_status = EXIT_FAILURE;
    struct addr2line tool = {.path = "a.out", .style.names = NAMES_NONE};
    AUTO_CACHE struct cache *cache = NULL;
    if (argp_parse(&parser, argc, argv, 0, NULL, &tool) ||
        local_cache_open((struct cache_options){0}, &cache) < 0 ||
        local_module_open(&tool.module, cache, (struct module_file){.path = tool.path}) < 0)
        return EXIT_FAILURE;
    int error = run(&tool);
    local_module_close(&tool.module);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
