#include "lib/filter/calls.h"

#include "lib/base/hash.h"

enum {
    FUNCTION_SIZE_MAX = 4096,
    FUNCTIONS_MAX = 32,
    PROBE_STEP = 16, /* in the search for a function's end */
};

/* The starts of functions, in the order in which they were met. */
struct callees {
    uint64_t starts[FUNCTIONS_MAX];
    size_t count;
    bool has_unknown;
};

/* 0 if no function is there. */
static uint64_t find_start(struct found_module *module, uint64_t address)
{
    uint64_t start;
    struct index *index = cache_index_at(module->local.cache, module->local.symbols, address);
    return index && index_find_start(index, address, &start) > 0 ? start : 0;
}

/* Valid until the next look-up. */
static const char *find_function(struct found_module *module, uint64_t address)
{
    struct source_frame frames[INDEX_INLINE_DEPTH_MAX];
    local_module_find_code(&module->local, address, false, frames);
    return frames->function ?: "";
}

static bool is_same_function(struct found_module *module, uint64_t address, uint64_t other)
{
    /* Without lines, a cold part is called NAME.cold. */
    const char *name = find_function(module, address);
    uint64_t hash = hash_bytes(name, strcspn(name, "."));
    name = find_function(module, other);
    return hash == hash_bytes(name, strcspn(name, "."));
}

bool calls_is_entry(struct found_module *module, uint64_t address)
{
    /* makecontext returns past a first instruction that does nothing. */
    uint64_t skipped = module->info.machine == EM_AARCH64 ? 4 : 1;
    return find_start(module, address) == address ||
           find_start(module, address - skipped) == address - skipped ||
           strstr(find_function(module, address), "context");
}

static bool has_callee(const struct callees *callees, uint64_t start)
{
    for (size_t i = 0; i < callees->count; i++)
        if (callees->starts[i] == start)
            return true;
    return false;
}

/* No instructions are told apart, so any byte may start one. That finds too many, never too few. */
static void add_callees(struct found_module *module, uint64_t start, struct callees *callees)
{
    uint8_t bytes[FUNCTION_SIZE_MAX + INSTRUCTION_SIZE_MAX];
    size_t size = 0;
    while (size < FUNCTION_SIZE_MAX && find_start(module, start + size) == start)
        size += PROBE_STEP;
    while (size && find_start(module, start + size - 1) != start)
        size--;
    callees->has_unknown |= size == FUNCTION_SIZE_MAX;
    callees->has_unknown |= !machine_code_read(module, start, bytes, size + INSTRUCTION_SIZE_MAX);
    for (size_t i = 0; i < size; i++) {
        struct branch branch = machine_code_branch(module, start + i, bytes + i);
        callees->has_unknown |= branch.is_indirect;
        if (!machine_code_has(module, branch.target) || branch.target - start < size)
            continue;
        /* A function's cold part is entered anywhere. */
        uint64_t target = find_start(module, branch.target);
        if (!target || has_callee(callees, target) ||
            (target != branch.target && !is_same_function(module, target, start)))
            continue;
        if (callees->count == FUNCTIONS_MAX)
            callees->has_unknown = true;
        else
            callees->starts[callees->count++] = target;
    }
}

bool calls_directly(struct found_module *module, uint64_t caller, uint64_t callee)
{
    struct callees callees = {0};
    uint64_t start = find_start(module, caller);
    if (start)
        add_callees(module, start, &callees);
    return has_callee(&callees, find_start(module, callee));
}

bool calls_may_reach(struct found_module *module, uint64_t return_address, uint64_t address)
{
    uint64_t called = machine_code_called(module, return_address);
    uint64_t wanted = find_start(module, address);
    if (!wanted || !machine_code_has(module, called) || find_start(module, called) != called)
        return true;
    struct callees callees = {{called}, 1, false};
    for (size_t i = 0; i < callees.count; i++) {
        if (callees.has_unknown || has_callee(&callees, wanted))
            return true;
        add_callees(module, callees.starts[i], &callees);
    }
    return callees.has_unknown;
}
