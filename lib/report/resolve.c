#include "lib/report/resolve.h"
#include "lib/base/span.h"

#include <errno.h>

enum {
    /* What a source frame takes in the output beside its names. */
    SOURCE_FRAME_OVERHEAD = 64,
};

struct resolver {
    struct report *report;
    size_t output_size;
    struct report_module *current;
};

static struct index *select_module(struct resolver *resolver, int number)
{
    resolver->current = number == REPORT_NO_MODULE ? NULL : &resolver->report->modules[number];
    struct symbols *symbols = resolver->current ? resolver->current->symbols : NULL;
    return symbols ? symbols_index(symbols) : NULL;
}

/* A module's problem is its own, or else the first at any of the report's addresses. */
static struct index *select_address(struct resolver *resolver, uint64_t run_time_address,
                                    const char **problem)
{
    struct report_module *module = resolver->current;
    *problem = symbols_problem_at(module->symbols, run_time_address - module->bias);
    module->problem = module->problem ?: *problem;
    return symbols_index_at(module->symbols, run_time_address - module->bias);
}

static uint16_t machine_of(const struct report *report, const struct index *index)
{
    if (index && index_info(index)->machine)
        return index_info(index)->machine;
    return report->process.machine ? report->process.machine : native_machine();
}

/* Long names in deeply inlined frames could make a small report grow beyond all memory. */
static bool has_room(struct resolver *resolver)
{
    resolver->report->truncated |= resolver->output_size > REPORT_NAMES_MAX;
    return resolver->output_size <= REPORT_NAMES_MAX;
}

static void count_output(struct resolver *resolver, const char *name, const char *file)
{
    resolver->output_size +=
        SOURCE_FRAME_OVERHEAD + (name ? strlen(name) : 0) + (file ? strlen(file) : 0);
}

static const char *reason_for_no_source(const struct report_module *module)
{
    if (!module)
        return "the address is in no module of the report";
    return (module->symbols ? symbols_problem(module->symbols) : module->problem)
               ?: "no function covers the address";
}

static int look_up(struct resolver *resolver, struct report_frame *frame)
{
    struct report_module *module = resolver->current;
    struct source_frame found[INDEX_INLINE_DEPTH_MAX];
    int count = symbols_find_code(module->symbols, frame->lookup_pc - module->bias, true, found);
    if (count <= 0)
        return count;
    struct source_frame *source =
        arena_allocate(&resolver->report->arena, (size_t)count, sizeof *source);
    if (!source)
        return -ENOMEM;
    for (int i = 0; i < count; i++) {
        source[i] = found[i];
        source[i].stored_name = found[i].function;
        source[i].function = symbols_demangle(module->symbols, found[i].function);
        count_output(resolver, source[i].function, source[i].file);
    }
    frame->source = source;
    frame->source_count = (size_t)count;
    return 0;
}

static int resolve_frame(struct resolver *resolver, struct report_frame *frame)
{
    struct index *index = select_module(resolver, frame->module);
    frame->lookup_pc = call_site(machine_of(resolver->report, index), frame->kind, frame->pc);
    if (frame->is_named)
        return 0;
    frame->source_count = 0;
    if (!has_room(resolver)) {
        frame->reason = "the report has reached its limit of names";
        return 0;
    }
    const char *problem = NULL;
    index = index ? select_address(resolver, frame->lookup_pc, &problem) : NULL;
    int error = index ? look_up(resolver, frame) : 0;
    frame->reason = frame->source_count ? NULL : problem ?: reason_for_no_source(resolver->current);
    size_t budget = resolver->report->names_budget;
    return error ?: budget && resolver->output_size > budget ? -EFBIG : 0;
}

/* A trace that a signal handler printed has the interrupted instruction as a return address. The
 * handler's own return, which is none either, gives it away. */
static void find_interrupted(struct resolver *resolver, struct report_frame *frame)
{
    if (frame->kind != FRAME_RETURN || frame->pc % SIGNAL_RETURN_ALIGNMENT ||
        !select_module(resolver, frame->module))
        return;
    struct source_frame found[INDEX_INLINE_DEPTH_MAX];
    symbols_find_code(resolver->current->symbols, frame->pc - resolver->current->bias, false,
                      found);
    if (source_is_signal_return(found))
        frame[0].kind = frame[1].kind = FRAME_EXACT;
}

static int resolve_stack(struct resolver *resolver, struct report_stack *stack)
{
    int error = 0;
    for (size_t i = 0; i < stack->frame_count && error == 0; i++) {
        if (resolver->report->log.size && i + 1 < stack->frame_count)
            find_interrupted(resolver, &stack->frames[i]);
        error = resolve_frame(resolver, &stack->frames[i]);
    }
    return error;
}

