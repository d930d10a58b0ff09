#include "client/cli/stored/grouping.h"

#include "client/cli/stored/successors.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/secrets.h"
#include "lib/report/allocations.h"
#include "lib/report/plain_name.h"

enum {
    /* A row names further tests until it has this many bytes of them. */
    ROW_TESTS_SIZE = 200,
    ROW_HOSTS_MAX = 3,
};

void grouping_deinit(struct grouping *grouping)
{
    size_t position = 0;
    for (struct group *group; (group = table_next(&grouping->by_signature, &position));) {
        buffer_deinit(&group->latest_fields);
        buffer_deinit(&group->allocations);
    }
    table_deinit(&grouping->by_signature);
    arena_deinit(&grouping->arena);
}

struct group *grouping_get(struct grouping *grouping, const char *signature)
{
    const char *added = NULL;
    struct group *group = table_ensure(&grouping->by_signature, &grouping->arena,
                                       span_of(signature), sizeof *group, &added);
    if (added)
        *group = (struct group){.signature = added,
                                .first_seen = UINT64_MAX,
                                .input = "",
                                .input_program = "",
                                .latest_rank = -1};
    return group;
}

struct group *grouping_find_seen(const struct grouping *grouping, const char *signature)
{
    struct group *group = table_get_text(&grouping->by_signature, signature);
    return group && group->seen ? group : NULL;
}

void grouping_list(struct grouping *grouping, struct group *group)
{
    arena_append_copy(&grouping->arena, &grouping->groups, &grouping->count, &group,
                      sizeof(struct group *));
}

static void note_input(struct grouping *grouping, struct group *group, const char *input,
                       uint64_t size, const char *program)
{
    if (*input && (!*group->input || size < group->input_size ||
                   (size == group->input_size && strcmp(input, group->input) < 0))) {
        group->input = arena_copy_string(&grouping->arena, input);
        group->input_size = size;
        group->input_program = arena_copy_string(&grouping->arena, program);
    }
}

/* Of inputs of one size, the one that the group names is taken. */
static void note_stored_input(struct group *group, const struct catalog_entry *entry)
{
    const char *input = entry->fields[CATALOG_INPUT];
    if (!*input || entry->state != CATALOG_STORED)
        return;
    if (!group->smallest_stored.sequence || entry->input_size < group->smallest_stored.input_size ||
        strcmp(input, group->input) == 0) {
        group->smallest_stored.sequence = entry->sequence;
        group->smallest_stored.input_size = entry->input_size;
    }
}

/* A catalog of an earlier release has secrets. A name that the group has is known to have none. */
static void note_test(struct grouping *grouping, struct group *group, const char *test)
{
    if (!*test || name_set_has(&group->tests, test))
        return;
    AUTO_BUFFER struct buffer masked = {0};
    if (secrets_mask(&masked, span_of(test), SECRETS_IN_COMMAND))
        test = buffer_text(&masked);
    name_set_add(&group->tests, test, GROUP_TESTS_MAX, &grouping->arena);
    grouping->arena.failed |= masked.failed;
}

void grouping_note_allocations(struct grouping *grouping, struct group *group,
                               const struct catalog_entry *entry)
{
    allocations_merge(&group->allocations, span_of(entry->fields[CATALOG_ALLOCATIONS]));
    grouping->arena.failed |= group->allocations.failed;
}

static void note_first(struct group *group, uint64_t received)
{
    group->first_seen = received < group->first_seen ? received : group->first_seen;
}

