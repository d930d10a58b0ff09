/* Reports counted by signature. */
#pragma once

#include "client/cli/triage/view.h"
#include "lib/base/table.h"

struct group {
    const char *signature;
    uint64_t count, first_seen, last_seen;
    size_t program_count; /* by base name */
    /* The fields of its latest report, one after the other. */
    struct buffer latest;
    size_t offsets[CATALOG_FIELD_COUNT];
};

/* All zero is an empty one. */
struct grouping {
    struct group **groups;
    size_t count;
    uint64_t report_count;
    struct table by_signature, programs;
    struct arena arena;
};

#define AUTO_GROUPING __attribute__((cleanup(grouping_deinit)))

void grouping_deinit(struct grouping *grouping);

void grouping_add(struct grouping *grouping, const struct catalog_entry *entry);

/* Sorts the groups, the largest first. Returns 0, or a logged -ENOMEM if a report was left out. */
int grouping_finish(struct grouping *grouping);

/* Adds the view's selected reports, and finishes. */
int grouping_read(struct grouping *grouping, const struct view *view);

static inline const char *group_field(const struct group *group, enum catalog_field field)
{
    return group->latest.data + group->offsets[field];
}

/* Appends "heap-use-after-free in parse (lexer.c:12)", escaped as one line. */
void group_add_headline(struct buffer *out, const struct group *group);
