#include "client/cli/stored/selection.h"

#include <fnmatch.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/finish/signature.h"

#define LAST_RUN "last"
#define RUN_HELP                                                                                   \
    "this `symctl run`; '" LAST_RUN "' is the last one, or the last of each imported store"

bool selection_set_group(struct selection *selection, const char *text)
{
    size_t version = *text == 'v' ? 2 + strspn(text + 1, "0123456789") : 0;
    if (version && text[version - 1] != '-')
        return false;
    selection->lacks_version = !version;
    size_t digits = strspn(text + version, "0123456789abcdef");
    return digits && !text[version + digits] &&
           snprintf(selection->group, sizeof selection->group, "%s%s",
                    version ? "" : SIGNATURE_VERSION, text) < REPORT_SIGNATURE_SIZE;
}

static void read_group(const struct option_row *option, const char *value)
{
    struct selection *selection = option->context;
    if (!selection_set_group(selection, command_line_single("group", value, *selection->group)))
        command_line_fail("--group takes a signature as `symctl groups` shows it, not '%s'", value);
}

static void read_run(const struct option_row *option, const char *value)
{
    char *run = option->context;
    if (snprintf(run, SELECTION_KEY_SIZE, "%s", command_line_single("run", value, *run)) >=
        SELECTION_KEY_SIZE)
        command_line_fail("--run takes at most %d characters", SELECTION_KEY_SIZE - 1);
}

void selection_parse(struct selection *selection, const char *help,
                     const struct option_row *options, int argc, char **argv)
{
    const struct option_row rows[] = {
        {.help = "Choosing reports:"},
        {"since", 0, "TIME", "received at TIME or later", .time = &selection->since,
         .given = &selection->has_since},
        {"until", 0, "TIME", "received before TIME", .time = &selection->until,
         .given = &selection->has_until},
        {"program", 0, "PATTERN", "of a program with this name or path, or started under it",
         .single = &selection->program},
        {"kind", 0, "PATTERN", "of this kind, such as heap-use-after-free",
         .single = &selection->kind},
        {"release", 0, "PATTERN", "of this release", .single = &selection->release},
        {"host", 0, "PATTERN", "from this host", .single = &selection->host},
        {"group", 0, "SIGNATURE", "of this bug; the start of a signature is enough",
         .read = read_group, .context = selection},
        {"run", 0, "ID", "of " RUN_HELP, .read = read_run, .context = selection->run},
        {0}};
    struct command_line line = {.help = help, .options = options, .more_options = rows};
    command_line_parse(&line, argc, argv);
}

void selection_parse_runs(struct selection *selection, struct command_line line, int argc,
                          char **argv)
{
    const struct option_row rows[] = {
        {.help = "Choosing runs:"},
        {"since", 0, "TIME", "those that ended at TIME or later", .time = &selection->since,
         .given = &selection->has_since},
        {"until", 0, "TIME", "those that started before TIME", .time = &selection->until,
         .given = &selection->has_until},
        {"run", 0, "ID", RUN_HELP, .read = read_run, .context = selection->run},
        {0}};
    line.more_options = rows;
    command_line_parse(&line, argc, argv);
}

bool selection_is_all(const struct selection *selection)
{
    return !selection->has_since && !selection->has_until && !*selection->run &&
           !selection_is_of_reports(selection);
}

bool selection_is_of_reports(const struct selection *selection)
{
    return selection->program || selection->kind || selection->release || selection->host ||
           *selection->group;
}

/* The value up to its first dot after `start`. */
static void set_key(char key[SELECTION_KEY_SIZE], const char *value, size_t start)
{
    snprintf(key, SELECTION_KEY_SIZE, "%.*s", (int)(start + strcspn(value + start, ".")), value);
}

struct completion {
    enum catalog_field field;
    const char *start; /* with "", the latest value is taken */
    char found[SELECTION_KEY_SIZE];
    uint64_t received; /* of the last report that had it */
    bool is_ambiguous, is_exact;
};

/* Returns whether the search is over. */
static bool try_value(struct completion *completion, const char *value)
{
    if (!*value || !text_starts(value, completion->start))
        return false;
    completion->is_exact = !*completion->start || run_is_within(value, completion->start);
    if (*completion->found && !completion->is_exact)
        completion->is_ambiguous |= !run_is_within(value, completion->found);
    else
        set_key(completion->found, value, strlen(completion->start));
    return completion->is_exact;
}

static int try_entry(void *context, const struct catalog_entry *entry)
{
    struct completion *completion = context;
    completion->received = entry->received;
    return try_value(completion, entry->fields[completion->field]);
}

static int search_reports(struct catalog *catalog, struct completion *completion)
{
    /* A catalog that was made anew has its sequence in no order of time. */
    struct catalog_query query = {.range = *completion->start ? CATALOG_LAST_FIRST
                                                              : CATALOG_NEWEST_FIRST,
                                  .fields = 1u << completion->field};
    int result = catalog_scan(catalog, &query, try_entry, completion);
    return result < 0 ? result : 0;
}

