#include "lib/store/retention.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"
#include "lib/store/pin.h"
#include "lib/store/survey.h"

enum {
    /* Choosing costs a pass over the catalog, so this many go before a pruning gives way. */
    REMOVALS_PER_STEP = 1024,
    FORGOTTEN_PER_STEP = 4096,
};

struct candidate {
    uint64_t group, received, bytes, sequence;
    size_t rank; /* how many newer reports its bug has */
    bool spared, expired;
};

struct plan {
    const struct retention *limits;
    const struct retention_scope *scope;
    const _Atomic bool *is_wanted; /* NULL if it must not stop short */
    uint64_t now;
    struct arena arena;
    struct candidate *candidates;
    size_t count;
    uint64_t kept_count, kept_bytes; /* within the scope */
    struct retention_removed chosen;
};

#define ORDER_BY(a, b)                                                                             \
    do {                                                                                           \
        if ((a) != (b))                                                                            \
            return (a) < (b) ? -1 : 1;                                                             \
    } while (0)

static int by_sequence(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    ORDER_BY(a->sequence, b->sequence);
    return 0;
}

static int by_group_newest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    ORDER_BY(a->spared, b->spared);
    ORDER_BY(a->group, b->group);
    ORDER_BY(b->received, a->received);
    return by_sequence(b, a);
}

static int by_turn_to_go(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    ORDER_BY(a->spared, b->spared);
    ORDER_BY(b->expired, a->expired);
    ORDER_BY(b->rank, a->rank);
    ORDER_BY(a->received, b->received);
    return by_sequence(a, b);
}

static void sort(struct plan *plan, int (*compare)(const void *, const void *))
{
    if (plan->count)
        qsort(plan->candidates, plan->count, sizeof *plan->candidates, compare);
}

static int gather(void *context, const struct catalog_entry *entry)
{
    struct plan *plan = context;
    const struct retention_scope *scope = plan->scope;
    struct candidate *candidate =
        arena_append(&plan->arena, &plan->candidates, &plan->count, sizeof *candidate);
    if (!candidate)
        return -ENOMEM;
    const char *signature = entry->fields[CATALOG_SIGNATURE];
    *candidate = (struct candidate){
        .group = hash_bytes(signature, strlen(signature)),
        .received = entry->received,
        .bytes = entry->bytes,
        .sequence = entry->sequence,
        .spared = scope->covers && !scope->covers(scope->context, entry),
        .expired = entry->received <= plan->now &&
                   (plan->now - entry->received) / MICROSECONDS_PER_SECOND >= plan->limits->seconds,
    };
    if (!candidate->spared) {
        plan->kept_count++;
        plan->kept_bytes += entry->bytes;
    }
    return 0;
}

static bool exceeds(const struct plan *plan, const struct retention *limits)
{
    return plan->kept_count > limits->count || plan->kept_bytes > limits->bytes;
}

/* Puts the chosen ones first. It aims for `goal`, but takes a bug's last report only if those alone
 * are over the limits. */
static void choose(struct plan *plan, const struct retention *goal)
{
    const struct retention *limits = plan->limits;
    sort(plan, by_group_newest_first);
    for (size_t i = 1; i < plan->count; i++)
        if (plan->candidates[i].group == plan->candidates[i - 1].group)
            plan->candidates[i].rank = plan->candidates[i - 1].rank + 1;
    sort(plan, by_turn_to_go);
    bool taking_last_reports = false;
    for (size_t i = 0; i < plan->count && !plan->candidates[i].spared; i++) {
        struct candidate *candidate = &plan->candidates[i];
        if (!candidate->expired) {
            taking_last_reports |= candidate->rank == 0 && exceeds(plan, limits);
            if (!exceeds(plan, goal) || (candidate->rank == 0 && !taking_last_reports))
                break;
        }
        plan->kept_count--;
        plan->kept_bytes -= candidate->bytes;
        plan->chosen.count++;
        plan->chosen.bytes += candidate->bytes;
    }
}

static bool is_over(const struct store *store, const struct retention *limits)
{
    return store->catalog.totals.count > limits->count ||
           store->catalog.totals.bytes > limits->bytes;
}

