/* A drop-in for llvm-symbolizer. Every request gets a reply, as its callers wait for ever. */
#include "client/dropin/names.h"
#include "client/dropin/options.h"
#include "client/dropin/reply.h"
#include "client/dropin/serve.h"
#include "lib/base/cleanup.h"
#include "lib/base/hex.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/table.h"
#include "lib/filter/filter.h"

enum {
    OPEN_MODULES_MAX = 4096
};

struct open_module {
    struct local_module module;
    uint16_t machine;
    const char *error; /* why it cannot be read, or NULL */
    bool by_build_id;
    char name[];
};

struct module_set {
    struct table modules;
    struct open_module *latest;
};

struct symbolizer {
    struct symbolizer_options options;
    struct cache *cache;
    struct module_set plain, with_locals;
    struct source_context context;
    json_t *collected; /* the JSON replies to arguments, which are printed as one list */
    size_t unanswered; /* how many arguments are left */
};

static void close_modules(struct module_set *set)
{
    size_t position = 0;
    for (struct open_module *open; (open = table_next(&set->modules, &position));) {
        local_module_close(&open->module);
        free(open);
    }
    table_deinit(&set->modules);
    set->latest = NULL;
}

static int open_cache(struct symbolizer *tool)
{
    struct cache_options options = {.debug_roots = tool->options.debug_roots,
                                    .package_path = tool->options.package_path,
                                    .demangles_as_llvm = true};
    return tool->cache ? 0 : local_cache_open(options, &tool->cache);
}

static const struct index_info *info_of(const struct local_module *module)
{
    static const struct index_info nothing;
    struct index *index = module->symbols ? symbols_index(module->symbols) : NULL;
    return index ? index_info(index) : &nothing;
}

static struct open_module *open_module(const struct symbolizer *tool, struct module_set *set,
                                       const struct query *query)
{
    size_t length = strlen(query->module);
    struct open_module *open = calloc(1, sizeof *open + length + 1);
    if (!open ||
        table_put(&set->modules, memcpy(open->name, query->module, length), length, open)) {
        free(open);
        return NULL;
    }
    struct module_file file = {.path = query->by_build_id ? "" : open->name,
                               .kind =
                                   query->kind == QUERY_FRAME ? INDEX_WITH_LOCALS : INDEX_PLAIN};
    open->by_build_id = query->by_build_id;
    if (query->by_build_id)
        hex_parse_build_id(open->name, length, &file.build_id);
    if (query->kind != QUERY_FRAME && style_has_starts(&tool->options.style))
        file.kind = INDEX_WITH_STARTS;
    local_module_open(&open->module, tool->cache, file);
    /* Of a module that is gone, the cache may have only the plain index. */
    if (file.kind == INDEX_WITH_STARTS && query->by_build_id &&
        !info_of(&open->module)->has_lines) {
        local_module_close(&open->module);
        file.kind = INDEX_PLAIN;
        local_module_open(&open->module, tool->cache, file);
    }
    open->machine = info_of(&open->module)->machine;
    open->error = local_module_error(&open->module);
    if (open->error && tool->options.style.layout != LAYOUT_JSON)
        log_message("error: '%s': %s", open->name, open->error);
    return open;
}

/* NULL without memory. */
static struct open_module *find_module(struct symbolizer *tool, const struct query *query)
{
    struct module_set *set = query->kind == QUERY_FRAME ? &tool->with_locals : &tool->plain;
    struct open_module *open = set->latest;
    if (!open || strcmp(open->name, query->module) != 0)
        open = table_get_text(&set->modules, query->module);
    if (open && open->by_build_id == query->by_build_id)
        return set->latest = open;
    if (open || set->modules.count == OPEN_MODULES_MAX)
        close_modules(set);
    return set->latest = open_cache(tool) < 0 ? NULL : open_module(tool, set, query);
}