/* Returns whether the entry is now the group's latest. Its fields are not copied. */
static bool note(struct grouping *grouping, struct group *group, const struct catalog_entry *entry,
                 bool is_chosen, bool is_seen)
{
    group->total++;
    sightings_add(&group->releases, entry->fields[CATALOG_RELEASE], entry->received,
                  &grouping->arena);
    sightings_add(&group->hosts, entry->fields[CATALOG_HOST], entry->received, &grouping->arena);
    if (is_chosen) {
        note_first(group, entry->received);
        note_input(grouping, group, entry->fields[CATALOG_INPUT], entry->input_size,
                   entry->fields[CATALOG_PROGRAM]);
        note_stored_input(group, entry);
        note_test(grouping, group, entry->fields[CATALOG_TEST]);
    }
    if (is_seen) {
        if (!group->seen++)
            grouping_list(grouping, group);
        grouping->report_count++;
        group->count += entry->state == CATALOG_STORED;
        group->last_seen = entry->received > group->last_seen ? entry->received : group->last_seen;
        name_set_add(&group->programs, file_base_name(entry->fields[CATALOG_PROGRAM]),
                     GROUP_PROGRAMS_MAX, &grouping->arena);
        grouping_note_allocations(grouping, group, entry);
    }
    int rank = 2 * (entry->state == CATALOG_STORED) + is_chosen;
    if (rank == group->latest_rank ? entry->received < group->latest.received
                                   : rank < group->latest_rank)
        return false;
    group->latest_rank = rank;
    group->latest = *entry;
    return true;
}

void grouping_add(struct grouping *grouping, const struct catalog_entry *entry)
{
    struct group *group = grouping_get(grouping, entry->fields[CATALOG_SIGNATURE]);
    if (group && note(grouping, group, entry, true, true))
        grouping->arena.failed |= catalog_entry_keep(&group->latest, &group->latest_fields) < 0;
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    if (a->gravity != b->gravity)
        return a->gravity < b->gravity ? -1 : 1;
    if (a->seen != b->seen)
        return a->seen > b->seen ? -1 : 1;
    return strcmp(a->signature, b->signature);
}

int grouping_finish(struct grouping *grouping)
{
    if (grouping->arena.failed)
        return log_error(-ENOMEM, "cannot group the reports");
    if (grouping->count)
        qsort(grouping->groups, grouping->count, sizeof(struct group *), compare_groups);
    return 0;
}

struct reading {
    struct grouping *grouping;
    const struct selection *selection;
    const struct successors *successors;
};

static int read_entry(void *context, const struct catalog_entry *found)
{
    const struct reading *reading = context;
    struct catalog_entry entry = successors_apply(reading->successors, found);
    struct group *group = grouping_get(reading->grouping, entry.fields[CATALOG_SIGNATURE]);
    bool is_chosen = selection_matches(reading->selection, &entry);
    if (group)
        note(reading->grouping, group, &entry, is_chosen,
             is_chosen && entry.state != CATALOG_PRUNED);
    return 0;
}

/* Nothing is known any more of the runs, the programs and the hosts of these. */
static void read_history(void *context, const struct catalog_history *history)
{
    const struct reading *reading = context;
    const struct selection *selection = reading->selection;
    struct group *group =
        grouping_get(reading->grouping, successors_follow(reading->successors, history->signature));
    if (!group)
        return;
    group->total += history->count;
    sightings_add(&group->releases, history->release, history->first_seen,
                  &reading->grouping->arena);
    if (history->first_seen >= selection->since && !*selection->run && !selection->program &&
        !selection->host &&
        (!selection->release || selection_fits(selection->release, history->release)))
        note_first(group, history->first_seen);
}

/* The scan has read only some fields of each entry. */
static int complete(struct catalog *catalog, struct group *group)
{
    AUTO_BUFFER struct buffer fields = {0};
    struct catalog_entry entry;
    uint64_t smallest = group->smallest_stored.sequence;
    if (smallest && catalog_get(catalog, smallest, &entry, &fields) > 0)
        snprintf(group->smallest_stored.id, REPORT_ID_TEXT_SIZE, "%s", entry.fields[CATALOG_ID]);
    return catalog_get(catalog, group->latest.sequence, &group->latest, &group->latest_fields);
}

