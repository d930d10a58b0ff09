#include "lib/finish/again.h"

#include <errno.h>

#include "lib/base/span.h"
#include "lib/finish/finish.h"
#include "lib/finish/signature.h"
#include "lib/report/origin.h"
#include "lib/report/reproduce.h"
#include "lib/report/resolve.h"

enum {
    FORMER_SIGNATURES_MAX = 16,
    NANOSECONDS_PER_MICROSECOND = 1000,
};

/* How the names of one copy stand to those of another. Each may have some that the other lacks. */
enum difference {
    HAS_MORE = 1,
    HAS_FEWER = 2,
};

static unsigned compare_counts(size_t count, size_t other)
{
    if (count == other)
        return 0;
    return count > other ? HAS_MORE : HAS_FEWER;
}

struct knowledge {
    size_t functions, lines;
};

static struct knowledge knowledge_of(const struct source_frame *sources, size_t count)
{
    struct knowledge known = {0};
    for (size_t i = 0; i < count; i++) {
        known.functions += sources[i].function && *sources[i].function;
        known.lines += sources[i].file && *sources[i].file && sources[i].line;
    }
    return known;
}

static unsigned compare_sources(const struct source_frame *sources, size_t count,
                                const struct report_frame *other)
{
    struct knowledge a = knowledge_of(sources, count);
    struct knowledge b = knowledge_of(other->source, other->source_count);
    return compare_counts(a.functions, b.functions) | compare_counts(a.lines, b.lines);
}

static unsigned compare_locations(const struct report_location *location,
                                  const struct report_location *other)
{
    return compare_counts(location->kind == LOCATION_GLOBAL, other->kind == LOCATION_GLOBAL) |
           compare_counts(location->file != NULL, other->file != NULL);
}

/* Another release of symd may have read a log into other stacks. */
static bool has_same_shape(const struct report *report, const struct report *other)
{
    if (report->stack_count != other->stack_count ||
        report->location_count != other->location_count)
        return false;
    for (size_t i = 0; i < report->stack_count; i++) {
        const struct report_stack *stack = &report->stacks[i];
        if (stack->frame_count != other->stacks[i].frame_count)
            return false;
        for (size_t j = 0; j < stack->frame_count; j++)
            if (stack->frames[j].pc != other->stacks[i].frames[j].pc)
                return false;
    }
    return true;
}

bool report_has_more_names(const struct report *report, const struct report *other)
{
    if (!has_same_shape(report, other))
        return false;
    unsigned difference = 0;
    for (size_t i = 0; i < report->stack_count; i++) {
        for (size_t j = 0; j < report->stacks[i].frame_count; j++) {
            const struct report_frame *frame = &report->stacks[i].frames[j];
            difference |=
                compare_sources(frame->source, frame->source_count, &other->stacks[i].frames[j]);
        }
    }
    for (size_t i = 0; i < report->location_count; i++)
        difference |= compare_locations(&report->locations[i], &other->locations[i]);
    return difference == HAS_MORE;
}

/* A source that was changed after the report came is not the one that was built. */
static int get_symbols(const struct report *report, struct report_module *module,
                       struct builds *builds)
{
    int error = module->symbols ? 0 : builds_get(builds, &module->file, &module->symbols);
    struct file_stamp *stamp = &module->file.stamp;
    if (!stamp->inode && stamp->modified_ns / NANOSECONDS_PER_MICROSECOND > report->received)
        stamp->modified_ns = report->received * NANOSECONDS_PER_MICROSECOND;
    return error;
}

/* These three return 1, 0 or an error. A damaged index counts as a gain, for report_resolve to
 * mend. */
static int frame_may_gain(struct report *stored, const struct report_frame *frame,
                          struct builds *builds)
{
    if (frame->is_named || frame->module == REPORT_NO_MODULE)
        return 0;
    struct report_module *module = &stored->modules[frame->module];
    struct knowledge known = knowledge_of(frame->source, frame->source_count);
    if (known.functions && known.lines && !module->problem)
        return 0;
    int error = get_symbols(stored, module, builds);
    uint64_t address = frame->lookup_pc - module->bias;
    if (error < 0 || !cache_index_at(builds->cache, module->symbols, address))
        return error;
    struct source_frame found[INDEX_INLINE_DEPTH_MAX];
    int count = symbols_find_code(module->symbols, address, true, found);
    return count < 0 || compare_sources(found, (size_t)count, frame) == HAS_MORE;
}

static int location_may_gain(struct report *stored, const struct report_location *location,
                             struct builds *builds)
{
    if (!location->placeholder || location->kind == LOCATION_GLOBAL ||
        location->module == REPORT_NO_MODULE)
        return 0;
    struct report_module *module = &stored->modules[location->module];
    int error = get_symbols(stored, module, builds);
    uint64_t address = location->address - module->bias;
    if (error < 0 || !cache_index_at(builds->cache, module->symbols, address))
        return error;
    return symbols_find_data(module->symbols, address, &(struct source_variable){0}) != 0;
}

