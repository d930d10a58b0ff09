/* The catalog has only a report's own signature, so reports are read for their other ones. That is
 * done only where a line of the baseline could match. */
#include "client/cli/stored/baseline.h"

#include "client/cli/stored/successors.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/finish/signature.h"

enum {
    REPEATS_MAX = 50 /* of one bug in one test, the newest so many reports are read */
};

struct matching {
    struct baseline *baseline;
    struct table by_stem; /* the file's bugs of the present version */
    struct table repeats; /* a count for each bug and test */
    bool has_version_1;   /* in the file or in the store */
    const char **ids;     /* of the reports to read, newest first */
    size_t id_count;
    struct arena arena;
};

static struct baseline_bug *find_stem(const struct matching *matching, const char *signature)
{
    return table_get(&matching->by_stem, signature, strnlen(signature, SIGNATURE_STEM_SIZE));
}

static int note_version(void *context, const struct catalog_entry *entry)
{
    struct matching *matching = context;
    matching->has_version_1 |= text_starts(entry->fields[CATALOG_SIGNATURE], SIGNATURE_V1);
    return matching->has_version_1;
}

static bool is_repeat(struct matching *matching, const struct catalog_entry *entry)
{
    AUTO_BUFFER struct buffer key = {0};
    buffer_printf(&key, "%s%s", entry->fields[CATALOG_SIGNATURE], entry->fields[CATALOG_TEST]);
    size_t *count =
        table_ensure(&matching->repeats, &matching->arena, buffer_span(&key), sizeof *count, NULL);
    return !count || ++*count > REPEATS_MAX;
}

static int choose_report(void *context, const struct catalog_entry *entry)
{
    struct matching *matching = context;
    const char *signature = entry->fields[CATALOG_SIGNATURE], *id = entry->fields[CATALOG_ID];
    if (!text_starts(signature, SIGNATURE_VERSION))
        return 0;
    struct baseline_bug *own = table_get_text(&matching->baseline->bugs, signature);
    struct baseline_bug *kin = own ? NULL : find_stem(matching, signature);
    if (own && !own->is_outrun)
        own->is_current = true;
    if (kin && !kin->is_current)
        kin->is_outrun = true;
    if ((matching->has_version_1 || !own) && !is_repeat(matching, entry))
        arena_append_text(&matching->arena, &matching->ids, &matching->id_count,
                          arena_copy_text(&matching->arena, id, strlen(id)));
    return 0;
}

static void add_successor(struct baseline *baseline, struct baseline_bug *bug,
                          const char *signature)
{
    const char *kept =
        table_ensure(&baseline->known, &baseline->arena, span_of(signature), 0, NULL);
    if (!bug->lists_allocations)
        table_add_text(&baseline->unlisted, &baseline->arena, signature);
    bool is_listed = !kept || bug->is_current;
    for (size_t i = 0; i < bug->successor_count && !is_listed; i++)
        is_listed = bug->successors[i] == kept;
    if (!is_listed)
        arena_append_text(&baseline->arena, &bug->successors, &bug->successor_count, kept);
}

/* The line that has one of the report's signatures, or its stem if that is enough. */
static struct baseline_bug *find_kin(const struct matching *matching, const struct report *report,
                                     const char *signature)
{
    struct baseline_bug *bug = table_get_text(&matching->baseline->bugs, signature);
    return !bug && report->is_known_by_stem ? find_stem(matching, signature) : bug;
}

