#include "client/cli/stored/view.h"

#include "client/cli/common/daemon_link.h"
#include "client/cli/common/request.h"
#include "lib/base/log.h"
#include "lib/store/journal.h"

int view_init(struct view *view)
{
    *view = (struct view){0};
    int error = paths_init(&view->paths, PATHS_CLIENT);
    return error < 0 ? error : store_init(&view->store, view->paths.state, false);
}

void view_deinit(struct view *view)
{
    if (view->paths.state)
        store_deinit(&view->store);
    run_list_deinit(&view->runs);
    paths_deinit(&view->paths);
}

enum {
    /* A daemon answers only when it has read the journal, which after a power cut can be long. */
    STARTING_WAITS_MAX = 15
};

static int take_in(enum wire_selector_kind kind, const char *value)
{
    struct daemon_link link;
    int error = daemon_link_init(&link);
    if (error < 0)
        return error;
    for (int waits = 0; link.private_pid && waits < STARTING_WAITS_MAX; waits++)
        if (daemon_link_try_to_wait(&link, kind, value) != -ETIMEDOUT)
            break;
    error = daemon_link_wait(&link, kind, value);
    daemon_link_deinit(&link);
    return error;
}

int view_wait(const struct view *view, enum wire_selector_kind kind, const char *value)
{
    AUTO_BUFFER struct buffer words = {0};
    int result = request_wait(view->paths.socket, kind, value, &words);
    if (result > 0)
        return log_failure(-EAGAIN, "a report is not stored yet: %s", buffer_text(&words));
    if (result == 0)
        return 0;
    int error = daemon_link_count_waiting(&view->paths) ? take_in(kind, value) : 0;
    /* No other daemon can take the journal of one that hangs. */
    if (error == 0 && result == -ETIMEDOUT && journal_count_pending(view->paths.state))
        return log_error(result, "some reports are missing: they are pending in the daemon on %s",
                         view->paths.socket);
    return error;
}

int view_check(struct view *view, int result)
{
    int error = view->store.catalog.database.error;
    if (error < 0 || result == -ENOMEM)
        log_error(error ?: result, "cannot read the catalog in %s", view->paths.state);
    return result;
}

int view_read_runs(struct view *view)
{
    if (view->has_read_runs)
        return 0;
    view->has_read_runs = true;
    return run_files_list(view->paths.state, &view->runs);
}

int view_read(struct view *view)
{
    int error = view->store.directory < 0 ? store_init(&view->store, view->paths.state, false) : 0;
    if (error < 0 || (error = store_refresh(&view->store)) < 0)
        return error;
    if (*view->selection.run && (error = view_read_runs(view)) < 0)
        return error;
    error = selection_complete(&view->selection, &view->store.catalog, &view->runs);
    if (store_heal(&view->store))
        error = selection_complete(&view->selection, &view->store.catalog, &view->runs);
    return view_check(view, error);
}

void view_mention_spool(const struct view *view)
{
    size_t waiting = daemon_link_count_waiting(&view->paths);
    if (waiting)
        log_message(
            "%zu more reports wait in the spool or the journal; --wait or a daemon takes them in",
            waiting);
}

struct visits {
    catalog_visitor *visit;
    void *context;
    uint64_t position, made;
};

/* Passes over the entries that were visited before the catalog was made anew. */
static int visit_once(void *context, const struct catalog_entry *entry)
{
    struct visits *visits = context;
    if (visits->position++ < visits->made)
        return 0;
    visits->made++;
    return visits->visit(visits->context, entry);
}

int view_query(struct view *view, const struct catalog_query *query, uint64_t limit,
               catalog_visitor *visit, void *context)
{
    struct visits visits = {.visit = visit, .context = context};
    int result = catalog_visit(&view->store.catalog, query, limit, visit_once, &visits);
    if (store_heal(&view->store)) {
        visits.position = 0;
        result = catalog_visit(&view->store.catalog, query, limit, visit_once, &visits);
    }
    return view_check(view, result);
}

int view_visit(struct view *view, uint64_t limit, catalog_visitor *visit, void *context)
{
    struct catalog_query query = {.range = CATALOG_NEWEST_FIRST,
                                  .fields = selection_fields(&view->selection),
                                  .wanted = selection_matches,
                                  .criteria = &view->selection};
    return view_query(view, &query, limit, visit, context);
}
