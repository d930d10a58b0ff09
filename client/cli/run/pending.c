#include "client/cli/run/pending.h"

#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/finish/finish.h"
#include "lib/local/local_cache.h"
#include "lib/raw/run_link.h"

enum {
    KEPT_BYTES_MAX = 256 * 1024 * 1024 /* of reports' text; past it, no copy is kept */
};

void pending_init(struct pending *pending)
{
    TAILQ_INIT(&pending->reports);
}

/* The daemon has the modules' files from then on, or else it goes by their paths. */
static void submit(struct pending *pending, struct report *report)
{
    pending->submit(pending->context, report);
    for (size_t i = 0; i < report->module_count; i++)
        cleanup_close(&report->modules[i].file.fd);
}

static void keep_only_its_name(struct report *report)
{
    struct report small = report_empty();
    memcpy(small.id, report->id, WIRE_ID_SIZE);
    small.process.pid = report->process.pid;
    small.process.program = arena_printf(&small.arena, "%s", report->process.program);
    report_fail(&small, -ENOBUFS, "too many reports wait for the daemon");
    report_deinit(report);
    *report = small;
}

static void take_text(struct pending *pending, struct finding *text)
{
    struct finding *before = TAILQ_LAST(&pending->reports, finding_list);
    while (before && before->report.process.pid != text->report.process.pid)
        before = TAILQ_PREV(before, finding_list, link);
    if (before)
        buffer_add(&before->later_text, text->later_text.data, text->later_text.size);
    else
        pending->print(buffer_bytes(&text->later_text));
    finding_destroy(text);
}

void pending_take(struct pending *pending, struct finding *finding)
{
    if (finding->kind == FINDING_TEXT) {
        take_text(pending, finding);
        return;
    }
    struct report *report = &finding->report;
    if (table_get(&pending->by_id, report->id, WIRE_ID_SIZE)) {
        finding_destroy(finding);
        return;
    }
    submit(pending, report);
    if (pending->kept_bytes + report->log.size > KEPT_BYTES_MAX)
        keep_only_its_name(report);
    pending->kept_bytes += report->log.size;
    TAILQ_INSERT_TAIL(&pending->reports, finding, link);
    /* One that cannot be found again counts as lost in the end. */
    table_put(&pending->by_id, report->id, WIRE_ID_SIZE, finding);
}

struct finding *pending_find(const struct pending *pending, const char *id)
{
    uint8_t key[WIRE_ID_SIZE];
    if (strlen(id) != 2 * WIRE_ID_SIZE || !hex_decode(id, 2 * WIRE_ID_SIZE, key))
        return NULL;
    return table_get(&pending->by_id, key, WIRE_ID_SIZE);
}

/* Finishes the report as the daemon would have, with an index in memory if the disk is full. */
static void print_from_copy(const struct pending *pending, struct report *report)
{
    AUTO_CACHE struct cache *cache = NULL;
    AUTO_BUFFER struct buffer text = {0}, json = {0};
    bool is_finished = report_prepare(report) == 0 &&
                       local_cache_open((struct cache_options){0}, &cache) == 0 &&
                       report_finish_now(report, cache, &text, &json) == 0;
    pending->print(is_finished ? buffer_bytes(&text) : report->log);
}

void pending_settle(struct pending *pending, struct finding *finding, bool is_printed)
{
    pending->kept_bytes -= finding->report.log.size;
    if (!is_printed && !finding->is_shown && !pending->is_quiet)
        print_from_copy(pending, &finding->report);
    pending->print(buffer_bytes(&finding->later_text));
    TAILQ_REMOVE(&pending->reports, finding, link);
    table_remove(&pending->by_id, finding->report.id, WIRE_ID_SIZE);
    finding_destroy(finding);
}

void pending_submit_again(struct pending *pending)
{
    for (struct finding *each = TAILQ_FIRST(&pending->reports); each; each = TAILQ_NEXT(each, link))
        if (report_check(&each->report) == 0)
            submit(pending, &each->report);
}

void pending_give_up(struct pending *pending, const char *why)
{
    for (struct finding *finding; (finding = TAILQ_FIRST(&pending->reports));) {
        const struct report *report = &finding->report;
        AUTO_BUFFER struct buffer words = {0};
        buffer_printf(&words, "the report of %s (pid %" PRIu32 ") is not stored: %s",
                      report->process.program, report->process.pid,
                      report->error ? report->error : why);
        run_link_tell_blind(RUN_BLIND_NOT_STORED, report->process.program, -1);
        pending_settle(pending, finding, false);
        log_message("%s", buffer_text(&words));
        pending->lost++;
    }
    table_deinit(&pending->by_id);
}