/* `runs` is NULL for a field that is no run's id. */
static int complete(struct catalog *catalog, const struct run_list *runs, enum catalog_field field,
                    char key[SELECTION_KEY_SIZE])
{
    struct completion completion = {.field = field, .start = key};
    for (size_t i = 0; runs && i < runs->count && !completion.is_exact; i++)
        try_value(&completion, runs->records[i].id);
    int error = completion.is_exact ? 0 : search_reports(catalog, &completion);
    if (error < 0)
        return error;
    if (completion.is_ambiguous && !completion.is_exact)
        return log_failure(-ENOTUNIQ, "several %ss start with %s: give more digits",
                           catalog_field_names[field], key);
    if (*completion.found)
        memcpy(key, completion.found, sizeof completion.found);
    return 0;
}

/* Digits without a version stand for a signature of version 1 if no report has a later one. */
static int complete_group(struct selection *selection, struct catalog *catalog)
{
    char old[SELECTION_KEY_SIZE];
    memcpy(old, selection->group, sizeof old);
    memcpy(old, SIGNATURE_V1, sizeof SIGNATURE_V1 - 1);
    struct completion present = {.field = CATALOG_SIGNATURE, .start = selection->group};
    struct completion earlier = {.field = CATALOG_SIGNATURE, .start = old};
    if (selection->lacks_version && search_reports(catalog, &present) == 0 && !*present.found &&
        search_reports(catalog, &earlier) == 0 && *earlier.found)
        memcpy(selection->group, old, sizeof old);
    return complete(catalog, NULL, CATALOG_SIGNATURE, selection->group);
}

/* An earlier release left reports of runs, but no records. */
static bool is_unrecorded_and_later(const struct completion *last, const struct run_list *runs)
{
    for (size_t i = 0; i < runs->count; i++) {
        const struct run_record *record = &runs->records[i];
        if (run_is_within(record->id, last->found) || record->started > last->received)
            return false;
    }
    return *last->found;
}

static int complete_last(struct selection *selection, struct catalog *catalog,
                         struct run_list *runs)
{
    struct completion last = {.field = CATALOG_RUN, .start = ""};
    int error = search_reports(catalog, &last);
    if (error < 0)
        return error;
    if (!is_unrecorded_and_later(&last, runs))
        return run_list_find_last(runs, &selection->last_runs, &selection->last_count);
    memcpy(selection->run, last.found, sizeof last.found);
    return 0;
}

int selection_complete(struct selection *selection, struct catalog *catalog, struct run_list *runs)
{
    int error = 0;
    if (strcmp(selection->run, LAST_RUN) == 0)
        error = complete_last(selection, catalog, runs);
    else if (*selection->run)
        error = complete(catalog, runs, CATALOG_RUN, selection->run);
    if (error == 0 && *selection->group)
        error = complete_group(selection, catalog);
    return error;
}

unsigned selection_fields(const struct selection *selection)
{
    return CATALOG_FIELD(SIGNATURE) | (*selection->run ? CATALOG_FIELD(RUN) : 0) |
           (selection->kind ? CATALOG_FIELD(KIND) : 0) |
           (selection->release ? CATALOG_FIELD(RELEASE) : 0) |
           (selection->host ? CATALOG_FIELD(HOST) : 0) |
           (selection->program ? CATALOG_FIELD(PROGRAM) | CATALOG_FIELD(STARTED_AS) : 0);
}

/* A name such as "a[1]" is also its own pattern. */
bool selection_fits(const char *pattern, const char *text)
{
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

static bool fits_path(const char *pattern, const char *path)
{
    return selection_fits(pattern, strchr(pattern, '/') ? path : file_base_name(path));
}

/* A title, as in "nginx: worker process", starts with the name. A login shell has a dash first. */
static bool fits_program(const char *pattern, const struct catalog_entry *entry)
{
    if (fits_path(pattern, entry->fields[CATALOG_PROGRAM]))
        return true;
    const char *word = entry->fields[CATALOG_STARTED_AS];
    char name[CATALOG_FIELD_MAX];
    struct span start = span_before(span_of(word), ": ");
    span_skip(&start, "-");
    snprintf(name, sizeof name, "%.*s", (int)span_size(start), start.at);
    return *word && (fits_path(pattern, word) || fits_path(pattern, name));
}

/* A NULL pattern takes all. No other takes a report that lacks the field, not even "*". */
static bool fits_field(const char *pattern, const char *text)
{
    return !pattern || (*text && selection_fits(pattern, text));
}

/* The reports of a run inside another are the outer one's too. */
static bool has_run(const struct selection *selection, const char *id)
{
    for (size_t i = 0; i < selection->last_count; i++)
        if (run_is_within(id, selection->last_runs[i]))
            return true;
    return !*selection->run || run_is_within(id, selection->run);
}

bool selection_matches_run(const struct selection *selection, const struct run_record *record)
{
    return has_run(selection, record->id) &&
           (record->ended ?: record->started) >= selection->since &&
           (!selection->has_until || record->started < selection->until);
}

bool selection_matches(const void *criteria, const struct catalog_entry *entry)
{
    const struct selection *selection = criteria;
    return entry->received >= selection->since &&
           (!selection->has_until || entry->received < selection->until) &&
           text_starts(entry->fields[CATALOG_SIGNATURE], selection->group) &&
           has_run(selection, entry->fields[CATALOG_RUN]) &&
           (!selection->kind || selection_fits(selection->kind, entry->fields[CATALOG_KIND])) &&
           fits_field(selection->release, entry->fields[CATALOG_RELEASE]) &&
           fits_field(selection->host, entry->fields[CATALOG_HOST]) &&
           (!selection->program || fits_program(selection->program, entry));
}
