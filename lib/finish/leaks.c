#include "lib/finish/leaks.h"

#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/base/hex.h"
#include "lib/base/table.h"
#include "lib/log/reading.h"
#include "lib/report/message.h"
#include "proto/run.h"

enum {
    /* How far an indirect leak's holder is looked for. Past either, it is a bug of its own. */
    CALLERS_MAX = 64,
    HOLDERS_MAX = 64, /* in one function */
};

/* A stack of the report. Its owner is the outermost site that counts. */
struct leak {
    struct facts facts;
    bool is_direct;
    bool is_text;         /* it is an indirect leak of the characters of strings */
    const char *function; /* its owner's, with the file; "" if it has no owner */
    uint32_t line;
    struct statement statement;
    struct leak *next_holder; /* the next direct leak whose owner is in the same function */
    struct leak *bug;         /* the first leak of the same bug */
    /* Of its bug, and set in that first leak. */
    size_t number;
    bool has_more_than_text;
};

struct sorting {
    const struct report *report;
    struct leak *leaks;
    struct table by_facts, holders, cycles;
    struct arena arena;
};

static bool is_indirect(const struct report_stack *stack)
{
    return strstr(stack->title, "Indirect leak of ");
}

bool leaks_are_indirect(const struct report *report)
{
    return report_is_of_leaks(report) && is_indirect(report->stacks);
}

static bool allocates_text(const struct report *report, const struct report_stack *stack)
{
    return site_is_reached_through(report, stack, "::basic_string::") ||
           site_is_reached_through(report, stack, "strdup") ||
           site_is_reached_through(report, stack, "strndup");
}

static const char *function_of(struct sorting *sorting, const struct site *site)
{
    return arena_printf(&sorting->arena, "%s\n%s", site->position.file, site->walk.name);
}

/* The first leak that was given with this key, which must last. */
static struct leak *first_with(struct sorting *sorting, struct table *table, const char *key,
                               struct leak *leak)
{
    struct leak *first = table_get(table, key, strlen(key));
    if (!first)
        sorting->arena.failed |= table_put(table, key, strlen(key), leak) < 0;
    return first ? first : leak;
}

static struct leak *first_alike(struct sorting *sorting, struct leak *leak)
{
    const char *key = arena_printf(&sorting->arena, "%s%s", buffer_text(&leak->facts.stem),
                                   buffer_text(&leak->facts.names));
    return first_with(sorting, &sorting->by_facts, key, leak);
}

static void read_leak(struct sorting *sorting, const struct report_stack *stack, struct leak *leak)
{
    struct site owner;
    site_add_stack(sorting->report, stack, SITE_LEAK, &leak->facts, &owner);
    leak->is_direct = !is_indirect(stack);
    leak->is_text = !leak->is_direct && allocates_text(sorting->report, stack);
    leak->function = owner.position.line ? function_of(sorting, &owner) : "";
    leak->line = owner.position.line;
    leak->statement = owner.statement;
    if (!leak->is_direct)
        return;
    leak->bug = first_alike(sorting, leak);
    if (leak->bug != leak || !*leak->function)
        return;
    struct leak *first = first_with(sorting, &sorting->holders, leak->function, leak);
    if (first != leak) {
        leak->next_holder = first->next_holder;
        first->next_holder = leak;
    }
}

/* `site` is in the function of the holder's owner. */
static bool is_held_by(const struct site *site, const struct leak *holder)
{
    if (site->source != SOURCE_FOUND)
        return site->position.line == holder->line;
    /* That statement has put its block into an object of the caller's, as later ones will. */
    if (holder->statement.names_parameter && !holder->statement.is_assignment &&
        !holder->statement.is_return)
        return true;
    return (site->statement.text == holder->statement.text &&
            site->statement.rank == holder->statement.rank) ||
           statement_names(&site->statement, holder->statement.variable);
}

/* LeakSanitizer does not say what points to an indirect leak. It is taken to be a direct one if
 * both were allocated under one statement, or if it was under a statement that names the direct
 * one's variable. */
