#include "daemon/forwarder/delivery.h"

#include <stdio.h>

#include "daemon/forwarder/event.h"
#include "lib/base/cleanup.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/report/reproduce.h"
#include "lib/store/reading.h"

static void copy_top(struct report *report, const struct catalog_entry *entry)
{
    struct source_frame *top = report_make_source(report, entry->fields[CATALOG_POSITION]);
    if (!top && *entry->fields[CATALOG_FUNCTION])
        top = arena_allocate(&report->arena, 1, sizeof *top);
    if (top)
        top->function = entry->fields[CATALOG_FUNCTION];
    report->top.source = top;
}

/* Of a report that was only counted, the catalog's entry is all there is. Its title stays out,
 * since nothing tells any more whether the program printed that. */
static int load_counted(struct store *store, const struct ledger_item *item, struct report *report)
{
    AUTO_BUFFER struct buffer memory = {0};
    struct catalog_entry entry;
    int found = catalog_get(&store->catalog, item->sequence, &entry, &memory);
    if (found < 0)
        return log_error(found, "cannot read report %s in the catalog", item->id);
    if (!found || entry.state != CATALOG_COUNTED || strcmp(entry.fields[CATALOG_ID], item->id) != 0)
        return STORE_REMOVED;
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        entry.fields[i] = arena_copy_string(&report->arena, entry.fields[i]);
    hex_decode(item->id, strlen(item->id), report->id);
    snprintf(report->signature, sizeof report->signature, "%s", entry.fields[CATALOG_SIGNATURE]);
    report->received = entry.received;
    report->truncated = true;
    report->kind = entry.fields[CATALOG_KIND];
    report->tool = entry.fields[CATALOG_TOOL];
    report->run = entry.fields[CATALOG_RUN];
    report->test = entry.fields[CATALOG_TEST];
    report->release = entry.fields[CATALOG_RELEASE];
    report->host = entry.fields[CATALOG_HOST];
    report->process.program = entry.fields[CATALOG_PROGRAM];
    copy_top(report, &entry);
    return report_check(report);
}

/* Reading a report masks its secrets, also those that an earlier release stored. */
static int load(struct store *store, const struct ledger_item *item, struct report *report)
{
    int error = store_load(store, item->id, REPORT_FINISHED, report);
    if (error == STORE_REMOVED)
        return load_counted(store, item, report);
    if (error < 0)
        return error;
    /* The first release stored no test. */
    report_name_test(report);
    return report_check(report);
}

/* A proxy may take less than Sentry does, so an event that is too large is halved while it can be.
 */
static int post(struct sentry *sentry, const struct report *report, uint64_t thinned,
                struct sentry_answer *answer)
{
    AUTO_BUFFER struct buffer envelope = {0};
    size_t too_large = (size_t)2 * EVENT_SIZE_MAX;
    do {
        int error = event_make_envelope(report, thinned, too_large / 2, &envelope);
        if (error < 0 || envelope.size >= too_large)
            return error;
        *answer = sentry_post(sentry, buffer_bytes(&envelope));
        too_large = envelope.size;
    } while (answer->verdict == SENTRY_TOO_LARGE);
    return 0;
}

enum ledger_state deliver(struct sentry *sentry, struct store *store,
                          const struct ledger_item *item, struct sentry_answer *answer)
{
    *answer = (struct sentry_answer){.verdict = SENTRY_FAILED};
    AUTO_REPORT struct report report = report_empty();
    int error = load(store, item, &report);
    if (error == STORE_REMOVED || error == -EBADMSG)
        return LEDGER_ABSENT;
    if (error < 0 && !error_is_shortage(error))
        return LEDGER_UNREADABLE;
    if (error == 0)
        error = post(sentry, &report, item->thinned, answer);
    if (error < 0) {
        snprintf(answer->cause, sizeof answer->cause, "%s", strerror(-error));
        return LEDGER_WAITING;
    }
    if (answer->verdict == SENTRY_FAILED)
        return LEDGER_WAITING;
    if (answer->verdict == SENTRY_ACCEPTED)
        return LEDGER_SENT;
    log_message("report %s was refused, and is not sent to this DSN again: %s", item->id,
                answer->cause);
    return LEDGER_REFUSED;
}
