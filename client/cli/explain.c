/* symctl explain: where a module's debug info was looked for, and what to do if it is lacking. */
#include <stdio.h>

#include "client/cli/common/command.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/escape.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/local/local_cache.h"
#include "proto/indexer.h"
#include "proto/places.h"

static const char help[] =
    "Say where debug info for a module was looked for, what was found or rejected, and "
    "what to do.\vExample:\n  symctl explain /lib/x86_64-linux-gnu/libc.so.6";

static const char *const outcome_names[] = {
    [SEARCH_USED] = "used", [SEARCH_MISSING] = "missing", [SEARCH_REJECTED] = "rejected"};

/* What the search came to, as far as it decides the advice. */
struct verdict {
    bool rejected;
    bool named_file_sought; /* the module names a debug link, a dwz file or a .dwo file */
    bool split;
};

static void add_summary(struct buffer *out, const char *path, const struct index_info *info)
{
    char digits[BUILD_ID_TEXT_SIZE];
    hex_encode(info->build_id.bytes, info->build_id.size, digits);
    escape_format(out, "Module:   %s\nBuild-id: %s\nSymbols:  %s\nLines:    %s\n", path,
                  *digits ? digits : "none", info->has_symbols ? "yes" : "no",
                  info->has_lines ? "yes" : "no");
    if (info->problem)
        escape_format(out, "Problem:  %s\n", info->problem);
    if (info->unit_problems)
        escape_format(out, "Problem:  %s\n", info->unit_problems);
}

static struct verdict add_search(struct buffer *out, struct index *index)
{
    struct verdict verdict = {0};
    struct index_search search;
    for (size_t i = 0; index_get_search(index, i, &search) > 0; i++) {
        buffer_printf(out, "%s  %-9s", i ? "" : "\nSearched:\n", outcome_names[search.outcome]);
        escape_format(out, "%s: %s\n", search.what, search.path);
        if (search.detail)
            escape_format(out, "           %s\n", search.detail);
        verdict.rejected |= search.outcome == SEARCH_REJECTED;
        verdict.named_file_sought |= strcmp(search.what, "build-id") != 0;
        verdict.split |= strcmp(search.what, ".dwo file") == 0;
    }
    return verdict;
}

static void add_downloads(struct buffer *out, const struct cache *cache, struct index *index)
{
    struct build_id shown = {0};
    struct index_search search;
    struct indexer_problem problem;
    for (size_t i = 0; index_get_search(index, i, &search) > 0; i++) {
        if (!search.wanted.size || build_id_equal(&search.wanted, &shown) ||
            !cache_download_failed(cache, &search.wanted, &problem))
            continue;
        shown = search.wanted;
        char digits[BUILD_ID_TEXT_SIZE];
        escape_format(out, "  missing  debuginfod: %s\n           %s\n",
                      hex_encode(shown.bytes, shown.size, digits), problem.text);
    }
}

static void add_advice(struct buffer *out, const struct index_info *info, struct verdict verdict)
{
    if (!info->problem && !info->unit_problems) {
        buffer_add_text(out, "\nNothing is lacking.\n");
        return;
    }
    buffer_add_text(out, "\nWhat to do:\n");
    if (verdict.rejected)
        buffer_add_text(out, "  - Replace the rejected file with the one from this build.\n");
    if (verdict.split) {
        buffer_add_text(out,
                        "  - Put each .dwo file, or a .dwp file that holds them all, at a path "
                        "above.\n");
        return;
    }
    if (!verdict.named_file_sought)
        buffer_add_text(
            out, "  - If you build this module, build it again with -g, and do not strip it.\n");
    if (verdict.named_file_sought || info->build_id.size)
        buffer_add_text(out, "  - Install its debug package, put the file at a path above, or add "
                             "a folder\n    laid out like /usr/lib/debug to " ENV_DEBUG_DIRS ".\n");
    if (info->build_id.size && !info->has_lines && !*(getenv(ENV_DEBUGINFOD) ?: ""))
        buffer_add_text(out, "  - Set " ENV_DEBUGINFOD " to a server that has the debug file.\n");
}

int command_explain(int argc, char **argv)
{
    const char *path = NULL;
    struct command_line line = {"MODULE", help, .operands = {&path},
                                .missing = "a module is needed"};
    command_line_parse(&line, argc, argv);
    AUTO_CACHE struct cache *cache = NULL;
    AUTO_MODULE struct local_module module = {0};
    if (local_cache_open((struct cache_options){0}, &cache) < 0 ||
        local_module_open(&module, cache, (struct module_file){.path = path, .needs_whole = true}) <
            0)
        return EXIT_FAILURE;
    if (local_module_error(&module))
        return log_failure(EXIT_FAILURE, "cannot read %s: %s", path, local_module_error(&module));
    struct index *index = symbols_index(module.symbols);
    AUTO_BUFFER struct buffer out = {0};
    add_summary(&out, path, index_info(index));
    struct verdict verdict = add_search(&out, index);
    add_downloads(&out, cache, index);
    add_advice(&out, index_info(index), verdict);
    fputs(buffer_text(&out), stdout);
    return out.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
