#include "lib/report/threads.h"

#include "lib/base/table.h"
#include "proto/crash_notes.h"

static void put(struct report *report, struct table *table, const void *key, size_t size,
                void *value)
{
    report->arena.failed |= table_put(table, key, size, value) < 0;
}

bool report_is_of_signal(const struct report *report)
{
    return strcmp(report->tool, OWN_TOOL) == 0 && report_find_note(report, SIGNAL_NOTE);
}

bool report_is_about_deadlock(const struct report *report)
{
    return report->has_deadlock &&
           (!report_is_of_signal(report) || strstr(report->title, SENT_BY_PROCESS));
}

static void link_mutexes(struct report *report, const struct table *threads)
{
    AUTO_TABLE struct table locations = {0};
    for (size_t i = 0; i < report->location_count; i++) {
        struct report_location *location = &report->locations[i];
        put(report, &locations, &location->address, sizeof location->address, location);
    }
    for (size_t i = 0; i < report->thread_count; i++) {
        struct report_thread *thread = &report->threads[i];
        if (thread->mutex) {
            thread->mutex_location = table_get(&locations, &thread->mutex, sizeof thread->mutex);
            thread->awaited = table_get(threads, &thread->holder, sizeof thread->holder);
        }
    }
}

/* A thread waits for at most one other, so a walk that meets its own trail has gone round. */
static void find_cycles(struct report *report)
{
    size_t *trails = arena_allocate(&report->arena, report->thread_count, sizeof *trails);
    for (size_t i = 0; trails && i < report->thread_count; i++) {
        struct report_thread *thread = &report->threads[i];
        for (; thread && !trails[thread - report->threads]; thread = thread->awaited)
            trails[thread - report->threads] = i + 1;
        if (!thread || trails[thread - report->threads] != i + 1)
            continue;
        report->has_deadlock = thread->starts_cycle = true;
        for (; !thread->is_deadlocked; thread = thread->awaited)
            thread->is_deadlocked = true;
    }
}

/* Words that are equal for the stacks that can be shown as one; NULL if it must stand alone. */
static const uint64_t *make_likeness(struct report *report, const struct report_stack *stack,
                                     size_t *size)
{
    size_t count = stack->frame_count;
    uint64_t *words = arena_allocate(&report->arena, count + 2, sizeof *words);
    if (!words)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (stack->frames[i].is_named && !stack->frames[i].pc)
            return NULL;
        words[i] = stack->frames[i].pc;
    }
    words[count] = stack->truncated;
    words[count + 1] = stack->of_thread->mutex;
    *size = (count + 2) * sizeof *words;
    return words;
}

static void fold_stacks(struct report *report)
{
    AUTO_TABLE struct table latest = {0};
    for (size_t i = report_is_of_signal(report); i < report->stack_count; i++) {
        struct report_stack *stack = &report->stacks[i];
        size_t size;
        const uint64_t *likeness =
            stack->of_thread && !*stack->title ? make_likeness(report, stack, &size) : NULL;
        if (!likeness)
            continue;
        struct report_stack *before = table_get(&latest, likeness, size);
        if (before)
            before->next_alike = stack;
        stack->is_folded = before;
        put(report, &latest, likeness, size, stack);
    }
}

void report_link_threads(struct report *report)
{
    if (report->has_linked_threads)
        return;
    report->has_linked_threads = true;
    AUTO_TABLE struct table threads = {0};
    for (size_t i = 0; i < report->thread_count; i++) {
        struct report_thread *thread = &report->threads[i];
        if (*thread->state)
            put(report, &threads, &thread->id, sizeof thread->id, thread);
    }
    if (!threads.count)
        return;
    for (size_t i = 0; i < report->stack_count; i++) {
        struct report_stack *stack = &report->stacks[i];
        stack->of_thread = table_get(&threads, &stack->thread, sizeof stack->thread);
    }
    link_mutexes(report, &threads);
    find_cycles(report);
    fold_stacks(report);
}