static int fill_placeholder(struct resolver *resolver, struct report_location *location)
{
    struct index *index = select_module(resolver, location->module);
    uint64_t address = index ? location->address - resolver->current->bias : 0;
    const char *problem;
    index = index ? select_address(resolver, location->address, &problem) : NULL;
    struct source_variable variable = {0};
    int found = index && has_room(resolver)
                    ? symbols_find_data(resolver->current->symbols, address, &variable)
                    : 0;
    location->kind = found > 0 ? LOCATION_GLOBAL : LOCATION_UNRESOLVED;
    location->name = found > 0 ? symbols_demangle(resolver->current->symbols, variable.name) : "";
    location->size = variable.size;
    location->offset = found > 0 ? address - variable.start : 0;
    location->file = variable.file;
    location->line = variable.line;
    count_output(resolver, location->name, location->file);
    return found < 0 ? found : 0;
}

static void describe_module(struct resolver *resolver, int number)
{
    struct index *index = select_module(resolver, number);
    struct report_module *module = resolver->current;
    if (module->referenced)
        module->problem =
            module->symbols ? symbols_problem(module->symbols) : "the module could not be indexed";
    /* With a build-id the report can be resolved again, later or elsewhere. */
    if (index && !module->file.build_id.size)
        module->file.build_id = index_info(index)->build_id;
}

int report_get_symbols(struct report *report, struct cache *cache)
{
    int error = 0;
    for (size_t i = 0; i < report->module_count && error == 0; i++) {
        struct report_module *module = &report->modules[i];
        if (module->referenced && !module->symbols)
            error = cache_get(cache, &module->file, &module->symbols);
        else if (module->symbols && symbols_have_misses(module->symbols))
            error = cache_fill(cache, module->symbols);
    }
    return error;
}

void report_discard_symbols(struct report_module *module, struct cache *cache)
{
    cache_discard(cache, module->symbols);
    symbols_release(module->symbols);
    module->symbols = NULL;
    module->problem = NULL;
}

int report_resolve(struct report *report, struct cache *cache)
{
    struct resolver resolver = {.report = report};
    for (size_t i = 0; i < report->module_count; i++)
        describe_module(&resolver, (int)i);
    int error = 0;
    for (size_t i = 0; i < report->stack_count && error == 0; i++)
        error = resolve_stack(&resolver, &report->stacks[i]);
    for (size_t i = 0; i < report->location_count && error == 0; i++)
        if (report->locations[i].placeholder)
            error = fill_placeholder(&resolver, &report->locations[i]);

    if (error == -EBADMSG)
        report_discard_symbols(resolver.current, cache);
    return error ?: report_check(report) ?: report_check_misses(report);
}

int report_check_indexes(struct report *report, struct cache *cache)
{
    int error = 0;
    for (size_t i = 0; i < report->module_count; i++) {
        struct report_module *module = &report->modules[i];
        if (module->symbols && !symbols_are_intact(module->symbols)) {
            report_discard_symbols(module, cache);
            error = -EBADMSG;
        }
    }
    return error;
}

int report_check_misses(const struct report *report)
{
    for (size_t i = 0; i < report->module_count; i++)
        if (report->modules[i].symbols && symbols_have_misses(report->modules[i].symbols))
            return -ENODATA;
    return 0;
}

/* DWARF has a variable's bare name. Its symbol adds the namespaces and classes. */
static const char *qualify(struct report *report, const char *variable, const char *field)
{
    struct span whole = span_of(variable), bare = span_between(field, field + strcspn(field, ".["));
    const char *last_scope = span_find_last(whole, "::");
    bool adds_scopes = last_scope && !strchr(variable, '(') &&
                       span_equal(span_between(last_scope + 2, whole.end), bare);
    return arena_printf(&report->arena, "%s%s", adds_scopes ? variable : "",
                        adds_scopes ? bare.end : field);
}

int report_find_fields(struct report *report, struct cache *cache)
{
    for (size_t i = 0; i < report->location_count; i++) {
        struct report_location *location = &report->locations[i];
        if (location->kind != LOCATION_GLOBAL || location->module == REPORT_NO_MODULE ||
            location->is_beside || location->offset >= location->size || location->field)
            continue;
        struct report_module *module = &report->modules[location->module];
        const char *field = module->symbols
                                ? cache_find_field(cache, module->symbols, &module->file,
                                                   location->address - module->bias)
                                : NULL;
        location->field = field ? qualify(report, location->name, field) : NULL;
    }
    return report_check_misses(report);
}
