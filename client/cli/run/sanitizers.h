/* What `symctl run` does for sanitized programs: its options, their environment, and the way of
 * their reports to the daemon. */
#pragma once

#include <argp.h>

#include "client/cli/daemon_link.h"
#include "client/cli/run/collector.h"

struct sanitizer_options {
    const char *defer; /* NULL leaves the choice to the environment */
    bool keep_libraries;
};

/* A child parser, whose input is a struct sanitizer_options. */
extern const struct argp sanitizer_parser;

struct sanitizers {
    struct collector collector;
    bool is_collecting;
    struct daemon_link *link;
    const char *run; /* NULL while the folders of ended runs are swept */
    size_t submitted;
    struct buffer text; /* that is no report, and waits for its turn */
    size_t reports_before_text;
};

/* Sets this process's environment for the command, and logs its errors. Where no folder can be made
 * for the logs, the hooks ask the daemon for every name, as they do without a run. */
int sanitizers_start(struct sanitizers *sanitizers, const struct sanitizer_options *options,
                     struct daemon_link *link);

/* Submits the reports that are whole by now. Call it every COLLECTOR_INTERVAL_MS. */
void sanitizers_tick(struct sanitizers *sanitizers);

/* Prints what the runtimes wrote beside their reports, as "reported 1 warnings", if the reports
 * before it are among the `seen` ones. The last call passes SIZE_MAX. */
void sanitizers_print_text(struct sanitizers *sanitizers, size_t seen);

/* Whether the report with this id, in hex, is on stderr already: its process could not be captured.
 */
bool sanitizers_was_shown(const char *id);

/* Submits the rest, once the command has ended. */
void sanitizers_finish(struct sanitizers *sanitizers);
