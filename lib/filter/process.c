#include "lib/filter/process.h"

#include <limits.h>
#include <stdlib.h>

#include "lib/base/hex.h"

void process_deinit(struct process *process)
{
    process_forget_paths(process);
    buffer_deinit(&process->location);
    process_forget_modules(process);
    log_stream_deinit(&process->collected.stream);
    report_deinit(&process->collected.report);
    *process = (struct process){0};
}

struct process *processes_find(struct processes *processes, struct span line, struct span *rest)
{
    struct process *best = NULL;
    struct prefix_reader reader;
    prefix_reader_init(&reader, line);
    for (size_t i = 0; i < processes->count; i++) {
        struct process *process = &processes->slots[i];
        if ((!best || process->key.size > best->key.size) &&
            prefix_reader_has(&reader, &process->key))
            best = process;
    }
    if (!best)
        return NULL;
    *rest = prefix_skip(&best->key, line);
    for (size_t i = 0; i < best->gap && !span_is_empty(*rest) && is_blank(*rest->at); i++)
        rest->at++;
    best->last_used = ++processes->clock;
    return best;
}

static struct process *find_latest(struct processes *processes)
{
    struct process *latest = processes->slots;
    if (!processes->count)
        processes->count++;
    for (size_t i = 1; i < processes->count; i++)
        if (processes->slots[i].last_used > latest->last_used)
            latest = &processes->slots[i];
    return latest;
}

static struct process *find_slot(struct processes *processes, const struct prefix_key *key)
{
    struct process *chosen = NULL, *oldest = processes->slots;
    for (size_t i = 0; i < processes->count && !chosen; i++) {
        struct process *process = &processes->slots[i];
        if (prefix_key_equal(&process->key, key))
            chosen = process;
        if (process->last_used < oldest->last_used)
            oldest = process;
    }
    if (!chosen)
        chosen = processes->count < PROCESSES_MAX ? &processes->slots[processes->count++] : oldest;
    chosen->last_used = ++processes->clock;
    return chosen;
}

struct process *processes_current(struct processes *processes)
{
    struct span rest;
    /* A prefix can differ on every line, as a line number does. */
    if (!processes->current)
        processes->current =
            processes_find(processes, processes->line, &rest) ?: find_latest(processes);
    return processes->current;
}

struct process *processes_enter(struct processes *processes, struct span prefix)
{
    struct prefix_key key;
    prefix_key_init(&key, prefix);
    struct process *process = find_slot(processes, &key);
    if (!prefix_key_equal(&process->key, &key)) {
        processes->end(processes->context, process);
        uint64_t last_used = process->last_used;
        process_deinit(process);
        process->key = key;
        process->last_used = last_used;
    }
    process->gap = key.size ? (size_t)(prefix.end - span_trim(prefix).end) : span_size(prefix);
    return processes->current = process;
}

void processes_await_stack(struct processes *processes, struct process *process)
{
    for (struct process *other = processes->slots; other < processes->slots + processes->count;
         other++)
        if (other->awaits_stack && (prefix_key_starts(&other->key, &process->key) ||
                                    prefix_key_starts(&process->key, &other->key)))
            other->awaits_stack = false;
    process->awaits_stack = true;
}

void processes_note_stack(struct processes *processes, struct span prefix)
{
    struct prefix_key key;
    prefix_key_init(&key, prefix);
    struct process *source = processes->slots, *end = source + processes->count;
    while (source < end && !(source->awaits_stack && prefix_key_starts(&source->key, &key)))
        source++;
    if (source == end)
        return;
    struct process *earlier = processes_enter(processes, prefix);
    bool has_own_stacks = earlier->open_reports && earlier->form != FORM_UNDEFINED;
    if (earlier != source && has_own_stacks)
        return;
    source->awaits_stack = false;
    if (earlier == source)
        return;
    /* The two change places: the longer prefix gets the earlier report, which is over. */
    processes->end(processes->context, earlier);
    earlier->open_reports = 0;
    earlier->key = source->key;
    source->key = key;
    source->gap = earlier->gap;
    processes->current = NULL;
}

void process_add_path(struct process *process, struct span path)
{
    size_t replaced = 0;
    while (replaced < PROCESS_PATHS_MAX - 1 && process->paths[replaced] &&
           !span_is(path, process->paths[replaced]))
        replaced++;
    char *copy = strndup(path.at, span_size(path));
    if (!copy)
        return;
    free(process->paths[replaced]);
    memmove(process->paths + 1, process->paths, replaced * sizeof *process->paths);
    process->paths[0] = copy;
}

void process_forget_paths(struct process *process)
{
    for (size_t i = 0; i < PROCESS_PATHS_MAX; i++) {
        free(process->paths[i]);
        process->paths[i] = NULL;
    }
}

const char *process_find_path(const struct process *process, struct span base_name)
{
    for (size_t i = 0; i < PROCESS_PATHS_MAX && process->paths[i]; i++)
        if (span_equal(span_base_name(span_of(process->paths[i])), base_name))
            return process->paths[i];
    return NULL;
}

void process_forget_modules(struct process *process)
{
    process->mapping_count = 0;
    table_deinit(&process->build_ids);
    arena_deinit(&process->build_id_arena);
}

void process_add_build_id(struct process *process, const struct place *place)
{
    struct span module = place->module;
    if (span_is_empty(module) || process->build_ids.count == PROCESS_BUILD_IDS_MAX ||
        span_size(module) >= PATH_MAX || span_size(place->build_id) >= BUILD_ID_TEXT_SIZE ||
        table_get(&process->build_ids, module.at, span_size(module)))
        return;
    struct arena *arena = &process->build_id_arena;
    char *id =
        table_ensure(&process->build_ids, arena, module, span_size(place->build_id) + 1, NULL);
    if (id && !span_is_empty(place->build_id))
        memcpy(id, place->build_id.at, span_size(place->build_id));
}

struct span process_find_build_id(const struct process *process, struct span module)
{
    if (span_is_empty(module))
        return span_of("");
    return span_of(table_get(&process->build_ids, module.at, span_size(module)) ?: "");
}

void process_add_mapping(struct process *process, struct found_module *module, uint64_t bias)
{
    if (process->finder_generation != module->finder->generation)
        process->mapping_count = 0;
    process->finder_generation = module->finder->generation;
    struct process_mapping *mappings = process->mappings;
    for (size_t i = 0; i < process->mapping_count; i++)
        if (mappings[i].module == module && mappings[i].bias == bias)
            return;
    if (process->mapping_count == PROCESS_MAPPINGS_MAX)
        memmove(mappings, mappings + 1, --process->mapping_count * sizeof *mappings);
    mappings[process->mapping_count++] = (struct process_mapping){module, bias};
}

const struct process_mapping *process_find_mapping(const struct process *process,
                                                   const struct finder *finder, uint64_t address)
{
    if (process->finder_generation != finder->generation)
        return NULL;
    for (size_t i = process->mapping_count; i--;) {
        const struct process_mapping *mapping = &process->mappings[i];
        const struct index_info *info = &mapping->module->info;
        if (address - mapping->bias >= info->load_start && address - mapping->bias < info->load_end)
            return mapping;
    }
    return NULL;
}
