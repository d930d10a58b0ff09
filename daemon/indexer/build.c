#include "daemon/indexer/build.h"

#include <elfutils/libdwelf.h>

#include "daemon/base/file.h"
#include "daemon/indexer/merge.h"

enum {
    /* Each step in the log costs every user of the index a stat. A .dwo file that was read without
     * fault need not be watched, as its id vouches for it, so only the first few are logged. */
    FOUND_DWO_FILES_LOGGED = 8,
    PREPARE_HEAP_FROM_SIZE = 3 << 20, /* of the module and its debug file */
};

struct build {
    const struct build_request *request;
    struct index_info info;
    struct image module, debug_image, alternate_image;
    bytes_vector code;
    struct search_log log;
    const char *missing_alternate; /* the name of the dwz file, if it was not found */
    struct debug_file dwarf, alternate;
    struct split_files split_files;
    struct decoder_input input;
    struct workers workers;
    struct symbol_table symbols;
    struct buffer problem;
};

static void open_debug_info(struct build *build)
{
    const struct build_request *request = build->request;
    struct image *image = &build->module;
    const char *path = request->real_path;
    if (!image_has_dwarf(image)) {
        const char *found = search_debug_file(request, image, &build->log, &build->debug_image);
        image = found ? &build->debug_image : image;
        path = found ? found : path;
    }
    struct debug_file_options options = {.with_locals = request->with_locals};
    debug_file_init(&build->dwarf, image, options);
    if (image_has_dwarf(image))
        build->missing_alternate =
            search_alternate_file(request, image, path, &build->log, &build->alternate_image);
    if (build->alternate_image.elf) {
        debug_file_init(&build->alternate, &build->alternate_image, options);
        build->alternate.is_shared = true;
        build->dwarf.alternate = &build->alternate;
    }
    split_files_init(&build->split_files, request, path);
    build->input = (struct decoder_input){.file = &build->dwarf,
                                          .split_files = &build->split_files,
                                          .with_locals = request->with_locals};
    build->input.has_global_entries = image->header.e_machine == EM_PPC64;
    build->input.is_from_gold = image_find_section(&build->module, ".note.gnu.gold-version").size;
    image_get_layout(image, &build->input.code, &build->input.data);
}

static uint16_t find_clang_version(struct image *image)
{
    static const char mark[] = "clang version ";
    unsigned long highest = 0;
    struct cursor comments = cursor_over(image_find_section(image, ".comment"));
    while (cursor_left(&comments)) {
        const char *found = strstr(cursor_string(&comments), mark);
        unsigned long version = found ? strtoul(found + strlen(mark), NULL, 10) : 0;
        highest = version > highest && version <= UINT16_MAX ? version : highest;
    }
    return (uint16_t)highest;
}

/* All that does not come from DWARF. It runs beside the decoding of units. */
static void read_module(void *context)
{
    struct build *build = context;
    struct index_info *info = &build->info;
    symbol_table_init(&build->symbols, &build->module, &build->debug_image,
                      build->request->reverse);
    info->has_symbols =
        build->symbols.functions.symbols.count || build->symbols.variables.symbols.count;
    image_get_load_span(&build->module, &info->load_start, &info->load_end);
    info->clang_version = find_clang_version(&build->module);
    if (!info->clang_version && build->debug_image.elf)
        info->clang_version = find_clang_version(&build->debug_image);
}

static void checksum_code(void *context)
{
    struct build *build = context;
    build->info.code_checksum = image_checksum(&build->code);
}

static void __attribute__((format(printf, 2, 3))) add_problem(struct build *build,
                                                              const char *format, ...)
{
    buffer_add_text(&build->problem, build->problem.size ? "; " : "");
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&build->problem, format, arguments);
    va_end(arguments);
}

static void explain_missing_dwarf(struct build *build)
{
    for (size_t i = 0; i < build->log.steps.count; i++) {
        const struct index_search *step = &build->log.steps.items[i];
        if (step->outcome == SEARCH_REJECTED) {
            add_problem(build, "its debug file %s was rejected: %s", file_base_name(step->path),
                        step->detail);
            return;
        }
    }
    GElf_Word crc;
    const char *link = dwelf_elf_gnu_debuglink(build->module.elf, &crc);
    if (build->debug_image.elf)
        add_problem(build, "its debug file has symbols but no DWARF");
    else if (link)
        add_problem(build, "its debug file %s was not found", link);
    else if (build->symbols.has_full_table)
        add_problem(build, "it has no debug info: it was built without -g, or stripped");
    else
        add_problem(build, "it is stripped, and no debug file was found");
}

