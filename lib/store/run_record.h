/* What is remembered of one `symctl run`, and its form as a line of JSON. docs/formats.md has the
 * keys. */
#pragma once

#include <jansson.h>

#include "lib/base/span.h"
#include "lib/base/table.h"
#include "lib/store/entry.h"

enum {
    RUN_ID_SIZE = 8,
    RUN_DEPTH_MAX = 7,
    RUN_ID_TEXT_SIZE = RUN_DEPTH_MAX * (2 * RUN_ID_SIZE + 1), /* inside another run: OUTER.OWN */
    RUN_UNFINISHED = -1,
    RUN_COMMAND_MAX = 4096, /* bytes; a longer one is cut */
    RUN_REASONS_MAX = 100,  /* further ones are left out */
    RUN_BUGS_MAX = 10000,   /* a run with more counts as blind */
};

struct run_bug {
    struct catalog_entry latest; /* of the run's reports of it */
    uint64_t count;
};

/* Its texts and lists are in an arena of its owner's. Times are in microseconds since the epoch. */
struct run_record {
    const char *id;
    const char *command; /* as a shell would read it, with secrets masked */
    const char *origin;  /* stands for the store in which the run was made */
    uint64_t started;
    uint64_t ended;    /* 0 while it goes on, or if nobody was left to say */
    uint64_t imported; /* 0 in the store of its origin */
    int status;        /* the command's, as a shell gives it, or RUN_UNFINISHED */
    /* These include the runs inside it. */
    uint64_t watched, reports;
    const char **blind; /* the reasons for which it may have missed a finding */
    size_t blind_count;
    struct run_bug *bugs; /* they outlast the reports, which may be pruned */
    size_t bug_count;
};

/* An id becomes a file's name, so one from elsewhere must be nothing but an id. */
bool run_is_id(const char *text);

/* Whether `id` is `run`, or a run inside it. */
bool run_is_within(const char *id, const char *run);

/* Whether a run around `id` is among the keys of the table. */
bool run_is_inside_any(const char *id, const struct table *ids);

/* Whether the run finished, and heard all. */
static inline bool run_record_is_whole(const struct run_record *record)
{
    return record->status != RUN_UNFINISHED && !record->blind_count;
}

/* Adds a copy of a reason, unless the record has it. */
void run_record_add_blind(struct run_record *record, struct arena *arena, const char *reason);

/* NULL without memory. */
json_t *run_record_to_json(const struct run_record *record);

/* Returns 0, -ENOMSG for a line that is something else than a record, -EBADMSG for a damaged one,
 * -EPROTONOSUPPORT for one of a later version, or -ENOMEM. */
int run_record_parse(struct span line, struct arena *arena, struct run_record *record);
