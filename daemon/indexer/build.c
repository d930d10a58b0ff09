#include "daemon/indexer/build.h"

#include <errno.h>

#include "daemon/indexer/fields.h"
#include "daemon/indexer/merge.h"
#include "daemon/indexer/problems.h"
#include "daemon/indexer/selection.h"

enum {
    /* Each step in the log costs every user of the index a stat. A .dwo file that was read without
     * fault need not be watched, as its id vouches for it, so only the first few are logged. */
    FOUND_DWO_FILES_LOGGED = 8,
    PREPARE_HEAP_FROM_SIZE = 3 << 20,     /* of the module and its debug file */
    LEAST_SHARE = INDEX_WHOLE_SHARE / 64, /* for what a part costs beside its units */
    INFLATING_SHARE = INDEX_WHOLE_SHARE / 2,
};

struct build {
    struct module *module;
    struct index_info info;
    struct index_writer writer;
    struct workers workers;
    bool inflation_failed;
    segment_vector segments;
    struct symbol_table symbols;
    struct buffer problem, unit_problems;
};

#define AUTO_BUILD __attribute__((cleanup(build_deinit)))

static void build_init(struct build *build, struct module *module)
{
    *build =
        (struct build){.module = module, .info = module->info, .workers.input = &module->input};
    index_writer_init(&build->writer);
}

static void build_deinit(struct build *build)
{
    index_writer_deinit(&build->writer);
    workers_deinit(&build->workers);
    free(build->segments.items);
    symbol_table_deinit(&build->symbols);
    buffer_deinit(&build->problem);
    buffer_deinit(&build->unit_problems);
}

static void store_steps(struct index_writer *writer, const struct index_search *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        index_writer_add_search(writer, &steps[i]);
}

static void store_searches(struct build *build)
{
    const struct search_log *own = &build->module->log, *packages = &build->module->split_files.log;
    store_steps(&build->writer, own->steps.items, own->steps.count);
    store_steps(&build->writer, packages->steps.items, packages->steps.count);
    for (size_t i = 0, found = 0; i < build->workers.units.count; i++) {
        const struct unit_tables *unit = build->workers.units.items[i];
        if (unit && unit->searches.count &&
            (unit_has_flaw(unit) || found++ < FOUND_DWO_FILES_LOGGED))
            store_steps(&build->writer, unit->searches.items, unit->searches.count);
    }
}

/* `variables` are the addresses at which DWARF's are wanted; NULL in a whole index. */
static void merge(struct build *build, const interval_vector *variables)
{
    struct module *module = build->module;
    const unit_vector *units = &build->workers.units;
    /* First, so that these strings lie together: every use of the index reads them. */
    store_searches(build);
    struct naming naming = {.symbols = &build->symbols.functions,
                            .units = units,
                            .has_all_units = !variables,
                            .linker_can_fold = module->linker_can_fold};
    merge_code(&build->writer, &build->segments, &naming);
    naming_deinit(&naming);
    symbol_list_deinit(&build->symbols.functions);
    merge_variables(&build->writer, units, &build->symbols.variables, variables);
    symbol_list_deinit(&build->symbols.variables);
    if (build->info.is_relocatable)
        merge_sections(&build->writer, &module->image);

    struct index_info *info = &build->info;
    info->has_symbols = build->symbols.has_symbols;
    if (build->inflation_failed)
        buffer_add_text(&build->problem, "its compressed debug info is damaged");
    problems_describe_module(module, &build->symbols, info->has_lines, &build->problem);
    problems_describe_units(units->items, units->count, &build->unit_problems);
    /* A file of which nothing could be read counts as unreadable, so that every tool says what is
     * wrong with it. */
    if (!module->image.damaged || info->has_lines || info->has_symbols)
        info->machine = module->image.header.e_machine;
}

static int finish(struct build *build, int output_fd)
{
    build->info.problem = build->module->unusable ?: memory_text_of(&build->problem);
    build->info.unit_problems = memory_text_of(&build->unit_problems);
    return index_writer_finish(&build->writer, &build->info, output_fd);
}

/* These two run beside the decoding of units. */
static void read_all_symbols(void *context)
{
    struct build *build = context;
    struct module *module = build->module;
    symbol_table_init(&build->symbols, &module->image, &module->debug_image, NULL,
                      &module->request);
}

static void checksum_code(void *context)
{
    struct build *build = context;
    if (build->info.build_id.size)
        build->info.code_checksum = image_checksum(&build->module->code);
}