static int carry_out(const struct plan *plan, struct store *store,
                     struct retention_removed *removed)
{
    AUTO_BUFFER struct buffer fields = {0};
    for (size_t i = 0; i < plan->chosen.count; i++) {
        if (i >= REMOVALS_PER_STEP && plan->is_wanted && *plan->is_wanted &&
            !plan->candidates[i].expired && !is_over(store, plan->limits))
            break;
        struct catalog_entry entry;
        int found = catalog_get(&store->catalog, plan->candidates[i].sequence, &entry, &fields);
        if (found < 0)
            return found;
        if (found && store_remove(store, &entry)) {
            removed->count++;
            removed->bytes += entry.bytes;
        }
    }
    return 0;
}

static int prune_towards(struct store *store, struct plan plan, const struct retention *goal,
                         struct retention_removed *removed)
{
    struct catalog_query stored = {.range = CATALOG_NEWEST_FIRST,
                                   .fields = CATALOG_FIELD(SIGNATURE) | CATALOG_FIELD(RUN) |
                                             CATALOG_FIELD(KIND) | CATALOG_FIELD(PROGRAM) |
                                             CATALOG_FIELD(STARTED_AS) | CATALOG_FIELD(RELEASE) |
                                             CATALOG_FIELD(HOST)};
    plan.now = clock_real();
    int error = catalog_scan(&store->catalog, &stored, gather, &plan);
    if (error == 0)
        choose(&plan, goal);
    if (plan.scope->dry_run) {
        removed->count += plan.chosen.count;
        removed->bytes += plan.chosen.bytes;
    } else if (error == 0) {
        error = carry_out(&plan, store, removed);
    }
    arena_deinit(&plan.arena);
    return error;
}

int retention_prune(struct store *store, const struct retention *limits,
                    const struct retention_scope *scope, struct retention_removed *removed)
{
    int error = scope->dry_run ? 0 : survey_check_reports(store, false);
    if (error < 0)
        return error;
    return prune_towards(store, (struct plan){.limits = limits, .scope = scope}, limits, removed);
}

static bool is_unpinned(const void *store, const struct catalog_entry *entry)
{
    return !pin_holds(store, entry);
}

struct oldest {
    struct arena arena;
    uint64_t *sequences;
    size_t count;
    uint64_t wanted;
};

static int note_oldest(void *context, const struct catalog_entry *entry)
{
    struct oldest *oldest = context;
    uint64_t *sequence =
        arena_append(&oldest->arena, &oldest->sequences, &oldest->count, sizeof *sequence);
    if (sequence)
        *sequence = entry->sequence;
    return sequence ? oldest->count == oldest->wanted : -ENOMEM;
}

static int forget_oldest(struct store *store, uint64_t limit)
{
    struct catalog *catalog = &store->catalog;
    if (catalog->totals.unstored <= limit)
        return 0;
    struct oldest oldest = {
        .wanted = catalog->totals.unstored - limit +
                  (limit / 10 < FORGOTTEN_PER_STEP ? limit / 10 : FORGOTTEN_PER_STEP)};
    struct catalog_query query = {.range = CATALOG_UNSTORED,
                                  .fields = CATALOG_FIELD(RUN),
                                  .wanted = pin_exists(store) ? is_unpinned : NULL,
                                  .criteria = store};
    int result = catalog_scan(catalog, &query, note_oldest, &oldest);
    for (size_t i = 0; i < oldest.count; i++)
        catalog_forget(catalog, oldest.sequences[i]);
    arena_deinit(&oldest.arena);
    return result < 0 ? result : 0;
}

int retention_enforce(struct store *store, const struct retention *limits, bool check_age,
                      const _Atomic bool *is_wanted, struct retention_removed *removed)
{
    int error = 0;
    if (is_over(store, limits) && !store->has_checked &&
        (error = survey_check_reports(store, false)) < 0)
        return error;
    struct retention goal = *limits;
    if (store->catalog.totals.count > limits->count)
        goal.count -= goal.count / 10;
    else if (store->catalog.totals.bytes > limits->bytes)
        goal.bytes -= goal.bytes / 10;
    if (is_over(store, limits) || (check_age && limits->seconds != STORE_UNLIMITED)) {
        struct retention_scope scope = {.covers = pin_exists(store) ? is_unpinned : NULL,
                                        .context = store};
        struct plan plan = {.limits = limits, .scope = &scope, .is_wanted = is_wanted};
        error = prune_towards(store, plan, &goal, removed);
    }
    return error ?: forget_oldest(store, limits->unstored);
}
