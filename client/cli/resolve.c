/* symctl resolve */
#include <inttypes.h>

#include "client/cli/common/command.h"
#include "client/cli/common/progress_bar.h"
#include "client/cli/stored/listing.h"
#include "client/cli/stored/resolver.h"

enum {
    PASSES_MAX = 3
};

static const char help[] =
    "Look the stored reports up again, and store those that gain names, under the same ids."
    "\vDebug files are found by build-id, in SYMD_DEBUG_DIRS, /usr/lib/debug and the servers of "
    "DEBUGINFOD_URLS. After an interruption, run it again.\n\n" SELECTION_HELP "Examples:\n"
    "  symctl resolve\n"
    "  SYMD_DEBUG_DIRS=/srv/debug symctl resolve --release 1.4";

struct chosen {
    const char **ids;
    size_t count;
    struct arena arena;
};

static int choose(void *context, const struct catalog_entry *entry)
{
    struct chosen *chosen = context;
    const char *id = arena_copy_string(&chosen->arena, entry->fields[CATALOG_ID]);
    arena_append_text(&chosen->arena, &chosen->ids, &chosen->count, id);
    return chosen->arena.failed ? -ENOMEM : 0;
}

static int resolve_each(struct resolver *resolver, const struct chosen *chosen)
{
    struct progress_bar bar = {0};
    int error = 0;
    resolver->failed = resolver->batch.overtaken = 0;
    for (size_t i = 0; error == 0 && i < chosen->count; i++) {
        progress_bar_draw(&bar, i, chosen->count, "");
        error = resolver_resolve(resolver, chosen->ids[i]);
    }
    if (error == 0)
        error = resolver_flush(resolver);
    progress_bar_erase(&bar);
    return error;
}

static int resolve_chosen(struct store *store, const struct chosen *chosen)
{
    struct resolver resolver;
    int error = resolver_init(&resolver, store, true);
    resolver.builds.asks_again = resolver.names_lacking = true;
    /* What another process has replaced in the meantime may still lack the names that are here. */
    for (int pass = 0; error == 0 && pass < PASSES_MAX && (!pass || resolver.batch.overtaken);
         pass++)
        error = resolve_each(&resolver, chosen);
    int unfinished = resolver_finish(&resolver);
    if (error < 0 || unfinished < 0)
        return -EIO;
    printf("Reports: %" PRIu64 " resolved, %" PRIu64 " unchanged, %" PRIu64 " skipped\n",
           resolver.batch.replaced, chosen->count - resolver.batch.replaced - resolver.failed,
           resolver.failed);
    return resolver.failed ? -EBADMSG : 0;
}

int command_resolve(int argc, char **argv)
{
    struct listing_options options = {0};
    const struct option_row rows[] = {listing_wait_option(&options.wait), {0}};
    selection_parse(&options.selection, help, rows, argc, argv);
    AUTO_VIEW struct view view = {0};
    struct chosen chosen = {0};
    int error = listing_open(&view, &options);
    if (error == 0)
        error = view_visit(&view, UINT64_MAX, choose, &chosen);
    if (error == 0)
        error = resolve_chosen(&view.store, &chosen);
    if (error == 0)
        view_mention_spool(&view);
    arena_deinit(&chosen.arena);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
