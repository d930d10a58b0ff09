#include "lib/filter/locate.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/filter/offsets.h"

enum {
    /* More than the frames in libraries that lie on top of a program's own. */
    UNPLACED_BEFORE_MESSAGE = 64
};

static struct found_module *find_program(struct filter *filter, struct span build_id)
{
    const char *program = filter->options.program;
    if (span_is_empty(build_id))
        build_id = span_of(filter->fit.program_build_id);
    return program ? finder_get(filter->options.finder, span_of(program), build_id) : NULL;
}

/* The program may have been named by a link. */
bool locate_is_program(const struct filter_options *options, struct span base_name)
{
    return options->program && (span_is(base_name, options->program_name) ||
                                span_is(base_name, file_base_name(options->program)));
}

struct found_module *locate_module(struct filter *filter, const struct place *place)
{
    struct process *process = processes_current(&filter->processes);
    struct span name = place->module, base_name = span_base_name(name);
    struct span build_id =
        span_is_empty(place->build_id) ? process_find_build_id(process, name) : place->build_id;
    if (place->is_in_program || place->is_guessed || locate_is_program(&filter->options, base_name))
        return find_program(filter, build_id);
    if (base_name.at == name.at) {
        const struct markup_module *declared =
            markup_find_module(&filter->contexts, &process->key, place);
        const char *path = declared ? declared->name : process_find_path(process, name);
        name = path ? span_of(path) : name;
    }
    return finder_get(filter->options.finder, name, build_id);
}

static void warn_of_unplaced(struct filter *filter)
{
    const char *program = filter->options.program;
    if (filter->warned_of_unplaced)
        return;
    filter->warned_of_unplaced = true;
    struct found_module *module = find_program(filter, span_of(""));
    if (!program)
        log_message("the log has frames that name no module; give the program with --exe");
    else if (module && module->local.symbols)
        log_message(offsets_can_move(module) && !filter->options.load_address
                        ? "%s can be loaded anywhere, and the log does not show where it was; "
                          "give that with --load-address"
                        : "the frames that name no module are not in %s",
                    program);
}

void locate_finish(struct filter *filter)
{
    if (filter->unplaced_count && !filter->has_placed)
        warn_of_unplaced(filter);
}

static bool locate_in_program(struct filter *filter, const struct place *place,
                              struct located *found)
{
    found->module = find_program(filter, span_of(""));
    return found->module && found->module->local.symbols &&
           offsets_find_in_program(found->module, place, filter->options.load_address,
                                   &found->offset);
}

/* A module that an earlier frame has shown to be there comes first. */
static bool locate_address(struct filter *filter, const struct place *place, struct located *found)
{
    struct process *process = processes_current(&filter->processes);
    const struct process_mapping *mapping =
        process_find_mapping(process, filter->options.finder, place->address);
    struct place declared = *place;
    if (mapping)
        *found = (struct located){mapping->module, place->address - mapping->bias, NULL};
    else if (markup_locate(&filter->contexts, &process->key, true, &declared))
        *found = (struct located){locate_module(filter, &declared), declared.offset, NULL};
    else if (!locate_in_program(filter, place, found))
        return false;
    return found->module;
}

bool locate_unjudged(struct filter *filter, const struct place *place, struct located *found)
{
    *found = (struct located){0};
    if (span_is_empty(place->module) && !place->is_in_program) {
        if (!place->has_address || !locate_address(filter, place, found))
            return false;
    } else {
        *found = (struct located){locate_module(filter, place), place->offset, NULL};
        if (found->module && found->module->local.symbols)
            found->problem = offsets_find(found->module, place, &found->offset);
        if (!found->module || found->problem)
            return false;
    }
    if (found->module->local.symbols && place->has_address)
        process_add_mapping(processes_current(&filter->processes), found->module,
                            place->address - found->offset);
    return true;
}