static struct leak *find_holder(struct sorting *sorting, const struct report_stack *stack)
{
    struct site site;
    bool has_site = sorting->holders.count && site_find_top(sorting->report, stack, &site);
    for (size_t depth = 0; has_site && depth < CALLERS_MAX; depth++) {
        const char *function = function_of(sorting, &site);
        struct leak *holder = table_get(&sorting->holders, function, strlen(function));
        for (size_t i = 0; holder && i < HOLDERS_MAX; i++, holder = holder->next_holder)
            if (is_held_by(&site, holder))
                return holder;
        has_site = site_move_to_caller(&site);
    }
    return NULL;
}

/* The leaks that nothing holds, and whose owners are in one function, are taken for one cycle. */
static struct leak *find_bug_of_indirect(struct sorting *sorting, const struct report_stack *stack,
                                         struct leak *leak)
{
    struct leak *holder = find_holder(sorting, stack);
    if (holder)
        return holder;
    struct leak *alike = first_alike(sorting, leak);
    if (alike != leak)
        return alike->bug;
    return *leak->function ? first_with(sorting, &sorting->cycles, leak->function, leak) : leak;
}

/* Strings point to nothing, so they make no cycle, and another bug holds them. If the report has
 * that one, they are no bug of their own. They keep the number of the first, since LeakSanitizer
 * does not say which it is. */
static const struct leak *number_bugs(struct report *report, struct leak *leaks, bool has_holder)
{
    const struct leak *first = leaks;
    report->leak_count = 0;
    for (struct leak *leak = leaks; leak < leaks + report->stack_count; leak++) {
        if (leak->bug != leak || (has_holder && !leak->has_more_than_text))
            continue;
        if (!report->leak_count)
            first = leak;
        leak->number = report->leak_count++;
    }
    for (size_t i = 0; i < report->stack_count; i++)
        report->stacks[i].leak = leaks[i].bug->number;
    return first;
}

/* Returns the first leak of the report's first bug. */
static const struct leak *sort_leaks(struct sorting *sorting, struct report *report)
{
    struct leak *leaks = sorting->leaks;
    bool has_holder = false;
    for (size_t i = 0; i < report->stack_count; i++)
        read_leak(sorting, &report->stacks[i], &leaks[i]);
    for (size_t i = 0; i < report->stack_count; i++) {
        if (!leaks[i].is_direct)
            leaks[i].bug = find_bug_of_indirect(sorting, &report->stacks[i], &leaks[i]);
        leaks[i].bug->has_more_than_text |= !leaks[i].is_text;
        has_holder |= !leaks[i].is_text;
    }
    return number_bugs(report, leaks, has_holder && !report->truncated);
}

/* A direct leak is signed without what it holds, and a cycle with its members. Its strings are left
 * out, since their stacks depend on which parts of the C++ library the compiler has inlined. */
static bool is_signed(const struct report *report, const struct leak *leak)
{
    if (leak->bug->is_direct)
        return leak == leak->bug;
    return report->uses_earlier_rules || !leak->is_text || !leak->bug->has_more_than_text;
}

/* Strings make no cycle, and a leak without an owner is given no blocks to hold, so those need no
 * allocation. Without the source, a site's shape is not known. */
static uint32_t hash_allocation(const struct leak *leak)
{
    if (!leak->bug->is_direct || !*leak->bug->function || leak->is_text)
        return 0;
    const struct facts *facts = &leak->facts;
    uint64_t hash =
        leak->statement.shape ? facts->shapes : hash_bytes(facts->stem.data, facts->stem.size);
    return (uint32_t)hash ? (uint32_t)hash : 1;
}

void leaks_add_facts(struct report *report, struct facts *facts)
{
    struct sorting sorting = {.report = report};
    struct leak *leaks = arena_allocate(&sorting.arena, report->stack_count, sizeof *leaks);
    struct facts *members = arena_allocate(&sorting.arena, report->stack_count, sizeof *members);
    size_t count = 0;
    if (leaks && members) {
        sorting.leaks = leaks;
        const struct leak *bug = sort_leaks(&sorting, report);
        /* It may only be held by another leak, so knowing it must not excuse a direct one. */
        if (!bug->is_direct && !report->uses_earlier_rules)
            buffer_add_text(&facts->stem, "indirect\n");
        for (struct leak *leak = leaks; leak < leaks + report->stack_count; leak++) {
            sorting.arena.failed |= leak->facts.stem.failed || leak->facts.names.failed;
            report->stacks[leak - leaks].allocation = hash_allocation(leak);
            if (leak->bug == bug && is_signed(report, leak))
                members[count++] = leak->facts;
            else
                facts_deinit(&leak->facts);
        }
    }
    facts_add_set(facts, members, count);
    facts->stem.failed |= sorting.arena.failed;
    table_deinit(&sorting.by_facts);
    table_deinit(&sorting.holders);
    table_deinit(&sorting.cycles);
    arena_deinit(&sorting.arena);
}

