/* Reads a trace to its end, and hears each frame. */
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/filter/label.h"
#include "lib/filter/locate.h"
#include "lib/filter/lookahead.h"
#include "lib/filter/offsets.h"
#include "lib/filter/verdict.h"
#include "lib/log/dialect/dialects.h"

enum {
    TEXT_LINES_MAX = 64,   /* in a row, inside a trace or a report */
    OWN_LINES_MAX = 2,     /* of those, from the same process, after a trace's frame */
    PATCHED_BYTES_MAX = 1, /* of a process's code, as by a breakpoint */
    ATTEMPTS_MAX = 4,
};

enum step {
    STEP_GO_ON,
    STEP_END_AFTER, /* the line is the trace's last */
    STEP_END_BEFORE,
    STEP_START_OVER, /* what was found for the lines before no longer holds */
};

struct hearing {
    struct filter *filter;
    const struct log_line *first;
    bool continues;                     /* the trace that was judged last */
    uint64_t lines;                     /* up to the last that belongs to the trace */
    bool has_frames;                    /* other than a fault that is printed ahead of its trace */
    bool has_unplaced, was_placed_late; /* of the frames that have an address alone */
    unsigned text_lines, own_lines, open_reports, frames_to_end;
    /* Whether a sanitizer's stack may start at a fault, or name the owner of a local variable. */
    bool may_lack_call;
};

static bool needs_verdict(const struct log_line *line, const struct filter_options *options)
{
    /* The store looks up the frames that have their names too. */
    bool is_looked_up = line->kind == LINE_FRAME
                            ? line->naming != NAMING_DONE || options->store
                            : line->kind != LINE_TEXT && line->naming != NAMING_DONE;
    return is_looked_up && span_is_empty(line->place.build_id);
}

/* NULL if the file has changed, as when a log is followed across a rebuild. */
static struct verdict *open_verdict(struct fit *fit, struct found_module *module, uint64_t bias)
{
    struct verdict *verdict = fit->verdicts;
    for (; verdict < fit->verdicts + fit->count; verdict++)
        if (verdict->module == module && verdict->bias == bias)
            return verdict;
    *verdict = (struct verdict){module, bias, .refusal = NULL};
    fit->count++;
    return finder_is_current(module) ? verdict : NULL;
}

static struct witness *add_witness(struct hearing *hearing, const struct log_line *line)
{
    struct fit *fit = &hearing->filter->fit;
    const struct place *place = &line->place;
    struct prefix_key key;
    prefix_key_of_line(&key, line);
    bool is_frame = line->kind == LINE_FRAME;
    bool is_first = fit->witness_count == fit->earlier && !hearing->continues;
    /* It has been moved back by one byte, unless it is a return address. */
    uint64_t misalignment =
        ((place->has_address ? place->address : place->offset) + !place->is_return) %
        SIGNAL_RETURN_ALIGNMENT;
    struct witness *witness = &fit->witnesses[fit->witness_count++];
    *witness = (struct witness){
        .testimony =
            is_frame && line->frame.is_signal_return ? WITNESS_SIGNAL_RETURN : WITNESS_SILENT,
        .prefix_hash = hash_bytes(key.text, key.size),
        .starts_stack = !is_frame || (line->frame.is_numbered ? !line->frame.number : is_first),
        .is_aligned = misalignment <= !place->is_return,
        .module_hash = hash_bytes(place->module.at ?: "", span_size(place->module)),
    };
    return witness;
}

/* The kernel's line has the size of the module's code. A process can split that mapping. */
static void compare_mapping(const struct place *place, struct verdict *verdict)
{
    uint64_t size = offsets_code_size(verdict->module);
    if (place->base == BASE_FILE && verdict->module->info.code_end &&
        (place->mapping_size > size || (place->mapping_size < size && verdict_is_newer(verdict))))
        verdict->refusal =
            "the mapping in the log is not the size of its code, so it is another build";
}

