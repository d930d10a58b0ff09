/* One bug as the JSON that page/page.js shows. What is made here is NULL without memory. */
#pragma once

#include <jansson.h>

#include "client/cli/export/loaded_bug.h"
#include "lib/input/source_files.h"

/* What the bugs of one page have in common. Frames and tests recur, so each is written once, in
 * `shared`, and a bug has its position there. */
struct html_bugs {
    const struct export_job *job;
    struct source_files sources;
    json_t *shared, *positions; /* the second by a value's JSON */
    size_t shared_size;
};

void html_bugs_init(struct html_bugs *bugs, const struct export_job *job);
void html_bugs_deinit(struct html_bugs *bugs);

/* What the table has of a bug, and what is searched. */
json_t *html_row(struct html_bugs *bugs, const struct group *group, const struct loaded_bug *bug);

/* The command, the stacks with their source, and if it is asked for the report's text. */
json_t *html_details(struct html_bugs *bugs, const struct group *group,
                     const struct loaded_bug *bug, bool with_text);