/* A report that cannot be read matches nothing, so its bug counts as new. */
static void match_report(struct matching *matching, const struct store *store, const char *id)
{
    struct baseline *baseline = matching->baseline;
    AUTO_REPORT struct report report = report_empty();
    if (store_load(store, id, REPORT_FINISHED, &report) < 0)
        return;
    struct baseline_bug *old = table_get_text(&baseline->bugs, report.signature_v1);
    struct baseline_bug *kin = find_kin(matching, &report, report.signature);
    if (!kin && *report.earlier_signature)
        kin = find_kin(matching, &report, report.earlier_signature);
    if (old)
        add_successor(baseline, old, report.signature);
    if (kin && !table_get_text(&baseline->bugs, report.signature))
        add_successor(baseline, kin, report.signature);
    /* What an earlier release stored of this bug stays known once the file is upgraded. */
    if (*report.signature_v1 && baseline_has(baseline, report.signature))
        table_add_text(&baseline->known, &baseline->arena, report.signature_v1);
}

/* A bug that was accepted without names stays known once it has them. */
static int match_resolved(struct baseline *baseline, struct catalog *catalog)
{
    AUTO_SUCCESSORS struct successors successors = {0};
    int error = successors_read(&successors, catalog);
    for (size_t i = 0; error == 0 && i < baseline->count; i++) {
        const struct succession *next = successors_find(&successors, baseline->listed[i]);
        for (size_t j = 0; next && j < next->count; j++)
            add_successor(baseline, table_get_text(&baseline->bugs, baseline->listed[i]),
                          next->signatures[j]);
    }
    return error;
}

static void list_successors(struct baseline *baseline)
{
    const char **before = baseline->listed;
    size_t count = baseline->count;
    AUTO_TABLE struct table listed = {0};
    baseline->listed = NULL;
    baseline->count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct baseline_bug *bug = table_get_text(&baseline->bugs, before[i]);
        for (size_t j = 0; j == 0 || j < bug->successor_count; j++) {
            const char *signature = bug->successor_count ? bug->successors[j] : bug->signature;
            if (table_add_text(&listed, &baseline->arena, signature))
                arena_append_text(&baseline->arena, &baseline->listed, &baseline->count, signature);
        }
    }
}

static int choose_reports(struct matching *matching, struct catalog *catalog)
{
    const struct baseline *baseline = matching->baseline;
    for (size_t i = 0; i < baseline->count; i++) {
        const char *signature = baseline->listed[i];
        matching->has_version_1 |= text_starts(signature, SIGNATURE_V1);
        if (text_starts(signature, SIGNATURE_VERSION))
            matching->arena.failed |= table_put(&matching->by_stem, signature, SIGNATURE_STEM_SIZE,
                                                table_get_text(&baseline->bugs, signature)) < 0;
    }
    struct catalog_query query = {.range = CATALOG_NEWEST_FIRST,
                                  .fields = CATALOG_FIELD(SIGNATURE)};
    int result = catalog_scan(catalog, &query, note_version, matching);
    if (result < 0)
        return result;
    query.fields |= CATALOG_FIELD(ID) | CATALOG_FIELD(TEST);
    return catalog_scan(catalog, &query, choose_report, matching);
}

int baseline_match(struct baseline *baseline, struct store *store)
{
    if (!baseline->count)
        return 0;
    struct matching matching = {.baseline = baseline};
    int error = choose_reports(&matching, &store->catalog);
    if (error == 0)
        error = match_resolved(baseline, &store->catalog);
    for (size_t i = 0; error == 0 && !matching.arena.failed && i < matching.id_count; i++)
        match_report(&matching, store, matching.ids[i]);
    list_successors(baseline);
    if (matching.arena.failed || baseline->arena.failed)
        error = -ENOMEM;
    table_deinit(&matching.by_stem);
    table_deinit(&matching.repeats);
    arena_deinit(&matching.arena);
    return error < 0 ? log_error(error, "cannot compare the store with %s", baseline->path) : 0;
}

void baseline_advise(const struct baseline *baseline)
{
    size_t outdated = 0;
    for (const struct baseline_line *line = baseline->lines; line; line = line->next)
        outdated += line->bug && line->bug->successor_count;
    if (outdated)
        log_message(
            "%zu line%s of the baseline matched by an older signature; to upgrade the file, "
            "run: symctl baseline %s",
            outdated, plural(outdated), baseline->path);
}