/* Gives each bug's log the header, and then the title and the frames of each of its stacks. */
static void cut_log(const struct report *report, struct buffer *logs)
{
    struct span header = span_of("");
    const struct report_stack *stack = NULL;
    for (const struct kept_line *kept = report->reading->lines; kept; kept = kept->next) {
        if (kept->line.kind == LINE_HEADER && span_is_empty(header))
            header = kept->line.text;
        bool starts_stack = kept->has_frame && stack != &report->stacks[kept->stack];
        if (starts_stack)
            stack = &report->stacks[kept->stack];
        bool is_frame = kept->has_frame || kept->line.kind == LINE_FRAME;
        if (!is_frame || !stack || !stack->leak)
            continue;
        struct buffer *log = &logs[stack->leak];
        if (!log->size)
            buffer_printf(log, "%.*s\n", (int)span_size(header), header.at);
        if (starts_stack)
            buffer_printf(log, "\n%s:\n", stack->title);
        buffer_add_span(log, kept->line.text);
        buffer_add_char(log, '\n');
    }
}

/* The part shares the report's memory. The whole report is what a run prints. */
static int make_message(struct report *report, size_t number, struct bytes log,
                        struct buffer *message, int fds[WIRE_DESCRIPTORS_MAX])
{
    char id[REPORT_ID_TEXT_SIZE];
    const struct report_note added[] = {{PART_NOTE, hex_encode(report->id, WIRE_ID_SIZE, id)},
                                        {WHOLE_SIGNATURE_NOTE, report->signature_v1},
                                        {PRINTED_NOTE, "with the whole report"}};
    AUTO_BUFFER struct buffer seed = {0};
    AUTO_FREE struct report_note *notes =
        calloc(report->note_count + COUNT_OF(added), sizeof *notes);
    buffer_printf(&seed, "%s leak %zu", id, number);
    if (!notes || seed.failed)
        return -ENOMEM;
    struct report part = *report;
    hash_bytes_wide(seed.data, seed.size, part.id);
    part.arena = (struct arena){0};
    part.log = log;
    part.stack_count = part.location_count = part.thread_count = 0;
    part.notes = memcpy(notes, added, sizeof added);
    part.note_count = COUNT_OF(added);
    for (size_t i = 0; i < report->note_count && part.note_count < WIRE_NOTES_MAX; i++)
        if (strcmp(report->notes[i].key, PRINTED_NOTE) != 0)
            notes[part.note_count++] = report->notes[i];
    if (report->has_derived_test)
        part.test = "";
    int result = report_to_message(&part, message, fds);
    arena_deinit(&part.arena);
    return result;
}

int leaks_make_parts(struct report *report,
                     int (*take)(void *context, struct bytes message, const int *fds,
                                 size_t fd_count),
                     void *context)
{
    if (report->leak_count < 2)
        return 0;
    AUTO_FREE struct buffer *logs = calloc(report->leak_count, sizeof *logs);
    if (!logs)
        return -ENOMEM;
    cut_log(report, logs);
    int result = 0;
    for (size_t i = 1; i < report->leak_count; i++) {
        AUTO_BUFFER struct buffer message = {0};
        int fds[WIRE_DESCRIPTORS_MAX];
        if (result >= 0 && logs[i].failed)
            result = -ENOMEM;
        if (result >= 0 && logs[i].size) {
            result = make_message(report, i, buffer_bytes(&logs[i]), &message, fds);
            if (result >= 0)
                result = take(context, buffer_bytes(&message), fds, (size_t)result);
        }
        buffer_deinit(&logs[i]);
    }
    return result;
}