static enum step hear_place(struct hearing *hearing, const struct log_line *line)
{
    struct filter *filter = hearing->filter;
    struct finder *finder = filter->options.finder;
    struct fit *fit = &filter->fit;
    const struct place *place = &line->place;
    struct witness *witness = add_witness(hearing, line);
    struct located found = {0};
    bool is_found = (line->naming != NAMING_DONE || filter->options.store) &&
                    locate_unjudged(filter, place, &found);
    if (finder->generation != fit->finder_generation)
        return STEP_START_OVER;
    hearing->was_placed_late |= hearing->has_unplaced && is_found && place->has_address;
    hearing->has_unplaced |= !is_found && place->has_address && span_is_empty(place->module);
    bool is_misplaced = found.problem == offsets_other_build;
    if (!(is_found || is_misplaced) || !found.module->local.symbols)
        return STEP_GO_ON;
    /* A symbol that has moved hides the bias, so it speaks against each process of the trace. */
    uint64_t bias = place->has_address && is_found ? place->address - found.offset : 0;
    struct verdict *verdict = witness->verdict = open_verdict(fit, found.module, bias);
    if (!verdict) {
        finder_forget(finder);
        return STEP_START_OVER;
    }
    witness->module_hash = (uintptr_t)found.module + bias;
    verdict->is_guessed |= place->is_guessed;
    if (is_misplaced) {
        witness->testimony = WITNESS_MISNAMED;
        return STEP_GO_ON;
    }
    witness_hear(found.module, line, found.offset, witness);
    bool is_top = line_is_sanitizers(line) && witness->starts_stack && hearing->may_lack_call;
    /* Seastar gives the program every address that is in no module. */
    bool is_elsewhere = place->is_in_program && found.offset > UINT32_MAX;
    if (witness->testimony != WITNESS_CONFIRMS && (is_top || is_elsewhere)) {
        witness->testimony = WITNESS_SILENT;
        witness->is_fault = is_top;
    }
    verdict->confirmations += witness->testimony == WITNESS_CONFIRMS;
    compare_mapping(place, verdict);
    return STEP_GO_ON;
}

/* The line after the kernel's has the very bytes around the fault. */
static enum step hear_kernel_code(struct fit *fit, struct span text)
{
    struct kernel_code code;
    const struct witness *fault = &fit->witnesses[fit->earlier];
    struct verdict *verdict = fault->verdict;
    uint8_t own[sizeof code.bytes];
    if (!verdict || !kernel_read_code(text, &code) ||
        !machine_code_read(verdict->module, fault->offset - code.fault, own, code.count))
        return STEP_END_BEFORE;
    size_t differences = 0;
    for (size_t i = 0; i < code.count; i++)
        differences += own[i] != code.bytes[i] &&
                       machine_code_has(verdict->module, fault->offset - code.fault + i);
    verdict->confirmations = differences <= PATCHED_BYTES_MAX;
    verdict->refusal = verdict->confirmations
                           ? NULL
                           : "the code in the log is not its own, so it is another build";
    return STEP_END_AFTER;
}

/* The reports of several processes can be mixed, so the last SUMMARY ends them. */
static enum step follow_report(struct hearing *hearing, const struct log_line *line)
{
    if (line->kind == LINE_TEXT)
        return ++hearing->text_lines > TEXT_LINES_MAX ? STEP_END_BEFORE : STEP_GO_ON;
    if (!line_is_sanitizers(line))
        return STEP_END_BEFORE;
    hearing->text_lines = 0;
    if (line->kind == LINE_HEADER && line != hearing->first) {
        hearing->open_reports++;
        hearing->may_lack_call |= line->header.is_of_signal;
    }
    hearing->may_lack_call |= line->kind == LINE_LOCATION && line->location.kind == LOCATION_STACK;
    return line->kind == LINE_SUMMARY && !--hearing->open_reports ? STEP_END_AFTER : STEP_GO_ON;
}

/* With no header, one line of its process's can be all that parts two traces. */
static bool ends_trace(struct hearing *hearing, struct span text)
{
    struct prefix_key key;
    struct prefix_reader reader;
    prefix_key_of_line(&key, hearing->first);
    prefix_reader_init(&reader, text);
    if (!hearing->has_frames || !prefix_reader_has(&reader, &key) ||
        span_is_empty(span_trim(prefix_skip(&key, text))))
        return false;
    return ++hearing->own_lines > (hearing->first->follows_header ? OWN_LINES_MAX : 0);
}

static enum step follow_trace(struct hearing *hearing, const struct log_line *line)
{
    if (line->kind == LINE_TEXT)
        return ++hearing->text_lines > TEXT_LINES_MAX || ends_trace(hearing, line->text)
                   ? STEP_END_BEFORE
                   : STEP_GO_ON;
    if (line_is_sanitizers(line) || (line->kind == LINE_HEADER && hearing->has_frames))
        return STEP_END_BEFORE;
    if (line->kind != LINE_FRAME)
        return STEP_GO_ON;
    hearing->text_lines = hearing->own_lines = 0;
    hearing->has_frames |= !line->frame.is_fault;
    hearing->frames_to_end = line->frame.frames_to_end ?: hearing->frames_to_end == 2;
    /* A dump of all threads numbers the frames of each. */
    return hearing->frames_to_end == 1 && !line->frame.is_numbered ? STEP_END_AFTER : STEP_GO_ON;
}