static int read_catalog(struct grouping *grouping, struct view *view)
{
    struct catalog *catalog = &view->store.catalog;
    AUTO_SUCCESSORS struct successors successors = {0};
    int result = successors_read(&successors, catalog);
    if (result < 0)
        return result;
    struct reading reading = {grouping, &view->selection, &successors};
    struct catalog_query all = {.range = CATALOG_AFTER,
                                .fields = selection_fields(&view->selection) |
                                          CATALOG_FIELD(PROGRAM) | CATALOG_FIELD(TEST) |
                                          CATALOG_FIELD(INPUT) | CATALOG_FIELD(RELEASE) |
                                          CATALOG_FIELD(HOST) | CATALOG_FIELD(ALLOCATIONS)};
    result = catalog_scan(catalog, &all, read_entry, &reading)
                 ?: catalog_scan_history(catalog, read_history, &reading);
    size_t position = 0;
    for (struct group *group;
         result >= 0 && (group = table_next(&grouping->by_signature, &position));)
        result = complete(catalog, group);
    return result;
}

/* A bug is shown by its latest report, so a damaged one must give way to the one before. Returns
 * whether any has been set aside. */
static bool set_aside_damaged(const struct grouping *grouping, struct view *view)
{
    bool has_moved = false;
    for (size_t i = 0; i < grouping->count; i++) {
        const struct group *group = grouping->groups[i];
        const char *id = group_field(group, CATALOG_ID);
        if (*id && group->latest.state == CATALOG_STORED &&
            store_measure(&view->store, id) != group->latest.bytes)
            has_moved |= store_set_aside(&view->store, id) > 0;
    }
    view->met_damage |= has_moved;
    return has_moved;
}

static int read_again(struct grouping *grouping, struct view *view)
{
    grouping_deinit(grouping);
    *grouping = (struct grouping){0};
    return read_catalog(grouping, view);
}

int grouping_read(struct grouping *grouping, struct view *view)
{
    int result = read_catalog(grouping, view);
    if (store_heal(&view->store))
        result = read_again(grouping, view);
    while (result >= 0 && set_aside_damaged(grouping, view) &&
           (result = store_refresh(&view->store)) == 0)
        result = read_again(grouping, view);
    if (result < 0)
        return view_check(view, result);
    size_t kept = 0;
    for (size_t i = 0; i < grouping->count; i++) {
        struct group *group = grouping->groups[i];
        if (group->latest_fields.size && group->latest_rank >= 2)
            grouping->groups[kept++] = group;
        else
            group->seen = group->count = 0;
    }
    grouping->count = kept;
    return grouping_finish(grouping);
}

static void merge_names(struct grouping *grouping, struct name_set *into,
                        const struct name_set *set, size_t limit)
{
    into->has_more |= set->has_more;
    for (size_t i = 0; i < set->count; i++)
        name_set_add(into, set->names[i], limit, &grouping->arena);
}

static void merge(struct grouping *grouping, struct group *into, const struct group *group)
{
    into->total += group->total;
    into->seen += group->seen;
    into->count += group->count;
    into->last_seen = group->last_seen > into->last_seen ? group->last_seen : into->last_seen;
    note_first(into, group->first_seen);
    note_input(grouping, into, group->input, group->input_size, group->input_program);
    sightings_merge(&into->releases, &group->releases, &grouping->arena);
    sightings_merge(&into->hosts, &group->hosts, &grouping->arena);
    merge_names(grouping, &into->programs, &group->programs, GROUP_PROGRAMS_MAX);
    merge_names(grouping, &into->tests, &group->tests, GROUP_TESTS_MAX);
}

/* A frame with no name has only its position, and a bug with no frame stays alone. */
static const char *frame_key(struct grouping *grouping, const struct group *group)
{
    const char *function = group_field(group, CATALOG_FUNCTION);
    const char *file = file_base_name(group_field(group, CATALOG_POSITION));
    char name[PLAIN_NAME_SIZE];
    if (!*function)
        return *file ? file : group->signature;
    return arena_printf(&grouping->arena, "%s\n%.*s", plain_name(function, name),
                        (int)strcspn(file, ":+"), file);
}

