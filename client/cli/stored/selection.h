/* The options by which commands choose among the stored reports. */
#pragma once

#include "lib/base/command_line.h"
#include "lib/store/catalog.h"
#include "lib/store/run_files.h"

enum {
    SELECTION_KEY_SIZE = 128
};

/* All zero selects every report. */
struct selection {
    uint64_t since, until;
    bool has_since, has_until;
    const char *program, *kind, *release, *host; /* patterns */
    /* The start of each, until selection_complete has made it whole. */
    char group[SELECTION_KEY_SIZE], run[SELECTION_KEY_SIZE];
    bool lacks_version; /* the group was given as digits alone */
    /* The ids that `last` stands for, if it does for recorded runs. They are in their list. */
    const char **last_runs;
    size_t last_count;
};

/* Reads a command line that has the command's own `options`, and those that choose reports. */
void selection_parse(struct selection *selection, const char *help,
                     const struct option_row *options, int argc, char **argv);

/* Reads such a line with only the options that choose runs. */
void selection_parse_runs(struct selection *selection, struct command_line line, int argc,
                          char **argv);

#define SELECTION_TIME_HELP                                                                        \
    "TIME is a duration before now (90s, 15m, 2h, 30d, 1w), a local date (2026-01-31, "            \
    "'2026-01-31 14:30'), one with a zone as `list` prints it, or @SECONDS."
#define SELECTION_HELP SELECTION_TIME_HELP " A PATTERN can have *, ? and [...].\n\n"

bool selection_is_all(const struct selection *selection);

/* Whether it asks for something that only a report has, and not a run. */
bool selection_is_of_reports(const struct selection *selection);

/* Whether the text fits a PATTERN of the options. */
bool selection_fits(const char *pattern, const char *text);

/* Takes a signature or its start, with or without the version. False if it is neither. */
bool selection_set_group(struct selection *selection, const char *text);

/* Finds the group and the run that shortened ones stand for. One that is not known stays as it is.
 * Logs the error if one stands for several. */
int selection_complete(struct selection *selection, struct catalog *catalog, struct run_list *runs);

/* The fields of an entry that selection_matches looks at. */
unsigned selection_fields(const struct selection *selection);

/* `criteria` is a struct selection. */
bool selection_matches(const void *criteria, const struct catalog_entry *entry);

/* Whether the run is the chosen one or inside it, and went on at some chosen time. */
bool selection_matches_run(const struct selection *selection, const struct run_record *record);