static enum step hear_line(struct hearing *hearing, const struct log_line *line)
{
    struct fit *fit = &hearing->filter->fit;
    if (hearing->first->dialect == &kernel_dialect && line != hearing->first)
        return hear_kernel_code(fit, line->text);
    enum step step =
        (line_is_sanitizers(hearing->first) ? follow_report : follow_trace)(hearing, line);
    if (step == STEP_END_BEFORE || line->kind == LINE_TEXT)
        return step;
    struct span id = line->program_build_id;
    if (!span_is_empty(id) && !*fit->program_build_id) {
        snprintf(fit->program_build_id, sizeof fit->program_build_id, "%.*s", (int)span_size(id),
                 id.at);
        return STEP_START_OVER;
    }
    if (line->kind != LINE_FRAME && line->naming == NAMING_DONE)
        return step;
    return hear_place(hearing, line) == STEP_START_OVER ? STEP_START_OVER : step;
}

/* Returns STEP_GO_ON if the text ends before the trace is known to. */
static enum step hear_trace(struct hearing *hearing, struct log_reader reader, struct span rest)
{
    struct fit *fit = &hearing->filter->fit;
    AUTO_BUFFER struct buffer scratch = {0};
    const char *start = rest.at;
    enum step step = hear_line(hearing, hearing->first);
    struct span text;
    for (uint64_t count = 2; step == STEP_GO_ON && span_take_line(&rest, &text); count++) {
        if (fit->count == FIT_MODULES_MAX || fit->witness_count == COUNT_OF(fit->witnesses) ||
            text.at - start >= LOOKAHEAD_SIZE) {
            fit->was_cut = true;
            return STEP_END_BEFORE;
        }
        struct log_line line;
        log_read_line(&reader, span_without_line_ending(span_without_colours(text, &scratch)),
                      &line);
        label_settle(&hearing->filter->options, &line);
        step = hear_line(hearing, &line);
        if (step != STEP_END_BEFORE && line.kind != LINE_TEXT)
            hearing->lines = count;
    }
    return step;
}

static void keep_last_witnesses(struct fit *fit)
{
    size_t kept = fit->witness_count < FIT_EARLIER_FRAMES ? fit->witness_count : FIT_EARLIER_FRAMES;
    memmove(fit->witnesses, fit->witnesses + fit->witness_count - kept,
            kept * sizeof *fit->witnesses);
    for (size_t i = 0; i < kept; i++)
        fit->witnesses[i].verdict = NULL;
    fit->earlier = fit->witness_count = kept;
}

bool fit_judge(struct filter *filter, const struct log_line *line, struct log_reader reader,
               struct span rest, bool can_wait)
{
    struct fit *fit = &filter->fit;
    struct finder *finder = filter->options.finder;
    if (filter->line_count < fit->last_line && fit->finder_generation == finder->generation)
        return true;
    if (!needs_verdict(line, &filter->options))
        return true;
    const struct process *process = processes_current(&filter->processes);
    struct hearing hearing,
        fresh = {filter,
                 line,
                 .continues = fit->was_cut && filter->line_count == fit->last_line,
                 .lines = 1,
                 .open_reports = 1,
                 .may_lack_call = process->open_reports != 1 || process->is_of_signal};
    keep_last_witnesses(fit);
    *fit->program_build_id = '\0';
    enum step step = STEP_START_OVER;
    for (int attempt = 0; attempt < ATTEMPTS_MAX && step == STEP_START_OVER; attempt++) {
        fit->count = 0;
        fit->witness_count = fit->earlier;
        fit->finder_generation = finder->generation;
        fit->was_cut = false;
        hearing = fresh;
        step = hear_trace(&hearing, reader, rest);
        /* A later frame has shown where the module of earlier ones may be. */
        if (!attempt && hearing.was_placed_late)
            step = STEP_START_OVER;
    }
    bool waits = step == STEP_GO_ON && can_wait;
    if (!waits && step != STEP_START_OVER)
        verdicts_reach(fit);
    if (waits) {
        fit->count = 0;
        fit->witness_count = fit->earlier;
        fit->was_cut = fresh.continues;
        return false;
    }
    fit->was_cut |= step == STEP_GO_ON;
    fit->last_line = filter->line_count + hearing.lines;
    return true;
}
