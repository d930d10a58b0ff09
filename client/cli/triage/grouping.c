#include "client/cli/triage/grouping.h"

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/report/plain_name.h"

void grouping_deinit(struct grouping *grouping)
{
    for (size_t i = 0; i < grouping->count; i++)
        buffer_deinit(&grouping->groups[i]->latest);
    table_deinit(&grouping->by_signature);
    table_deinit(&grouping->programs);
    arena_deinit(&grouping->arena);
}

static const char *remember(struct grouping *grouping, struct table *table, const char *key,
                            size_t size, struct group *group)
{
    const char *copy = arena_copy_text(&grouping->arena, key, size);
    if (!grouping->arena.failed && table_put(table, copy, size, group) < 0)
        grouping->arena.failed = true;
    return copy;
}

static struct group *find_group(struct grouping *grouping, const char *signature)
{
    struct group *group = table_get(&grouping->by_signature, signature, strlen(signature));
    if (group)
        return group;
    group = arena_allocate(&grouping->arena, 1, sizeof *group);
    struct group **slot = group ? arena_append(&grouping->arena, &grouping->groups,
                                               &grouping->count, sizeof(struct group *))
                                : NULL;
    if (!slot)
        return NULL;
    *slot = group;
    group->first_seen = UINT64_MAX;
    group->signature =
        remember(grouping, &grouping->by_signature, signature, strlen(signature), group);
    return group;
}

static void count_program(struct grouping *grouping, struct group *group, const char *program)
{
    char key[2 * CATALOG_FIELD_MAX];
    size_t size = (size_t)(stpcpy(stpcpy(key, group->signature), file_base_name(program)) - key);
    if (!table_get(&grouping->programs, key, size)) {
        remember(grouping, &grouping->programs, key, size, group);
        group->program_count++;
    }
}

void grouping_add(struct grouping *grouping, const struct catalog_entry *entry)
{
    grouping->report_count++;
    struct group *group = find_group(grouping, entry->fields[CATALOG_SIGNATURE]);
    if (!group)
        return;
    group->count++;
    count_program(grouping, group, entry->fields[CATALOG_PROGRAM]);
    if (entry->received < group->first_seen)
        group->first_seen = entry->received;
    if (entry->received < group->last_seen)
        return;
    group->last_seen = entry->received;
    buffer_clear(&group->latest);
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++) {
        group->offsets[i] = group->latest.size;
        buffer_add(&group->latest, entry->fields[i], strlen(entry->fields[i]) + 1);
    }
    grouping->arena.failed |= group->latest.failed;
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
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

int grouping_read(struct grouping *grouping, const struct view *view)
{
    struct catalog_entry entry;
    for (size_t position = view->catalog.start; catalog_next(&view->catalog, &position, &entry);)
        if (selection_matches(&view->selection, &entry))
            grouping_add(grouping, &entry);
    return grouping_finish(grouping);
}

void group_add_headline(struct buffer *out, const struct group *group)
{
    const char *function = group_field(group, CATALOG_FUNCTION),
               *position = group_field(group, CATALOG_POSITION);
    char name[PLAIN_NAME_SIZE];
    escape_text(out, ESCAPE_LINE, group_field(group, CATALOG_KIND));
    if (*function) {
        buffer_add_text(out, " in ");
        escape_text(out, ESCAPE_LINE, short_name(function, name));
    }
    if (*position) {
        buffer_add_text(out, " (");
        escape_text(out, ESCAPE_LINE, file_base_name(position));
        buffer_add_char(out, ')');
    }
}