/* Most reports have nothing to gain, and this tells so at the cost of a few look-ups. */
static int may_gain(struct report *stored, struct builds *builds)
{
    int result = 0;
    for (size_t i = 0; i < stored->stack_count; i++)
        for (size_t j = 0; result == 0 && j < stored->stacks[i].frame_count; j++)
            result = frame_may_gain(stored, &stored->stacks[i].frames[j], builds);
    for (size_t i = 0; result == 0 && i < stored->location_count; i++)
        result = location_may_gain(stored, &stored->locations[i], builds);
    return result;
}

static void copy_findings(const struct report *stored, struct report *report)
{
    for (size_t i = 0; i < stored->stack_count && report_add_stack(report); i++) {
        const struct report_stack *from = &stored->stacks[i];
        struct report_stack *stack = &report->stacks[i];
        *stack = (struct report_stack){
            .title = from->title, .thread = from->thread, .truncated = from->truncated};
        for (size_t j = 0; j < from->frame_count && report_add_frame(report, stack); j++)
            stack->frames[j] = from->frames[j];
    }
    for (size_t i = 0; i < stored->location_count && report_add_location(report, LOCATION_HEAP);
         i++)
        report->locations[i] = stored->locations[i];
    for (size_t i = 0; i < stored->thread_count && report_add_thread(report); i++) {
        const struct report_thread *from = &stored->threads[i];
        report->threads[i] = (struct report_thread){.id = from->id,
                                                    .parent = from->parent,
                                                    .name = from->name,
                                                    .state = from->state,
                                                    .mutex = from->mutex,
                                                    .holder = from->holder};
    }
}

/* A test that was told from the command line may be told from the stack now. */
static const char *test_as_named(struct report *stored)
{
    const char *test = stored->test;
    stored->test = "";
    report_name_test(stored);
    bool was_derived = strcmp(stored->test, test) == 0;
    stored->test = test;
    return was_derived ? "" : test;
}

/* Makes the raw report, with its receipt. Its log, if it has one, is what has its findings. */
static int copy_raw(struct report *stored, struct report *report)
{
    const char *test = test_as_named(stored);
    *report = *stored;
    report->test = test;
    report->arena = (struct arena){0};
    report->has_linked_threads = report->has_deadlock = false;
    report->top = (struct report_place){0};
    report->modules = NULL;
    report->stacks = NULL;
    report->locations = NULL;
    report->threads = NULL;
    report->notes = NULL;
    report->module_count = report->stack_count = report->location_count = 0;
    report->thread_count = report->note_count = report->frame_count = 0;
    for (size_t i = 0; i < stored->module_count && report_add_module(report); i++) {
        report->modules[i] = stored->modules[i];
        report->modules[i].symbols = NULL;
    }
    for (size_t i = 0; i < stored->note_count; i++)
        report_add_note(report, stored->notes[i].key, stored->notes[i].value);
    if (!stored->log.size)
        copy_findings(stored, report);
    return report_prepare(report);
}

/* Each frame keeps its stored names unless the new ones say more. */
static void keep_frames(struct report *report, const struct report *stored, bool *has_gained)
{
    for (size_t i = 0; i < report->stack_count; i++) {
        for (size_t j = 0; j < report->stacks[i].frame_count; j++) {
            struct report_frame *frame = &report->stacks[i].frames[j];
            const struct report_frame *old = &stored->stacks[i].frames[j];
            if (compare_sources(frame->source, frame->source_count, old) != HAS_MORE)
                *frame = *old;
            else if (frame->module != REPORT_NO_MODULE)
                has_gained[frame->module] = true;
        }
    }
}

static void keep_locations(struct report *report, const struct report *stored, bool *has_gained)
{
    for (size_t i = 0; i < report->location_count; i++) {
        struct report_location *location = &report->locations[i];
        const struct report_location *old = &stored->locations[i];
        bool is_better = compare_locations(location, old) == HAS_MORE;
        if (is_better && location->module != REPORT_NO_MODULE)
            has_gained[location->module] = true;
        if (!is_better && location->placeholder)
            *location = *old;
        if (!location->field)
            location->field = old->field;
    }
}

/* Returns 1 if the resolved report has gained anything, 0, or -ENOMEM. A module that has gained
 * nothing keeps the account that its own machine gave. */
static int keep_names(struct report *report, const struct report *stored)
{
    bool *has_gained = arena_allocate(&report->arena, report->module_count + 1, sizeof *has_gained);
    if (!has_gained)
        return -ENOMEM;
    keep_frames(report, stored, has_gained);
    keep_locations(report, stored, has_gained);
    bool has_any = false;
    for (size_t i = 0; i < report->module_count; i++) {
        struct report_module *module = &report->modules[i];
        has_any |= has_gained[i];
        if (has_gained[i] || i >= stored->module_count)
            continue;
        module->problem = stored->modules[i].problem;
        if (module->symbols && !symbols_index(module->symbols)) {
            symbols_release(module->symbols);
            module->symbols = NULL;
        }
    }
    return has_any;
}

/* What a stored report was signed as, and what it would be signed as on this machine. */
struct signing {
    char signature[REPORT_SIGNATURE_SIZE], signature_v1[REPORT_SIGNATURE_SIZE];
    char earlier_signature[REPORT_SIGNATURE_SIZE];
    bool is_known_by_stem;
    uint32_t *allocations; /* of its stacks */
    const char *formerly, *here;
};

