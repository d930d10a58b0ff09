/* One bug in SARIF 2.1.0. What is made here is NULL without memory. */
#pragma once

#include "client/cli/export/export.h"
#include "lib/input/source_files.h"

#define SARIF_ROOT_ID "SRCROOT"

struct sarif {
    const struct export_job *job;
    const char *root; /* the base of the URIs: absolute, and with no slash at its end */
    struct source_files sources;
    bool has_left_out; /* something that a result's `leftOut` counts */
    bool failed;
};

/* These take over the value, and note a lack of memory in `failed`. */
void sarif_set(struct sarif *sarif, json_t *object, const char *key, json_t *value);
void sarif_append(struct sarif *sarif, json_t *list, json_t *value);

/* A message object that a viewer shows as this very text. */
json_t *sarif_message(const char *text);

json_t *sarif_root_uri(const struct sarif *sarif);

json_t *sarif_rule(const struct group *group);

/* Without its details a result has no stacks and no command, and one test. `report` is the bug's
 * latest, or an empty one. */
json_t *sarif_result(struct sarif *sarif, const struct group *group, const struct report *report,
                     bool with_details);
