#include "client/cli/export/html_chart.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

enum {
    BARS_MIN = 12,
    BARS_MAX = 60,
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
};

/* What one bar can stand for. The first that needs no more than BARS_MAX is taken. */
static const struct step {
    uint64_t seconds;
    const char *name;
} steps[] = {
    {1, "1 second"},
    {5, "5 seconds"},
    {15, "15 seconds"},
    {MINUTE, "1 minute"},
    {5ull * MINUTE, "5 minutes"},
    {15ull * MINUTE, "15 minutes"},
    {HOUR, "1 hour"},
    {6ull * HOUR, "6 hours"},
    {DAY, "1 day"},
    {7ull * DAY, "7 days"},
    {30ull * DAY, "30 days"},
    {365ull * DAY, "365 days"},
};

/* Times are in seconds since the epoch. */
struct chart {
    const struct export_job *job;
    uint64_t first, last, start;
    const struct step *step;
    uint64_t counts[BARS_MAX][2]; /* of new and of known bugs */
};

/* The bug of a report that the export counts, or NULL. */
static const struct group *group_of(const struct chart *chart, const struct catalog_entry *entry)
{
    const char *signature = entry->fields[CATALOG_SIGNATURE];
    if (entry->state == CATALOG_PRUNED || !selection_matches(chart->job->selection, entry))
        return NULL;
    return grouping_find_seen(chart->job->grouping, signature);
}

static int widen(void *context, const struct catalog_entry *entry)
{
    struct chart *chart = context;
    uint64_t time = entry->received / MICROSECONDS_PER_SECOND;
    if (group_of(chart, entry)) {
        chart->first = time < chart->first ? time : chart->first;
        chart->last = time > chart->last ? time : chart->last;
    }
    return 0;
}

/* The last bar also takes what is out of range, as a report that has come since that was found. */
static int count(void *context, const struct catalog_entry *entry)
{
    struct chart *chart = context;
    const struct group *group = group_of(chart, entry);
    uint64_t bar =
        (entry->received / MICROSECONDS_PER_SECOND - chart->start) / chart->step->seconds;
    if (group)
        chart->counts[bar < BARS_MAX ? bar : BARS_MAX - 1][export_is_known(chart->job, group)]++;
    return 0;
}

static uint64_t count_bars(const struct chart *chart)
{
    return chart->last / chart->step->seconds - chart->first / chart->step->seconds + 1;
}

json_t *html_chart(const struct export_job *job)
{
    struct chart chart = {.job = job, .first = UINT64_MAX, .step = steps};
    struct catalog_query all = {.range = CATALOG_AFTER, .fields = selection_fields(job->selection)};
    if (catalog_scan(&job->store->catalog, &all, widen, &chart) < 0 || chart.first > chart.last)
        return NULL;
    while (count_bars(&chart) > BARS_MAX && chart.step < steps + COUNT_OF(steps) - 1)
        chart.step++;
    chart.start = chart.first - chart.first % chart.step->seconds;
    if (catalog_scan(&job->store->catalog, &all, count, &chart) < 0)
        return NULL;
    json_t *bars = json_array();
    for (size_t i = 0; i < BARS_MAX && (i < BARS_MIN || i < count_bars(&chart)); i++)
        json_array_append_new(bars, json_pack("{sI sI}", "new", (json_int_t)chart.counts[i][0],
                                              "known", (json_int_t)chart.counts[i][1]));
    return json_pack("{sI sI ss so}", "start", (json_int_t)chart.start, "step",
                     (json_int_t)chart.step->seconds, "unit", chart.step->name, "bars", bars);
}
