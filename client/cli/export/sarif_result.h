/* One bug in SARIF 2.1.0. What is made here is NULL without memory. */
#pragma once

#include "client/cli/export/columns.h"
#include "client/cli/stored/grouping.h"

#define SARIF_ROOT_ID "SRCROOT"

struct sarif {
    const char *root; /* of the sources: absolute, and with no slash at its end */
    bool is_root_absent;
    struct columns columns;
    bool has_left_out; /* something that a result's `leftOut` counts */
    bool failed;
};

/* These take over the value, and note a lack of memory in `failed`. */
void sarif_set(struct sarif *sarif, json_t *object, const char *key, json_t *value);
void sarif_append(struct sarif *sarif, json_t *list, json_t *value);

/* Appends an absolute path with no "." or ".." in it. */
void sarif_add_clean_path(struct buffer *out, const char *path);

json_t *sarif_root_uri(const struct sarif *sarif);

json_t *sarif_rule(const struct group *group);

/* Without its details a result has no stacks and no command, and one test. `report` is the bug's
 * latest, or an empty one. */
json_t *sarif_result(struct sarif *sarif, const struct group *group, const struct report *report,
                     bool with_details);
