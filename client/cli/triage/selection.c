#include "client/cli/triage/selection.h"

#include <fnmatch.h>

#include "client/cli/common/options.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/finish/signature.h"

#define LAST_RUN "last"

enum {
    OPTION_SINCE = 512,
    OPTION_UNTIL,
    OPTION_PROGRAM,
    OPTION_KIND,
    OPTION_GROUP,
    OPTION_RUN,
};

static const struct argp_option option_table[] = {
    {"since", OPTION_SINCE, "TIME", 0, "received at TIME or later", 0},
    {"until", OPTION_UNTIL, "TIME", 0, "received before TIME", 0},
    {"program", OPTION_PROGRAM, "PATTERN", 0, "of a program with this name or path", 0},
    {"kind", OPTION_KIND, "PATTERN", 0, "of this kind, such as heap-use-after-free", 0},
    {"group", OPTION_GROUP, "SIGNATURE", 0, "of this bug; the start of a signature is enough", 0},
    {"run", OPTION_RUN, "ID", 0,
     "of this `symctl run`, or with '" LAST_RUN "' of the last one that had reports", 0},
    {0},
};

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

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct selection *selection = state->input;
    switch (key) {
    case OPTION_SINCE:
        selection->since = option_time(state, "since", argument);
        selection->has_since = true;
        return 0;
    case OPTION_UNTIL:
        selection->until = option_time(state, "until", argument);
        selection->has_until = true;
        return 0;
    case OPTION_PROGRAM:
        selection->program = option_single(state, "program", argument, selection->program);
        return 0;
    case OPTION_KIND:
        selection->kind = option_single(state, "kind", argument, selection->kind);
        return 0;
    case OPTION_GROUP:
        if (!selection_set_group(selection,
                                 option_single(state, "group", argument, *selection->group)))
            argp_error(state, "--group takes a signature as `symctl groups` shows it, not '%s'",
                       argument);
        return 0;
    case OPTION_RUN:
        if (snprintf(selection->run, sizeof selection->run, "%s",
                     option_single(state, "run", argument, *selection->run)) >= SELECTION_KEY_SIZE)
            argp_error(state, "--run takes at most %d characters", SELECTION_KEY_SIZE - 1);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {.options = option_table, .parser = parse_option};

const struct argp_child selection_children[] = {
    {.argp = &parser, .header = "Choosing reports:", .group = 1},
    {0},
};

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

static int complete(const struct catalog *catalog, enum catalog_field field, const char *plural,
                    char key[SELECTION_KEY_SIZE])
{
    char found[SELECTION_KEY_SIZE] = "";
    bool is_ambiguous = false;
    struct catalog_entry entry;
    for (size_t position = catalog->end; catalog_previous(catalog, &position, &entry);) {
        const char *value = entry.fields[field];
        if (!starts(value, key))
            continue;
        if (is_in_run(value, key))
            return 0;
        if (*found)
            is_ambiguous |= !is_in_run(value, found);
        else
            set_key(found, value, strlen(key));
    }
    if (is_ambiguous) {
        log_message("several %s start with %s: give more digits", plural, key);
        return -ENOTUNIQ;
    }
    if (*found)
        memcpy(key, found, sizeof found);
    return 0;
}

static void find_last_run(const struct catalog *catalog, char run[SELECTION_KEY_SIZE])
{
    struct catalog_entry entry;
    for (size_t position = catalog->end; catalog_previous(catalog, &position, &entry);) {
        if (*entry.fields[CATALOG_RUN]) {
            set_key(run, entry.fields[CATALOG_RUN], 0);
            return;
        }
    }
}

int selection_complete(struct selection *selection, const struct catalog *catalog)
{
    int error = 0;
    if (strcmp(selection->run, LAST_RUN) == 0)
        find_last_run(catalog, selection->run);
    else if (*selection->run)
        error = complete(catalog, CATALOG_RUN, "runs", selection->run);
    if (error == 0 && *selection->group)
        error = complete(catalog, CATALOG_SIGNATURE, "signatures", selection->group);
    return error;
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
