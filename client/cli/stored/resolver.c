#include "client/cli/stored/resolver.h"

#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/finish/again.h"
#include "lib/local/local_cache.h"
#include "proto/places.h"

enum {
    LACKING_MAX = 10
};

int resolver_init(struct resolver *resolver, struct store *store, bool looks_up)
{
    *resolver = (struct resolver){.looks_up = looks_up};
    replacements_init(&resolver->batch, store);
    return looks_up ? local_cache_open((struct cache_options){0}, &resolver->builds.cache) : 0;
}

static int check_store(const struct resolver *resolver, int error)
{
    const char *path = resolver->batch.store->path;
    if (error == -EBUSY)
        log_message(
            "cannot replace reports in %s: a process that seems to be suspended has its lock",
            path);
    else if (error == -EINVAL)
        log_message("cannot replace reports in %s: its file system cannot exchange two folders. "
                    "Import them into a store on a local disk",
                    path);
    else if (error < 0)
        log_error(error, "cannot replace reports in %s", path);
    return error;
}

int resolver_flush(struct resolver *resolver)
{
    return check_store(resolver, replacements_finish(&resolver->batch));
}

int resolver_finish(struct resolver *resolver)
{
    int error = resolver_flush(resolver);
    builds_deinit(&resolver->builds);
    local_cache_close(&resolver->builds.cache);
    table_deinit(&resolver->lacking);
    arena_deinit(&resolver->arena);
    return error;
}

static void name_lacking(struct resolver *resolver, const struct report *report)
{
    const struct report_frame *top = report->top.frame;
    if (!resolver->names_lacking || !top || top->module == REPORT_NO_MODULE || top->is_named ||
        (report->top.source && report->top.source->line) || resolver->lacking.count == LACKING_MAX)
        return;
    const struct module_file *file = &report->modules[top->module].file;
    char digits[BUILD_ID_TEXT_SIZE];
    const char *key = file->build_id.size
                          ? hex_encode(file->build_id.bytes, file->build_id.size, digits)
                          : file->path;
    if (!table_add_text(&resolver->lacking, &resolver->arena, key))
        return;
    struct indexer_problem download;
    if (!file->build_id.size)
        log_message("no debug info for %s, which has no build-id to find it by", file->path);
    else if (cache_download_failed(resolver->builds.cache, &file->build_id, &download))
        log_message("no debug info for %s, build-id %s: debuginfod: %s", file->path, key,
                    download.text);
    else
        log_message("no debug info for %s, build-id %s: add its folder to " ENV_DEBUG_DIRS
                    ", or a server to " ENV_DEBUGINFOD,
                    file->path, key);
}

bool resolver_improve(struct resolver *resolver, struct report *report, struct store_item *item)
{
    if (!resolver->looks_up)
        return false;
    AUTO_REPORT struct report better = report_empty();
    AUTO_ITEM struct store_item made = {0};
    int result = report_finish_again(report, &resolver->builds, &better, &made.text, &made.json);
    if (result > 0 && store_item_describe(&made, &better) < 0)
        result = -ENOMEM;
    if (result < 0) {
        char id[REPORT_ID_TEXT_SIZE];
        log_message("cannot resolve report %s: %s", hex_encode(report->id, WIRE_ID_SIZE, id),
                    better.error ? better.error : strerror(-result));
        resolver->failed++;
        return false;
    }
    name_lacking(resolver, result ? &better : report);
    if (result) {
        store_item_deinit(item);
        *item = made;
        made = (struct store_item){0};
    }
    return result;
}

static int replace_if_improved(struct resolver *resolver, struct report *stored, uint64_t size)
{
    AUTO_ITEM struct store_item item = {0};
    if (!resolver_improve(resolver, stored, &item))
        return 0;
    return check_store(resolver, replacements_add(&resolver->batch, &item, size));
}

int resolver_resolve(struct resolver *resolver, const char *id)
{
    const struct store *store = resolver->batch.store;
    AUTO_REPORT struct report stored = report_empty();
    uint64_t size = store_measure(store, id);
    int error = store_load(store, id, REPORT_FINISHED, &stored);
    char own[REPORT_ID_TEXT_SIZE];
    if (error == 0 && (!size || strcmp(hex_encode(stored.id, WIRE_ID_SIZE, own), id) != 0)) {
        store_set_aside(store, id);
        error = -EBADMSG;
    }
    resolver->failed += error < 0 && error != STORE_REMOVED;
    return error < 0 ? 0 : replace_if_improved(resolver, &stored, size);
}

static int replace_with_copy(struct resolver *resolver, const struct report *stored, uint64_t size,
                             struct report *copy, struct store_item *item)
{
    report_succeed(copy, stored);
    buffer_clear(&item->json);
    report_to_json(copy, REPORT_FINISHED, &item->json);
    if (report_check(copy) < 0 || item->json.failed || store_item_describe(item, copy) < 0)
        return check_store(resolver, -ENOMEM);
    resolver_improve(resolver, copy, item);
    return check_store(resolver, replacements_add(&resolver->batch, item, size));
}

int resolver_offer(struct resolver *resolver, struct report *offered, struct store_item *item)
{
    const struct store *store = resolver->batch.store;
    const char *id = item->entry.fields[CATALOG_ID];
    uint64_t size = store_measure(store, id);
    AUTO_ITEM struct store_item files = {0};
    AUTO_REPORT struct report stored = report_empty();
    AUTO_BUFFER struct buffer why = {0};
    if (!size || store_examine(store, id, &files, &stored, &why) != 0)
        return 0;
    int error = report_has_more_names(offered, &stored)
                    ? replace_with_copy(resolver, &stored, size, offered, item)
                    : replace_if_improved(resolver, &stored, size);
    return error < 0 ? error : 1;
}