static const struct verdict *verdicts_end(const struct filter *filter)
{
    const struct fit *fit = &filter->fit;
    bool are_valid = fit->finder_generation == filter->options.finder->generation;
    return fit->verdicts + (are_valid ? fit->count : 0);
}

static bool was_interrupted(const struct filter *filter, const struct located *found)
{
    for (const struct verdict *each = filter->fit.verdicts; each < verdicts_end(filter); each++)
        if (each->module == found->module && each->interrupted == found->offset)
            return true;
    return false;
}

/* Where the bias is unknown, as in a SUMMARY, the verdict on any process of the trace counts. */
static const char *find_refusal(const struct filter *filter, const struct place *place,
                                const struct located *found)
{
    const struct verdict *end = verdicts_end(filter);
    for (const struct verdict *verdict = filter->fit.verdicts; verdict < end; verdict++) {
        if (verdict->module != found->module)
            continue;
        if (verdict->doubted && verdict->doubted == found->offset)
            return "no call precedes the first frame's address, so it may be another build";
        bool is_own = !place->has_address || !verdict->bias || found->problem ||
                      verdict->bias == place->address - found->offset;
        if (verdict->refusal && is_own)
            return verdict->refusal;
    }
    return NULL;
}

bool locate_place(struct filter *filter, const struct place *place, struct located *found)
{
    bool is_found = locate_unjudged(filter, place, found);
    if (!is_found && !found->problem)
        return false;
    struct found_module *module = found->module;
    const char *refusal = find_refusal(filter, place, found);
    found->problem = refusal ? refusal : found->problem;
    if (!found->problem)
        return true;
    if (module->has_misfit)
        return false;
    module->has_misfit = true;
    if (place->is_guessed)
        log_message("no names for %.*s: it was not found, and its frames do not fit %s",
                    (int)span_size(place->module), place->module.at, module->name);
    else
        log_message("no names for some frames in %s: %s", module->name, found->problem);
    return false;
}

static void count_placing(struct filter *filter, const struct place *place, bool is_placed)
{
    if (!span_is_empty(place->module) || !(place->is_return || place->is_exact) ||
        !(place->has_address || place->is_in_program))
        return;
    filter->has_placed |= is_placed;
    filter->unplaced_count = is_placed ? 0 : filter->unplaced_count + 1;
    if (filter->unplaced_count == UNPLACED_BEFORE_MESSAGE)
        warn_of_unplaced(filter);
}

size_t locate_code(void *context, const struct place *place, struct module_match *match,
                   struct source_frame *frames)
{
    struct filter *filter = context;
    struct process *process = processes_current(&filter->processes);
    bool is_return = place->is_return && !process->follows_signal;
    process->follows_signal = false;
    struct located found;
    bool is_placed = locate_place(filter, place, &found);
    count_placing(filter, place, is_placed || found.problem);
    if (!is_placed)
        return 0;
    filter->has_placed |= strcmp(found.module->name, filter->options.program ?: "") == 0;
    is_return &= !was_interrupted(filter, &found);
    struct local_module *module = &found.module->local;
    size_t count = 0;
    if (module->symbols) {
        process->follows_signal = is_return && found.offset % SIGNAL_RETURN_ALIGNMENT == 0 &&
                                  local_module_find_code(module, found.offset, false, frames) &&
                                  source_is_signal_return(frames);
        if (is_return && !process->follows_signal)
            found.offset = call_site(found.module->info.machine, FRAME_RETURN, found.offset);
        count = local_module_find_code(module, found.offset, true, frames);
    }
    *match = (struct module_match){module->symbols, found.module->name, found.offset};
    return count == 1 && !frames->function && !frames->file ? 0 : count;
}

bool locate_data(void *filter, const struct place *place, struct module_match *match,
                 struct source_variable *variable)
{
    struct located found;
    if (!locate_place(filter, place, &found))
        return false;
    bool is_known = local_module_find_data(&found.module->local, found.offset, variable);
    *match = (struct module_match){found.module->local.symbols, found.module->name, found.offset};
    return is_known;
}
