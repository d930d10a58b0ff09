#include "client/cli/stored/selection.h"

#include <fnmatch.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/finish/signature.h"

#define LAST_RUN "last"

bool selection_set_group(struct selection *selection, const char *text)
{
    size_t version = *text == 'v' ? 2 + strspn(text + 1, "0123456789") : 0;
    if (version && text[version - 1] != '-')
        return false;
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
        {"program", 0, "PATTERN", "of a program with this name or path",
         .single = &selection->program},
        {"kind", 0, "PATTERN", "of this kind, such as heap-use-after-free",
         .single = &selection->kind},
        {"group", 0, "SIGNATURE", "of this bug; the start of a signature is enough",
         .read = read_group, .context = selection},
        {"run", 0, "ID",
         "of this `symctl run`, or with '" LAST_RUN "' of the last one that had reports",
         .read = read_run, .context = selection->run},
        {0}};
    struct command_line line = {.help = help, .options = options, .more_options = rows};
    command_line_parse(&line, argc, argv);
}

bool selection_is_all(const struct selection *selection)
{
    return !selection->has_since && !selection->has_until && !selection->program &&
           !selection->kind && !*selection->group && !*selection->run;
}

static bool starts(const char *text, const char *start)
{
    return !*start || strncmp(text, start, strlen(start)) == 0;
}

/* A run inside another has the id OUTER.OWN, and its reports are the outer one's too. */
static bool is_in_run(const char *id, const char *run)
{
    return starts(id, run) && (!id[strlen(run)] || id[strlen(run)] == '.');
}

/* The value up to its first dot after `start`. */
static void set_key(char key[SELECTION_KEY_SIZE], const char *value, size_t start)
{
    snprintf(key, SELECTION_KEY_SIZE, "%.*s", (int)(start + strcspn(value + start, ".")), value);
}

struct completion {
    enum catalog_field field;
    const char *start;
    char found[SELECTION_KEY_SIZE];
    bool is_ambiguous;
};

static int try_entry(void *context, const struct catalog_entry *entry)
{
    struct completion *completion = context;
    const char *value = entry->fields[completion->field];
    if (!*value || !starts(value, completion->start))
        return 0;
    bool is_last = !*completion->start || is_in_run(value, completion->start);
    if (*completion->found && !is_last)
        completion->is_ambiguous |= !is_in_run(value, completion->found);
    else
        set_key(completion->found, value, strlen(completion->start));
    return is_last;
}

/* With "" for `start`, the latest value is taken. */
static int complete(struct catalog *catalog, enum catalog_field field, const char *start,
                    char key[SELECTION_KEY_SIZE])
{
    struct completion completion = {.field = field, .start = start};
    struct catalog_query query = {.range = CATALOG_LAST_FIRST, .fields = 1u << field};
    int result = catalog_scan(catalog, &query, try_entry, &completion);
    if (result == 0 && completion.is_ambiguous) {
        log_message("several %ss start with %s: give more digits", catalog_field_names[field],
                    start);
        return -ENOTUNIQ;
    }
    if (*completion.found)
        memcpy(key, completion.found, sizeof completion.found);
    return result < 0 ? result : 0;
}

int selection_complete(struct selection *selection, struct catalog *catalog)
{
    const char *run = strcmp(selection->run, LAST_RUN) == 0 ? "" : selection->run;
    int error = *selection->run ? complete(catalog, CATALOG_RUN, run, selection->run) : 0;
    if (error == 0 && *selection->group)
        error = complete(catalog, CATALOG_SIGNATURE, selection->group, selection->group);
    return error;
}

unsigned selection_fields(const struct selection *selection)
{
    return CATALOG_FIELD(SIGNATURE) | (*selection->run ? CATALOG_FIELD(RUN) : 0) |
           (selection->kind ? CATALOG_FIELD(KIND) : 0) |
           (selection->program ? CATALOG_FIELD(PROGRAM) : 0);
}

/* A name such as "a[1]" is also its own pattern. */
static bool fits(const char *pattern, const char *text)
{
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

bool selection_matches(const void *criteria, const struct catalog_entry *entry)
{
    const struct selection *selection = criteria;
    const char *program = entry->fields[CATALOG_PROGRAM];
    return entry->received >= selection->since &&
           (!selection->has_until || entry->received < selection->until) &&
           starts(entry->fields[CATALOG_SIGNATURE], selection->group) &&
           (!*selection->run || is_in_run(entry->fields[CATALOG_RUN], selection->run)) &&
           (!selection->kind || fits(selection->kind, entry->fields[CATALOG_KIND])) &&
           (!selection->program ||
            fits(selection->program,
                 strchr(selection->program, '/') ? program : file_base_name(program)));
}
