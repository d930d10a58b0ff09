#include "client/cli/stack/delivery.h"

#include <stdio.h>

#include "client/cli/present/present.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/base/span.h"
#include "lib/finish/again.h"
#include "lib/finish/finish.h"
#include "lib/local/local_cache.h"
#include "lib/raw/crashed.h"
#include "lib/raw/reported_mark.h"
#include "lib/report/mask.h"
#include "lib/store/replacements.h"
#include "proto/walker.h"

struct delivery {
    struct report *report;
    struct presentation how;
    struct store store;
    char id[REPORT_ID_TEXT_SIZE];
    struct buffer out;
};

/* A core has only the start of the id that the crash handler gave its report. */
static bool find_earlier(struct daemon_link *link, struct delivery *delivery)
{
    if (!report_has_id(delivery->report))
        return false;
    char start[REPORT_ID_TEXT_SIZE];
    hex_encode(delivery->report->id, sizeof((struct reported_mark){0}).id, start);
    daemon_link_try_to_wait(link, WIRE_SELECT_ID, start);
    AUTO_DIRECTORY DIR *folder = NULL;
    file_list_directory(delivery->store.reports, ".", &folder);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (text_starts(entry->d_name, start) && strlen(entry->d_name) == REPORT_ID_TEXT_SIZE - 1) {
            memcpy(delivery->id, entry->d_name, REPORT_ID_TEXT_SIZE);
            return true;
        }
    }
    return false;
}

static int show_stored(struct delivery *delivery)
{
    return present_stored(&delivery->out, &delivery->store, delivery->id, delivery->how);
}

static size_t count_names_and_lines(const struct report *report)
{
    size_t count = 0;
    for (size_t i = 0; i < report->stack_count; i++) {
        for (size_t j = 0; j < report->stacks[i].frame_count; j++) {
            const struct report_frame *frame = &report->stacks[i].frames[j];
            if (frame->source_count)
                count += (size_t)!!frame->source->function + !!frame->source->line;
        }
    }
    return count;
}

/* A core does not say all that the crash handler or the catcher knew. */
static void inherit(struct report *report, const struct report *earlier)
{
    memcpy(report->id, earlier->id, sizeof report->id);
    report->received = earlier->received;
    report->ignored_frames = earlier->ignored_frames;
    report->run = earlier->run;
    report->host = earlier->host;
    report->process.directory = earlier->process.directory;
    for (size_t i = 0; i < earlier->note_count; i++) {
        const struct report_note *note = &earlier->notes[i];
        if (strcmp(note->key, MISSING_NOTE) != 0 && strcmp(note->key, THREADS_NOTE) != 0 &&
            !report_find_note(report, note->key))
            report_add_note(report, note->key, note->value);
    }
    for (size_t i = 0; i < earlier->thread_count && i < report->thread_count; i++)
        if (report->threads[i].id == earlier->threads[i].id)
            report->threads[i].name = earlier->threads[i].name;
}

static int replace(struct delivery *delivery, const struct report *earlier, struct store_item *item)
{
    report_succeed(delivery->report, earlier);
    buffer_clear(&item->json);
    report_to_json(delivery->report, REPORT_FINISHED, &item->json);
    if (item->json.failed || store_item_describe(item, delivery->report) < 0)
        return -ENOMEM;
    struct replacements batch;
    replacements_init(&batch, &delivery->store);
    int error = replacements_add(&batch, item, store_measure(&delivery->store, delivery->id));
    int last_error = replacements_finish(&batch);
    return error < 0 ? error : last_error;
}

/* Finishes the report here, and shows it. `earlier` can be NULL. It is shown instead if it says as
 * much, and is otherwise replaced. */
static int show_best(struct delivery *delivery, const struct report *earlier)
{
    struct report *report = delivery->report;
    AUTO_CACHE struct cache *cache = NULL;
    AUTO_ITEM struct store_item item = {0};
    int error = local_cache_open((struct cache_options){0}, &cache);
    if (error < 0)
        return error;
    report->received = clock_real();
    if (earlier)
        inherit(report, earlier);
    if ((error = report_prepare(report)) < 0 ||
        (error = report_finish_now(report, cache, &item.text, &item.json)) < 0)
        return log_error(error, "cannot resolve report %s", delivery->id);
    if (earlier && count_names_and_lines(report) <= count_names_and_lines(earlier))
        return show_stored(delivery);
    if (earlier && (error = replace(delivery, earlier, &item)) < 0)
        log_error(error, "cannot replace report %s with this better one", delivery->id);
    if (delivery->how.as_json) {
        report_mask_json(&item.json);
        escape_bytes(&delivery->out, ESCAPE_LINES, item.json.data, item.json.size);
    } else {
        present_report(&delivery->out, report, buffer_bytes(&item.text), delivery->how);
    }
    return 0;
}

static int deliver(struct daemon_link *link, struct delivery *delivery)
{
    AUTO_REPORT struct report earlier = report_empty();
    if (find_earlier(link, delivery) &&
        store_load(&delivery->store, delivery->id, REPORT_FINISHED, &earlier) == 0) {
        log_message("this crash has a report already, %s, and is not counted again", delivery->id);
        return show_best(delivery, &earlier);
    }
    int result = daemon_link_submit(link, delivery->report);
    if (result != 0)
        return result;
    hex_encode(delivery->report->id, WIRE_ID_SIZE, delivery->id);
    if ((result = daemon_link_wait(link, WIRE_SELECT_ID, delivery->id)) < 0)
        return result;
    store_deinit(&delivery->store);
    if ((result = store_init(&delivery->store, link->paths.state, false)) < 0)
        return result;
    /* The store only counts a report whose bug has enough of them. */
    return store_has(&delivery->store, delivery->id) ? show_stored(delivery)
                                                     : show_best(delivery, NULL);
}

int delivery_store_and_print(struct daemon_link *link, struct report *report, bool as_json)
{
    struct delivery delivery = {report, .how = present_default(STDOUT_FILENO)};
    delivery.how.as_json = as_json;
    /* Nothing here is a test to run again, and finding that out would read all the JSON. */
    delivery.how.with_cause = false;
    int result = store_init(&delivery.store, link->paths.state, false);
    if (result == 0)
        result = deliver(link, &delivery);
    fputs(buffer_text(&delivery.out), stdout);
    fflush(stdout);
    store_deinit(&delivery.store);
    buffer_deinit(&delivery.out);
    return result;
}