static void add_json(struct symbolizer *tool, json_t *reply, struct buffer *out)
{
    AUTO_JSON json_t *whole = reply;
    if (tool->collected) {
        out->failed |= json_array_append(tool->collected, reply) < 0;
        if (--tool->unanswered > 0)
            return;
    }
    size_t flags = JSON_SORT_KEYS | (tool->options.style.pretty ? JSON_INDENT(2) : JSON_COMPACT);
    json_add_dumped(out, tool->collected ?: whole, flags);
    buffer_add_char(out, '\n');
}

static uint64_t address_of(const struct symbolizer *tool, struct open_module *open,
                           const struct query *query)
{
    uint64_t address;
    if (query->has_address)
        return index_untag(open->machine, query->address - tool->options.adjustment);
    if (names_find_symbol(&open->module, query->symbol, 0, &address))
        return address + query->offset;
    if (!open->error)
        log_message(NO_SUCH_SYMBOL, query->symbol);
    return NO_ADDRESS;
}

/* Has the module's addresses that are on their way read together with the one in hand. */
static void expect(const struct symbolizer *tool, struct open_module *open,
                   struct upcoming upcoming)
{
    AUTO_BUFFER struct buffer copy = {0};
    for (char *request; (request = serve_peek(&upcoming, &copy));) {
        struct query query = tool->options.preset;
        if (!query_parse(request, &query) && query.has_address &&
            strcmp(query.module, open->name) == 0 &&
            (query.kind == QUERY_FRAME) == (open->module.file.kind == INDEX_WITH_LOCALS))
            local_module_lacks(&open->module, address_of(tool, open, &query));
    }
}

static void reply(void *context, char *request, struct upcoming upcoming, struct buffer *out)
{
    struct symbolizer *tool = context;
    struct local_module no_module = {0};
    struct question question = {.style = &tool->options.style,
                                .query = tool->options.preset,
                                .address = NO_ADDRESS,
                                .module = &no_module,
                                .context = &tool->context};
    bool is_blank = !*request;
    const char *mistake = query_parse(request, &question.query);
    struct open_module *open = mistake ? NULL : find_module(tool, &question.query);
    if (mistake)
        question.query.kind = QUERY_CODE;
    if (mistake && !is_blank)
        log_message("error: %s", mistake);
    if (open) {
        question.module = &open->module;
        question.address = address_of(tool, open, &question.query);
    }
    if (open && local_module_lacks(question.module, question.address))
        expect(tool, open, upcoming);
    if (question.style->layout == LAYOUT_JSON)
        add_json(tool, reply_make_json(&question, open ? open->error : NULL), out);
    else
        reply_add_text(&question, out);
}

static int run(struct symbolizer *tool)
{
    const struct symbolizer_options *options = &tool->options;
    if (options->filter_markup)
        return open_cache(tool) ?: filter_markup_stream(tool->cache, STDIN_FILENO, STDOUT_FILENO);
    if (*options->preset.module && !options->preset.by_build_id) {
        const struct open_module *open = find_module(tool, &options->preset);
        if (open && open->error && options->style.layout == LAYOUT_JSON)
            serve((char *[]){(char[]){"0"}, NULL}, reply, tool); /* whose reply is the error */
        if (!open || open->error)
            return -ENOEXEC;
    }
    while (options->addresses && options->addresses[tool->unanswered])
        tool->unanswered++;
    if (tool->unanswered && options->style.layout == LAYOUT_JSON)
        tool->collected = json_array();
    return serve(options->addresses, reply, tool);
}

int main(int argc, char **argv)
{
    struct symbolizer tool = {0};
    symbolizer_parse_options(argc, argv, &tool.options);
    tool.context.line_count = tool.options.context_lines;
    int error = run(&tool);
    source_files_deinit(&tool.context.files);
    json_decref(tool.collected);
    close_modules(&tool.plain);
    close_modules(&tool.with_locals);
    local_cache_close(&tool.cache);
    arena_deinit(&tool.options.arena);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
