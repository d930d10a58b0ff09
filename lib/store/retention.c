#include "lib/store/retention.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/store/pin.h"

struct candidate {
    uint64_t group, received, bytes;
    size_t position;
    size_t rank; /* how many newer reports its bug has */
    bool spared, expired, removed;
};

struct plan {
    struct catalog catalog;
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

static int by_position(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    ORDER_BY(a->position, b->position);
    return 0;
}

static int by_group_newest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    ORDER_BY(a->spared, b->spared);
    ORDER_BY(a->group, b->group);
    ORDER_BY(b->received, a->received);
    return by_position(b, a);
}

static int by_turn_to_go(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    ORDER_BY(a->spared, b->spared);
    ORDER_BY(b->expired, a->expired);
    ORDER_BY(b->rank, a->rank);
    ORDER_BY(a->received, b->received);
    return by_position(a, b);
}

static void sort(struct plan *plan, int (*compare)(const void *, const void *))
{
    if (plan->count)
        qsort(plan->candidates, plan->count, sizeof *plan->candidates, compare);
}

static int gather(struct plan *plan, uint64_t seconds, const struct retention_scope *scope)
{
    uint64_t now = clock_real();
    struct catalog_entry entry;
    size_t position = plan->catalog.start;
    for (size_t start = position; catalog_next(&plan->catalog, &position, &entry);
         start = position) {
        struct candidate *candidate =
            arena_append(&plan->arena, &plan->candidates, &plan->count, sizeof *candidate);
        if (!candidate)
            return -ENOMEM;
        const char *signature = entry.fields[CATALOG_SIGNATURE];
        *candidate = (struct candidate){
            .group = hash_bytes(signature, strlen(signature)),
            .received = entry.received,
            .bytes = entry.bytes,
            .position = start,
            .spared = scope->covers && !scope->covers(scope->context, &entry),
            .expired = entry.received <= now &&
                       (now - entry.received) / MICROSECONDS_PER_SECOND >= seconds,
        };
        if (!candidate->spared) {
            plan->kept_count++;
            plan->kept_bytes += entry.bytes;
        }
    }
    return 0;
}

static bool exceeds(const struct plan *plan, const struct retention *limits)
{
    return plan->kept_count > limits->count || plan->kept_bytes > limits->bytes;
}

/* Aims for `goal`, but takes a bug's last report only if those alone are over `limits`. */
static void choose(struct plan *plan, const struct retention *limits, const struct retention *goal)
{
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
        candidate->removed = true;
        plan->kept_count--;
        plan->kept_bytes -= candidate->bytes;
        plan->chosen.count++;
        plan->chosen.bytes += candidate->bytes;
    }
    sort(plan, by_position);
}

/* The folders go before their lines do: after a crash in between, the same ones are chosen again.
 */
static int carry_out(const struct plan *plan, struct store *store,
                     struct retention_removed *removed)
{
    AUTO_BUFFER struct buffer content = {0};
    catalog_begin(&content, store->totals.sequence);
    struct catalog_totals totals = {0};
    struct catalog_entry entry;
    for (size_t i = 0; i < plan->count; i++) {
        size_t position = plan->candidates[i].position;
        if (!catalog_next(&plan->catalog, &position, &entry))
            return -EBADMSG;
        totals.sequence = entry.totals.sequence;
        const char *id = entry.fields[CATALOG_ID];
        if (plan->candidates[i].removed && file_remove_directory(store->reports, id) == 0) {
            removed->count++;
            removed->bytes += entry.bytes;
        } else if (!plan->candidates[i].removed || store_has(store, id)) {
            catalog_append(&content, entry.line, entry.bytes, &totals);
        }
    }
    return store_replace_catalog(store, &content);
}

static int prune_towards(struct store *store, const struct retention *limits,
                         const struct retention *goal, const struct retention_scope *scope,
                         struct retention_removed *removed)
{
    struct plan plan = {0};
    int error = catalog_open(&plan.catalog, store->directory);
    if (error == 0)
        error = gather(&plan, limits->seconds, scope);
    if (error == 0)
        choose(&plan, limits, goal);
    if (scope->dry_run) {
        removed->count += plan.chosen.count;
        removed->bytes += plan.chosen.bytes;
    } else if (error == 0 && (plan.chosen.count || plan.count != store->totals.count)) {
        error = carry_out(&plan, store, removed);
    }
    catalog_close(&plan.catalog);
    arena_deinit(&plan.arena);
    return error;
}

int retention_prune(struct store *store, const struct retention *limits,
                    const struct retention_scope *scope, struct retention_removed *removed)
{
    return prune_towards(store, limits, limits, scope, removed);
}

static bool is_unpinned(const void *store, const struct catalog_entry *entry)
{
    return !pin_holds(store, entry);
}

int retention_enforce(struct store *store, const struct retention *limits, bool check_age,
                      struct retention_removed *removed)
{
    struct retention goal = *limits;
    if (store->totals.count > limits->count)
        goal.count -= goal.count / 10;
    else if (store->totals.bytes > limits->bytes)
        goal.bytes -= goal.bytes / 10;
    else if (!check_age || limits->seconds == RETENTION_UNLIMITED)
        return 0;
    struct retention_scope scope = {.covers = pin_exists(store) ? is_unpinned : NULL,
                                    .context = store};
    return prune_towards(store, limits, &goal, &scope, removed);
}