static void explain_units(struct build *build)
{
    const unit_vector *units = &build->workers.units;
    size_t damaged = build->dwarf.is_cut_short, missing = 0;
    const char *first_missing = NULL;
    for (size_t i = 0; i < units->count; i++) {
        const struct unit_tables *unit = units->items[i];
        damaged += unit && unit->damaged;
        if (unit && unit->missing_dwo && !missing++)
            first_missing = file_base_name(unit->missing_dwo);
    }
    if (damaged)
        add_problem(build, "its DWARF is damaged or unsupported in %zu %s", damaged,
                    damaged == 1 ? "unit" : "units");
    if (missing == 1)
        add_problem(build, "its split DWARF file %s is missing or stale", first_missing);
    else if (missing)
        add_problem(build, "%zu of its split DWARF files are missing or stale, such as %s", missing,
                    first_missing);
}

static void explain(struct build *build)
{
    if (build->module.damaged)
        add_problem(build, "the file is truncated or damaged");
    if (build->debug_image.damaged || build->alternate_image.damaged)
        add_problem(build, "its debug file is truncated or damaged");
    if (build->missing_alternate)
        add_problem(build, "its dwz file %s is missing or stale", build->missing_alternate);
    if (build->workers.inflation_failed)
        add_problem(build, "its compressed debug info is damaged");
    else
        explain_units(build);
    if (build->info.has_lines || build->problem.size)
        return;
    if (!build->dwarf.sections[DEBUG_INFO].bytes.size)
        explain_missing_dwarf(build);
    else
        add_problem(build, "its debug info has no line numbers");
}

static void store_searches(struct index_writer *writer, const struct index_search *steps,
                           size_t count)
{
    for (size_t i = 0; i < count; i++)
        index_writer_add_search(writer, &steps[i]);
}

static void store_dwo_searches(struct index_writer *writer, const unit_vector *units)
{
    for (size_t i = 0, found = 0; i < units->count; i++) {
        const struct unit_tables *unit = units->items[i];
        if (unit && unit->searches.count &&
            (unit->missing_dwo || unit->damaged || found++ < FOUND_DWO_FILES_LOGGED))
            store_searches(writer, unit->searches.items, unit->searches.count);
    }
}

static void index_module(struct build *build, struct index_writer *writer)
{
    open_debug_info(build);
    /* The checksum only tells apart modules that share a build-id. */
    if (build->module.build_id.size)
        image_get_code(&build->module, &build->code);
    if (build->module.bytes.size + build->debug_image.bytes.size >= PREPARE_HEAP_FROM_SIZE)
        memory_prepare_heap();
    build->workers = (struct workers){.input = &build->input,
                                      .reverse = build->request->reverse,
                                      .side_jobs = {read_module, checksum_code},
                                      .context = build};
    workers_run(&build->workers, build->request->threads);
    split_files_finish(&build->split_files);

    /* First, so that these strings lie together: every use of the index reads them. */
    const unit_vector *units = &build->workers.units;
    store_searches(writer, build->log.steps.items, build->log.steps.count);
    store_searches(writer, build->split_files.log.steps.items, build->split_files.log.steps.count);
    store_dwo_searches(writer, units);

    build->info.has_lines = merge_code(writer, units, &build->symbols.functions);
    symbol_list_deinit(&build->symbols.functions);
    merge_variables(writer, units, &build->symbols.variables);
    symbol_list_deinit(&build->symbols.variables);
    explain(build);
    /* A wreck counts as unreadable, so that every tool says what is wrong with it. */
    if (!build->module.damaged || build->info.has_lines || build->info.has_symbols)
        build->info.machine = build->module.header.e_machine;
}

static void build_deinit(struct build *build)
{
    workers_deinit(&build->workers);
    symbol_table_deinit(&build->symbols);
    split_files_deinit(&build->split_files);
    debug_file_deinit(&build->dwarf);
    debug_file_deinit(&build->alternate);
    free(build->code.items);
    free(build->input.code.items);
    free(build->input.data.items);
    search_log_deinit(&build->log);
    image_close(&build->module);
    image_close(&build->debug_image);
    image_close(&build->alternate_image);
    buffer_deinit(&build->problem);
}

int indexer_build(const struct build_request *request, int output_fd)
{
    struct build build = {.request = request};
    struct index_writer writer;
    index_writer_init(&writer);
    const char *unusable = image_open(&build.module, request->module_fd);
    if (unusable) {
        add_problem(&build, "%s", unusable);
    } else {
        build.info.is_64_bit = build.module.header.e_ident[EI_CLASS] == ELFCLASS64;
        build.info.build_id = build.module.build_id;
        if (build.module.header.e_type == ET_EXEC || build.module.header.e_type == ET_DYN)
            index_module(&build, &writer);
        else
            add_problem(&build, "it is neither an executable nor a shared library");
    }
    build.info.problem = memory_text_of(&build.problem);
    int error = index_writer_finish(&writer, &build.info, output_fd);
    index_writer_deinit(&writer);
    build_deinit(&build);
    return error;
}
