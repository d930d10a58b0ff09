#include "client/cli/run/verdict.h"

#include <inttypes.h>

#include "client/cli/present/present.h"
#include "client/cli/run/reader.h"
#include "client/cli/stored/bug.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

int verdict_init(struct verdict *verdict, const struct verdict_options *options)
{
    *verdict = (struct verdict){.options = *options};
    return baseline_load(&verdict->baseline, options->baseline);
}

void verdict_deinit(struct verdict *verdict)
{
    baseline_deinit(&verdict->baseline);
    grouping_deinit(&verdict->grouping);
}

bool verdict_add(struct verdict *verdict, const struct store *store,
                 const struct catalog_entry *entry, bool was_shown)
{
    grouping_add(&verdict->grouping, entry);
    if (verdict->options.quiet || was_shown)
        return true;
    AUTO_BUFFER struct buffer text = {0};
    if (entry->state != CATALOG_STORED ||
        present_stored(&text, store, entry->fields[CATALOG_ID], present_default(STDERR_FILENO)) < 0)
        return false;
    reader_print(buffer_bytes(&text));
    return true;
}

/* A row starts with its signature, so that it can be copied into a baseline. */
static void add_rows(struct buffer *out, const struct verdict *verdict, bool known)
{
    for (size_t i = 0; i < verdict->grouping.count; i++) {
        const struct group *group = verdict->grouping.groups[i];
        if (baseline_knows(&verdict->baseline, group) != known)
            continue;
        escape_format(out, "  %s", group->signature);
        if (verdict->baseline.path)
            buffer_add_text(out, known ? "  known" : "  new  ");
        buffer_printf(out, " %6" PRIu64 "  ", group->seen);
        group_add_headline(out, group);
        group_add_causes(out, group);
        buffer_add_char(out, '\n');
    }
}

static void print_summary(const struct verdict *verdict, const char *run_id, size_t new_count)
{
    const struct grouping *grouping = &verdict->grouping;
    AUTO_BUFFER struct buffer out = {0};
    buffer_printf(&out, "symctl: %" PRIu64 " report%s of %zu bug%s in run %s",
                  grouping->report_count, plural(grouping->report_count), grouping->count,
                  plural(grouping->count), run_id);
    if (verdict->baseline.path) {
        buffer_printf(&out, "; %zu not in ", new_count);
        escape_text(&out, ESCAPE_LINE, verdict->baseline.path);
    }
    buffer_add_char(&out, '\n');
    add_rows(&out, verdict, false);
    add_rows(&out, verdict, true);
    file_write_all(STDERR_FILENO, out.data, out.size);
}

int verdict_finish(struct verdict *verdict, struct store *store, const char *run_id)
{
    struct grouping *grouping = &verdict->grouping;
    int error = bugs_examine(grouping, store, NULL);
    if (error == 0 && grouping->count)
        error = baseline_match(&verdict->baseline, store);
    baseline_advise(&verdict->baseline);
    baseline_explain_growth(&verdict->baseline, grouping, store);
    size_t new_count = 0;
    for (size_t i = 0; error == 0 && i < grouping->count; i++)
        new_count += !baseline_knows(&verdict->baseline, grouping->groups[i]);
    if (error == 0 && grouping->count && !verdict->options.no_summary)
        print_summary(verdict, run_id, new_count);
    if (new_count || !verdict->options.error_status)
        return verdict->options.error_status;
    if (error == 0 && !verdict->is_incomplete)
        return 0;
    log_message("some reports of run %s could not be checked", run_id);
    return -ENODATA;
}
