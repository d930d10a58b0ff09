/* Reports counted by signature. */
#pragma once

#include "client/cli/stored/name_set.h"
#include "client/cli/stored/sightings.h"
#include "client/cli/stored/view.h"
#include "lib/base/table.h"

/* In a row, a leak's allocations follow this. */
#define GROUP_ALLOCATIONS_KEY "allocations="

enum {
    GROUP_TESTS_MAX = 100,
    GROUP_PROGRAMS_MAX = 10000,
};

/* Bugs are listed in this order. */
enum gravity {
    GRAVITY_CORRUPTION, /* a bad write, a use after free, or a bad free */
    GRAVITY_OTHER,
    GRAVITY_LEAK,
};

struct group {
    const char *signature;
    uint64_t total; /* of all its reports, chosen or not, as are the next two */
    struct sightings releases, hosts;
    /* Of the chosen reports that have not been pruned. */
    uint64_t seen, count /* the stored ones among those */, last_seen;
    struct name_set programs;  /* by base name */
    struct buffer allocations; /* of a leak, as a list of allocations.h */
    /* Of all the chosen reports. */
    uint64_t first_seen;
    struct name_set tests;
    const char *input; /* the smallest, or "" */
    uint64_t input_size;
    const char *input_program; /* which was given that input */
    /* Of the chosen reports that are stored, the one with the smallest input, if any has one. */
    struct {
        uint64_t sequence, input_size;
        char id[REPORT_ID_TEXT_SIZE]; /* set by grouping_read */
    } smallest_stored;
    /* Set by bugs_examine. The two texts stay NULL if the location is the latest report's top. */
    enum gravity gravity;
    const char *function, *position;
    /* The latest report, with a stored one before any other, and then a chosen one. */
    struct catalog_entry latest;
    struct buffer latest_fields;
    int latest_rank;
    struct name_set merged; /* the signatures that it stands for, after grouping_merge_by_frame */
};

/* All zero is an empty one. */
struct grouping {
    struct group **groups; /* those that were seen */
    size_t count;
    uint64_t report_count;
    struct table by_signature; /* all */
    struct arena arena;
};

#define AUTO_GROUPING __attribute__((cleanup(grouping_deinit)))

void grouping_deinit(struct grouping *grouping);

/* Counts a whole entry as seen, whatever has become of its report. */
void grouping_add(struct grouping *grouping, const struct catalog_entry *entry);

/* Adds the entry's allocations to a group, which may belong to another grouping. */
void grouping_note_allocations(struct grouping *grouping, struct group *group,
                               const struct catalog_entry *entry);

/* Sorts the groups by gravity, and then the largest first. Returns 0, or a logged -ENOMEM if a
 * report was left out. */
int grouping_finish(struct grouping *grouping);

/* Fills an empty grouping with all of the view's reports, with the selected ones as the chosen, and
 * finishes. A bug that has no stored report left counts as not seen. Logs its errors. */
int grouping_read(struct grouping *grouping, struct view *view);

/* Makes one group of all that have the same top function in the same file, and finishes again. */
int grouping_merge_by_frame(struct grouping *grouping);

/* The group with this signature, which is made if there is none. NULL without memory. */
struct group *grouping_get(struct grouping *grouping, const char *signature);

/* The group with this signature if it was seen, or else NULL. */
struct group *grouping_find_seen(const struct grouping *grouping, const char *signature);

/* Puts a group at the end of `groups`. It may belong to another grouping. */
void grouping_list(struct grouping *grouping, struct group *group);

static inline const char *group_field(const struct group *group, enum catalog_field field)
{
    return group->latest_fields.size ? group->latest.fields[field] : "";
}

/* The bug's location: see checkout_locate. */
static inline const char *group_function(const struct group *group)
{
    return group->function ? group->function : group_field(group, CATALOG_FUNCTION);
}

static inline const char *group_position(const struct group *group)
{
    return group->position ? group->position : group_field(group, CATALOG_POSITION);
}

/* NULL unless it is a leak that has some. */
static inline const char *group_allocations(const struct group *group)
{
    return group->allocations.size && !group->allocations.failed ? group->allocations.data : NULL;
}

/* Appends "heap-use-after-free in parse (lexer.c:12)", escaped as one line. */
void group_add_headline(struct buffer *out, const struct group *group);

/* Appends the smallest input and the first few tests, if there are any, to such a line. */
void group_add_causes(struct buffer *out, const struct group *group);

/* Appends "  since 1.3  at web1, web2" to such a line, if it has a release or several hosts. */
void group_add_spread(struct buffer *out, const struct group *group);

/* Appends a leak's allocations to such a line, as a baseline reads them. */
void group_add_allocations(struct buffer *out, const struct group *group);

/* The object of `groups --format json`, or NULL without memory. */
json_t *group_json(const struct group *group);