int grouping_merge_by_frame(struct grouping *grouping)
{
    AUTO_TABLE struct table by_frame = {0};
    size_t kept = 0;
    for (size_t i = 0; i < grouping->count; i++) {
        struct group *group = grouping->groups[i];
        const char *key = frame_key(grouping, group);
        struct group *into = table_get_text(&by_frame, key);
        if (into) {
            merge(grouping, into, group);
        } else {
            grouping->groups[kept++] = into = group;
            grouping->arena.failed |= table_put(&by_frame, key, strlen(key), group) < 0;
        }
        name_set_add(&into->merged, group->signature, SIZE_MAX, &grouping->arena);
    }
    grouping->count = kept;
    return grouping_finish(grouping);
}

void group_add_headline(struct buffer *out, const struct group *group)
{
    const char *function = group_function(group), *position = group_position(group);
    char name[PLAIN_NAME_SIZE];
    escape_text(out, ESCAPE_LINE, group_field(group, CATALOG_KIND));
    if (*function)
        escape_format(out, " in %s", short_name(function, name));
    if (*position)
        escape_format(out, " (%s)", file_base_name(position));
}

void group_add_causes(struct buffer *out, const struct group *group)
{
    size_t named = 0;
    for (size_t start = out->size; named < group->tests.count && out->size - start < ROW_TESTS_SIZE;
         named++)
        escape_format(out, named ? ", %s" : "  from %s", group->tests.names[named]);
    if (named < group->tests.count)
        buffer_printf(out, " and %s%zu more", group->tests.has_more ? "over " : "",
                      group->tests.count - named);
    if (*group->input)
        escape_format(out, "  on %s", group->input);
}

void group_add_spread(struct buffer *out, const struct group *group)
{
    const struct sightings *hosts = &group->hosts;
    if (group->releases.count)
        escape_format(out, "  since %s", sightings_first_release(&group->releases));
    else if (hosts->count < 2)
        return;
    for (size_t i = 0; i < hosts->count && i < ROW_HOSTS_MAX; i++)
        escape_format(out, i ? ", %s" : "  at %s", hosts->items[i].name);
    if (hosts->count > ROW_HOSTS_MAX)
        buffer_printf(out, " and %s%zu more", hosts->has_more ? "over " : "",
                      hosts->count - ROW_HOSTS_MAX);
}

void group_add_allocations(struct buffer *out, const struct group *group)
{
    if (group_allocations(group))
        buffer_printf(out, "  " GROUP_ALLOCATIONS_KEY "%s", group_allocations(group));
}

json_t *group_json(const struct group *group)
{
    /* clang-format off */
    return json_pack("{so sI sI so so so sI so so so so so ss so so so so ss*}",
        "signature", json_text(group->signature),
        "count", (json_int_t)group->count,
        "total", (json_int_t)group->total,
        "first_seen", json_time_or_null(group->first_seen == UINT64_MAX ? 0 : group->first_seen),
        "last_seen", json_time_or_null(group->last_seen),
        "program", json_text(group_field(group, CATALOG_PROGRAM)),
        "program_count", (json_int_t)group->programs.count,
        "kind", json_text(group_field(group, CATALOG_KIND)),
        "tool", json_text(group_field(group, CATALOG_TOOL)),
        "title", json_text(group_field(group, CATALOG_TITLE)),
        "function", json_text(group_function(group)),
        "position", json_text(group_position(group)),
        "latest", group->latest.state == CATALOG_STORED ? group_field(group, CATALOG_ID) : "",
        "tests", name_set_json(&group->tests),
        "input", json_text(group->input),
        "releases", sightings_json(&group->releases),
        "hosts", sightings_json(&group->hosts),
        "allocations", group_allocations(group));
    /* clang-format on */
}
