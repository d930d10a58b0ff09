#include "client/cli/status/files.h"

#include "lib/cache/evict.h"
#include "lib/cache/failure.h"
#include "lib/store/catalog_files.h"
#include "lib/store/store.h"

static void add_tally(void *programs, const struct catalog_tally *tally)
{
    json_array_append_new(programs,
                          json_pack("{so so sI}", "program", json_text(tally->program), "kind",
                                    json_text(tally->kind), "count", (json_int_t)tally->count));
}

/* A daemon keeps the catalog up to date. A status must not wait for one that hangs. */
static void add_store(json_t *status, const char *path)
{
    struct store store;
    json_t *programs = json_array();
    bool has_daemon = json_object_get(status, "store");
    int error = store_init(&store, path, false);
    store.is_held_up = true;
    if (error == 0 && store.directory >= 0)
        error = has_daemon ? catalog_files_open(&store) : store_refresh(&store);
    if (error == 0)
        catalog_scan_tallies(&store.catalog, add_tally, programs);
    const struct catalog_totals *totals = &store.catalog.totals;
    if (error == 0 && !has_daemon)
        json_object_set_new(status, "store",
                            json_pack("{so sI sI}", "directory", json_text(path), "reports",
                                      (json_int_t)totals->count, "bytes",
                                      (json_int_t)totals->bytes));
    json_object_set_new(status, "programs", programs);
    store_deinit(&store);
}

static void add_cache(json_t *status, const char *path)
{
    struct cache_usage usage = {0};
    if (!json_object_get(status, "cache") && evict_measure(path, &usage) == 0)
        json_object_set_new(status, "cache",
                            json_pack("{so sI sI}", "directory", json_text(path), "bytes",
                                      (json_int_t)usage.bytes, "indexes",
                                      (json_int_t)usage.indexes));
    struct server_failure failure;
    json_t *servers = json_pack("{sb}", "failing", false);
    if (failure_of_server(path, &failure))
        json_object_update_new(servers, json_pack("{sb so so so}", "failing", true, "time",
                                                  json_time(failure.time), "build_id",
                                                  json_text(failure.build_id), "message",
                                                  json_text(failure.problem.text)));
    json_object_set_new(status, "debuginfod", servers);
}

void status_add_files(json_t *status, const struct paths *paths)
{
    add_store(status, paths->state);
    add_cache(status, paths->cache);
}
