#include "client/cli/run/progress.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/table.h"

static int compare_with_pid(const void *pid, const void *process)
{
    return *(const int *)pid - ((const struct process *)process)->pid;
}

struct process *look_find(const struct look *look, int pid)
{
    if (!look->count)
        return NULL;
    return bsearch(&pid, look->processes, look->count, sizeof *look->processes, compare_with_pid);
}

static void find_children(struct look *look)
{
    for (size_t i = 0; i < look->count; i++) {
        const struct process *child = &look->processes[i];
        struct process *parent = look_find(look, child->status.parent);
        if (!parent)
            continue;
        parent->children += (uint64_t)child->pid;
        parent->has_child_off_stdin |= !(child->activity.waits & WAITS_FOR_STDIN);
    }
}

static void find_filters(struct look *look)
{
    struct table writers = {0};
    for (size_t i = 0; i < look->count; i++) {
        struct activity *activity = &look->processes[i].activity;
        for (uint64_t *pipe = activity->output_pipes; pipe < activity->output_pipes + 2; pipe++)
            if (*pipe && *pipe != activity->read_pipe)
                table_put(&writers, pipe, sizeof *pipe, activity);
    }
    for (size_t i = 0; i < look->count; i++) {
        struct process *process = &look->processes[i];
        const struct activity *activity = &process->activity;
        process->is_fed = !process->children &&
                          !(activity->waits & (WAITS_FOR_MUTEX | WAITS_NOT)) &&
                          table_get(&writers, &activity->read_pipe, sizeof activity->read_pipe);
    }
    table_deinit(&writers);
}

/* Returns whether the process has made progress. A child too short-lived to be seen still adds its
 * page faults to its parent's count. */
static bool carry_on(struct process *process, const struct process *before, uint64_t elapsed_ms)
{
    if (!before || before->status.start_ms != process->status.start_ms)
        return true;
    process->was_due = before->was_due || before->is_due;
    /* Taking its stacks has woken its threads, which is no progress of its own. */
    bool has_moved =
        !before->is_due && (process->activity.progress != before->activity.progress ||
                            process->status.child_faults != before->status.child_faults ||
                            process->children != before->children);
    bool is_unfed_now = before->is_fed && !process->is_fed;
    process->idle_ms = has_moved || is_unfed_now ? 0 : before->idle_ms + elapsed_ms;
    if (process->idle_ms)
        process->running_ms =
            before->running_ms + (process->activity.waits & WAITS_NOT ? elapsed_ms : 0);
    return has_moved;
}

static void mark_ancestors_busy(const struct look *look, struct process *process)
{
    while ((process = look_find(look, process->status.parent)) && !process->has_busy_descendant)
        process->has_busy_descendant = true;
}

/* Whether a process that has children, and makes no progress itself, is only waiting for them. */
static bool waits_for_children(const struct process *process)
{
    unsigned waits = process->activity.waits;
    if (process->running_ms > process->idle_ms / 4 * 3)
        return false;
    if (process->has_busy_descendant)
        return waits & WAITS_FOR_CHILD || (waits && !(waits & WAITS_FOR_MUTEX));
    if (waits & WAITS_FOR_MUTEX)
        return false;
    if (waits & WAITS_FOR_CHILD || strcmp(process->status.name, "symctl") == 0)
        return true;
    /* A runner polls its test, or reads its output, but so does a test with its helper. It is the
     * test if it has a sanitizer, or if its children all wait to be given something. */
    bool may_poll =
        waits & WAITS_FOR_DATA || process->activity.main_waits & (WAITS_FOR_TIME | WAITS_NOT);
    return may_poll && process->has_child_off_stdin && !task_has_shadow_memory(&process->status);
}

void progress_judge(struct look *look, const struct look *last, uint64_t elapsed_ms,
                    uint64_t limit_ms)
{
    find_children(look);
    find_filters(look);
    look->idle_ms = last->idle_ms + elapsed_ms;
    for (size_t i = 0; i < look->count; i++) {
        struct process *process = &look->processes[i];
        if (carry_on(process, look_find(last, process->pid), elapsed_ms))
            look->idle_ms = 0;
        if (process->idle_ms < limit_ms)
            mark_ancestors_busy(look, process);
    }
    bool has_culprit = false;
    for (size_t i = 0; i < look->count; i++) {
        struct process *process = &look->processes[i];
        bool is_excused = process->children ? waits_for_children(process) : process->is_fed;
        process->is_due = !process->was_due && process->idle_ms >= limit_ms && !is_excused;
        has_culprit |= process->is_due || process->was_due;
    }
    /* If nothing moves and each has an excuse, then filters wait for each other. */
    if (look->idle_ms >= limit_ms && !has_culprit)
        for (size_t i = 0; i < look->count; i++)
            look->processes[i].is_due = !look->processes[i].children;
}