static int build_names(struct build *build, int output_fd)
{
    struct module *module = build->module;
    read_all_symbols(build);
    store_searches(build);
    merge_names(&build->writer, &build->symbols);
    merge_sections(&build->writer, &module->image);
    build->info.has_symbols = build->symbols.has_symbols;
    build->info.machine = module->image.header.e_machine;
    return finish(build, output_fd);
}

static void prepare_heap(const struct module *module)
{
    if (module->image.bytes.size + module->debug_image.bytes.size >= PREPARE_HEAP_FROM_SIZE)
        memory_prepare_heap();
}

int build_whole(struct module *module, int output_fd)
{
    AUTO_BUILD struct build build;
    build_init(&build, module);
    if (module->unusable)
        return finish(&build, output_fd);
    if (module->request.kind == INDEX_OF_NAMES)
        return build_names(&build, output_fd);
    prepare_heap(module);
    build.workers = (struct workers){.input = &module->input,
                                     .reverse = module->request.reverse,
                                     .side_jobs = {read_all_symbols, checksum_code},
                                     .context = &build};
    workers_run(&build.workers, module_is_small(module) ? 1 : module->request.threads);
    build.inflation_failed = !debug_file_inflate_all(&module->dwarf);
    if (build.inflation_failed)
        build.workers.units.count = 0;
    split_files_finish(&module->split_files);
    const unit_vector *units = &build.workers.units;
    for (size_t i = 0; i < units->count; i++)
        build.info.has_lines |= units->items[i] && units->items[i]->has_lines;
    segments_resolve(&build.segments, units, &(interval_vector){0});
    merge(&build, NULL);
    return finish(&build, output_fd);
}

/* A function is named by the symbols at its entry, which for a cold part lies far away. */
static void read_wanted_symbols(struct build *build, const struct selection *selection)
{
    AUTO_INTERVALS interval_vector wanted = {0};
    selection_get_coverage(&build->segments, &build->workers.units, &wanted);
    intervals_append(&wanted, &selection->variables);
    for (size_t i = 0; i < build->segments.count; i++) {
        const struct unit_function *function =
            segment_function(&build->segments.items[i], &build->workers.units);
        if (function)
            intervals_add(&wanted, function->entry, function->entry + 1, 0);
    }
    intervals_unite(&wanted, NULL);
    struct module *module = build->module;
    symbol_table_init(&build->symbols, &module->image, &module->debug_image, &wanted,
                      &module->request);
}

static bool store_coverage(struct build *build, const uint64_t *addresses, size_t count)
{
    AUTO_INTERVALS interval_vector coverage = {0};
    selection_get_coverage(&build->segments, &build->workers.units, &coverage);
    for (size_t i = 0; i < coverage.count; i++) {
        struct interval range = coverage.items[i];
        index_writer_add(&build->writer, TABLE_COVERAGE,
                         &(struct record){{range.start, range.end - range.start}});
    }
    for (size_t i = 0; i < count; i++)
        if (addresses[i] != UINT64_MAX && !intervals_find(&coverage, addresses[i]))
            return false;
    return true;
}

int build_part(struct module *module, const uint64_t *addresses, size_t count, int output_fd)
{
    /* MiniDebugInfo is only symbols, and unpacking them is most of the work for the whole. */
    if (module->unusable || module->info.is_relocatable ||
        image_section_size(&module->image, ".gnu_debugdata"))
        return -ERANGE;
    prepare_heap(module);
    AUTO_BUILD struct build build;
    build_init(&build, module);
    __attribute__((cleanup(selection_deinit))) struct selection selection;
    if (!selection_read(&selection, module, &build.workers, addresses, count, &build.segments))
        return -ERANGE;
    read_wanted_symbols(&build, &selection);
    build.info.has_lines = module->claims.has_lines;
    uint64_t all_bytes = module->dwarf.sections[DEBUG_INFO].bytes.size ?: 1;
    build.info.share =
        (uint16_t)(LEAST_SHARE + selection.bytes_read * INDEX_WHOLE_SHARE / all_bytes);
    if (count && !module->is_inflated && debug_file_is_compressed(&module->dwarf)) {
        module->is_inflated = true;
        build.info.share += INFLATING_SHARE;
    }
    merge(&build, &selection.variables);
    return store_coverage(&build, addresses, count) ? finish(&build, output_fd) : -ERANGE;
}

int build_fields(struct module *module, const uint64_t *addresses, size_t count, int output_fd)
{
    AUTO_BUILD struct build build;
    build_init(&build, module);
    fields_add(&build.writer, module, addresses, count);
    store_searches(&build);
    build.info.share = 1;
    return finish(&build, output_fd);
}
