#include "lib/log/stacks.h"

#include <stdlib.h>

#include "lib/base/hash.h"

enum {
    /* A stack that looked finished may go on after another process's line, so a few are kept. */
    SPARE_STACKS = 4,
    /* How well a stack fits a frame. */
    SCORE_SAME_PREFIX = 32,
    SCORE_OTHER_BIAS = -16,
    SCORE_OPEN = 8,
    SCORE_SAME_BIAS = 4,
    SCORE_SAME_MODULE = 1,
};

static void release(struct open_stack *stack)
{
    buffer_deinit(&stack->held);
    for (size_t i = 0; i < SUMMARY_RULE_COUNT; i++)
        buffer_deinit(&stack->choices[i].text);
}

void stacks_deinit(struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->count; i++)
        release(&stacks->items[i]);
    free(stacks->items);
    *stacks = (struct stacks){0};
}

static struct open_stack *older(struct open_stack *a, struct open_stack *b)
{
    return a && a->last_used < b->last_used ? a : b;
}

static struct open_stack *find_slot(struct stacks *stacks)
{
    struct open_stack *oldest = NULL, *spare = NULL;
    size_t spare_count = 0;
    for (size_t i = 0; i < stacks->count; i++) {
        struct open_stack *stack = &stacks->items[i];
        oldest = older(oldest, stack);
        if (stack->closed && !stack->awaits_summary) {
            spare = older(spare, stack);
            spare_count++;
        }
    }
    if (spare_count >= SPARE_STACKS)
        return spare;
    if (stacks->count == STACKS_MAX)
        return oldest;
    struct open_stack *items = reallocarray(stacks->items, stacks->count + 1, sizeof *items);
    if (!items)
        return NULL;
    stacks->items = items;
    return memset(&items[stacks->count++], 0, sizeof *items);
}

static struct open_stack *start(struct stacks *stacks, const struct prefix_key *key)
{
    struct open_stack *stack = find_slot(stacks);
    if (stack) {
        release(stack);
        *stack = (struct open_stack){.key = *key, .last_used = ++stacks->clock};
    }
    return stack;
}

static bool is_unstarted(const struct open_stack *stack)
{
    return stack->awaits_summary && !stack->next_read;
}

bool stacks_expect(struct stacks *stacks, const struct prefix_key *key, enum log_form form)
{
    /* UBSan often prints neither a stack nor a SUMMARY. */
    for (size_t i = 0; i < stacks->count; i++) {
        struct open_stack *stack = &stacks->items[i];
        if (stack->awaits_summary && stack->form == FORM_UNDEFINED &&
            prefix_key_equal(&stack->key, key)) {
            stack->awaits_summary = false;
            stack->closed = true;
        }
    }
    struct open_stack *stack = start(stacks, key);
    if (stack) {
        stack->awaits_summary = true;
        stack->form = form;
    }
    return stack;
}

static int score(const struct open_stack *stack, const struct prefix_key *key, uint64_t module_hash,
                 uint64_t bias)
{
    int total = stack->closed ? 0 : SCORE_OPEN;
    if (prefix_key_equal(&stack->key, key))
        total += SCORE_SAME_PREFIX;
    if (stack->module_hash == module_hash)
        total += !bias                 ? SCORE_SAME_MODULE
                 : stack->bias == bias ? SCORE_SAME_BIAS
                                       : SCORE_OTHER_BIAS;
    return total;
}

/* Of equally good stacks, processes that take turns continue the oldest. But where it is not
 * known that a stack is still open, the newest is the likeliest. */
static struct open_stack *find_best(struct stacks *stacks, const struct prefix_key *key,
                                    uint64_t number, uint64_t module_hash, uint64_t bias)
{
    struct open_stack *best = NULL;
    int best_score = 0;
    for (size_t i = 0; i < stacks->count; i++) {
        struct open_stack *stack = &stacks->items[i];
        if (stack->next_read != number)
            continue;
        bool same_prefix = prefix_key_equal(&stack->key, key);
        if (!number && !(is_unstarted(stack) && same_prefix))
            continue;
        int total = score(stack, key, module_hash, bias);
        bool takes_turns = same_prefix && !stack->closed;
        if (!best || total > best_score ||
            (total == best_score && (stack->last_used < best->last_used) == takes_turns)) {
            best = stack;
            best_score = total;
        }
    }
    return best;
}

struct open_stack *stacks_continue(struct stacks *stacks, const struct prefix_key *key,
                                   const struct log_line *line)
{
    const struct place *place = &line->place;
    bool has_module = !span_is_empty(place->module);
    uint64_t module_hash = has_module ? hash_bytes(place->module.at, span_size(place->module)) : 0;
    uint64_t bias = has_module && place->has_address ? place->address - place->offset : 0;
    struct open_stack *stack = find_best(stacks, key, line->frame.number, module_hash, bias);
    if (!stack && (stack = start(stacks, key)))
        stack->next_written = line->frame.number;
    if (!stack)
        return NULL;
    if (!line->frame.number)
        stack->first_offset = place->offset;
    stack->next_read = line->frame.number + 1;
    stack->last_used = ++stacks->clock;
    stack->closed = false;
    stack->module_hash = module_hash;
    stack->bias = bias;
    return stack;
}

void stacks_interrupt(struct stacks *stacks, struct span line)
{
    struct open_stack *newest = NULL;
    struct prefix_reader reader;
    prefix_reader_init(&reader, line);
    for (size_t i = 0; i < stacks->count; i++) {
        struct open_stack *stack = &stacks->items[i];
        if (!stack->closed && !is_unstarted(stack) && prefix_reader_has(&reader, &stack->key) &&
            (!newest || stack->last_used > newest->last_used))
            newest = stack;
    }
    if (newest)
        newest->closed = true;
}

struct open_stack *stacks_take_summarized(struct stacks *stacks, const struct prefix_key *key,
                                          const struct log_line *summary)
{
    struct open_stack *exact = NULL, *only = NULL;
    size_t waiting = 0;
    for (size_t i = 0; i < stacks->count; i++) {
        struct open_stack *stack = &stacks->items[i];
        if (!stack->awaits_summary || !prefix_key_equal(&stack->key, key))
            continue;
        waiting++;
        only = stack;
        if (stack->next_read && stack->first_offset == summary->place.offset &&
            (!exact || stack->last_used > exact->last_used))
            exact = stack;
    }
    struct open_stack *taken = exact ? exact : waiting == 1 ? only : NULL;
    if (taken) {
        taken->awaits_summary = false;
        taken->closed = true;
    }
    return taken;
}