static void add_former(struct report *report, const char *signature)
{
    bool is_present =
        strcmp(signature, report->signature) == 0 || strcmp(signature, report->signature_v1) == 0;
    if (*signature && !is_present && !strstr(report->formerly, signature) &&
        strlen(report->formerly) / REPORT_SIGNATURE_SIZE + 1 < FORMER_SIGNATURES_MAX)
        report->formerly = arena_printf(&report->arena, "%s%s%s", report->formerly,
                                        *report->formerly ? " " : "", signature);
}

void report_succeed(struct report *report, const struct report *stored)
{
    report->received = stored->received;
    if (*stored->run)
        report->run = stored->run;
    struct span formers = span_of(stored->formerly);
    while (!span_is_empty(formers)) {
        struct span former = span_before(formers, " ");
        add_former(report, arena_copy_text(&report->arena, former.at, span_size(former)));
        formers.at = former.end;
        span_skip(&formers, " ");
    }
    add_former(report, stored->signature);
    add_former(report, stored->signature_v1);
}

/* A signature depends on the sources that a machine has. So names that have no bearing on it, such
 * as those of the C library, must leave it as it was stored. */
static void settle_signature(struct report *report, const struct signing *old)
{
    report->formerly = old->formerly;
    if (strcmp(report->signature, old->here) != 0) {
        add_former(report, old->signature);
        add_former(report, old->signature_v1);
        return;
    }
    memcpy(report->signature, old->signature, sizeof report->signature);
    memcpy(report->signature_v1, old->signature_v1, sizeof report->signature_v1);
    memcpy(report->earlier_signature, old->earlier_signature, sizeof report->earlier_signature);
    report->is_known_by_stem = old->is_known_by_stem;
    for (size_t i = 0; i < report->stack_count; i++)
        report->stacks[i].allocation = old->allocations[i];
    report_find_top(report);
}

/* The fields of a global are read from a file, and the program's own may be on another machine. */
static void open_for_fields(struct report *report, const struct builds *builds)
{
    for (size_t i = 0; i < report->location_count && i < WIRE_DESCRIPTORS_MAX; i++) {
        const struct report_location *location = &report->locations[i];
        if (location->kind != LOCATION_GLOBAL || location->module == REPORT_NO_MODULE)
            continue;
        struct module_file *file = &report->modules[location->module].file;
        if (file->fd < 0)
            file->fd = builds_open_debug_file(builds, &file->build_id);
    }
}

static int look_up(struct report *report, struct builds *builds)
{
    int error = 0;
    for (size_t i = 0; error == 0 && i < report->module_count; i++)
        if (report->modules[i].referenced)
            error = get_symbols(report, &report->modules[i], builds);
    if (error == 0)
        error = report_get_symbols(report, builds->cache);
    return error < 0 ? error : report_resolve(report, builds->cache);
}

/* Signs the stored report with the same times of the builds as the new one has. */
static int sign_here(struct report *stored, const struct report *report, struct signing *old)
{
    *old = (struct signing){.is_known_by_stem = stored->is_known_by_stem,
                            .formerly = stored->formerly,
                            .here = stored->signature};
    memcpy(old->signature, stored->signature, sizeof old->signature);
    memcpy(old->signature_v1, stored->signature_v1, sizeof old->signature_v1);
    memcpy(old->earlier_signature, stored->earlier_signature, sizeof old->earlier_signature);
    old->allocations = arena_allocate(&stored->arena, stored->stack_count, sizeof(uint32_t));
    if (stored->arena.failed)
        return -ENOMEM;
    for (size_t i = 0; i < stored->stack_count; i++)
        old->allocations[i] = stored->stacks[i].allocation;
    for (size_t i = 0; i < stored->module_count; i++)
        stored->modules[i].file.stamp = report->modules[i].file.stamp;
    return report_sign(stored);
}

static int try_to_finish(struct report *stored, struct builds *builds, struct report *report,
                         struct signing *old)
{
    int result = look_up(report, builds);
    if (result == 0)
        result = keep_names(report, stored);
    if (result <= 0)
        return result;
    open_for_fields(report, builds);
    int error = old->here ? 0 : sign_here(stored, report, old);
    if (error == 0)
        error = report_identify(report, builds->cache);
    if (error < 0)
        return error;
    settle_signature(report, old);
    return 1;
}

int report_finish_again(struct report *stored, struct builds *builds, struct report *report,
                        struct buffer *text, struct buffer *json)
{
    int result = may_gain(stored, builds);
    if (result <= 0 || (result = copy_raw(stored, report)) < 0)
        return result;
    if (!has_same_shape(report, stored))
        return report_fail(report, -EINVAL,
                           "its log no longer reads as the stacks that were stored");
    struct signing old = {0};
    do {
        result = try_to_finish(stored, builds, report, &old);
        if (result <= 0)
            continue;
        result = report_write(report, builds->cache, text, json);
        if (result == 0)
            return 1;
    } while (result == -EBADMSG || result == -ENODATA);
    return result;
}
