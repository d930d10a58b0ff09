#include "daemon/indexer/dwarf/decoder.h"

#include "daemon/indexer/dwarf/claims.h"
#include "daemon/indexer/elf/threads.h"

enum {
    OWN_THREAD_LINE_BYTES = 100 << 10, /* a smaller line program ends before a thread has started */
};

void decoder_init(struct decoder *decoder, const struct decoder_input *input, struct arena *arena)
{
    *decoder = (struct decoder){
        .input = input,
        .cache.with_locals = input->with_locals,
        .interner = {.file = input->file, .arena = arena, .tables = &decoder->tables},
    };
}

void decoder_deinit(struct decoder *decoder)
{
#define FREE_LIST(name) free(decoder->tables.name.items);
    UNIT_TABLES_EACH(FREE_LIST)
    unit_cache_deinit(&decoder->cache);
    unit_deinit(&decoder->unit);
    line_table_deinit(&decoder->lines);
    interner_deinit(&decoder->interner);
    free(decoder->ranges.items);
    free(decoder->flat.items);
    free(decoder->extent.items);
    free(decoder->function_ranges.items);
    free(decoder->scope_function.items);
    free(decoder->function_offset.items);
}

static void start_unit(struct decoder *decoder)
{
#define CLEAR_LIST(name) decoder->tables.name.count = 0;
    UNIT_TABLES_EACH(CLEAR_LIST)
    decoder->tables.missing_dwo = NULL;
    decoder->tables.damaged = decoder->tables.has_false_variables = false;
    decoder->tables.has_lines = decoder->tables.is_from_lto = false;
    interner_start_unit(&decoder->interner);
}

static struct unit_tables *keep_tables(struct decoder *decoder)
{
    struct arena *arena = decoder->interner.arena;
    struct unit_tables *kept = memory_keep(arena, &decoder->tables, sizeof *kept);
#define KEEP_LIST(name) kept->name.items = VECTOR_KEEP(arena, decoder->tables.name);
    UNIT_TABLES_EACH(KEEP_LIST)
    return kept;
}

/* The two passes over a unit, which take most of the time, and do not depend on each other. */
struct passes {
    struct decoder *decoder;
    struct unit *unit;
    atomic_int taken;
    bool lines_are_sound;
};

static void run_passes(void *context, size_t thread)
{
    (void)thread;
    struct passes *passes = context;
    struct decoder *decoder = passes->decoder;
    for (int pass; (pass = passes->taken++) < 2;) {
        if (pass == 0)
            unit_make_outline(passes->unit);
        else
            passes->lines_are_sound =
                line_table_decode(&decoder->lines, line_header_of(passes->unit),
                                  &decoder->input->code, decoder->wanted);
    }
}

static void decode_dies(struct decoder *decoder, struct unit *unit)
{
    struct passes passes = {.decoder = decoder, .unit = unit};
    size_t line_bytes = cursor_left(&line_header_of(unit)->program);
    uint64_t share = decoder->input->share_of_thread;
    bool is_last_to_end = share && cursor_left(&unit->skeleton->bytes) >= share;
    threads_run(is_last_to_end && line_bytes >= OWN_THREAD_LINE_BYTES ? 2 : 1, run_passes, &passes);
    decoder->tables.damaged |= !passes.lines_are_sound;
    decoder_add_functions(decoder, unit);
    decoder_add_variables(decoder, unit);
    decoder_add_pieces(decoder, unit);
    decoder->tables.damaged |= unit->damaged;
}

/* dwz moves what units have in common to partial units, which can have variables but no code. */
static struct unit_tables *decode_partial(struct decoder *decoder, struct unit *unit)
{
    unit_make_outline(unit);
    decoder_add_variables(decoder, unit);
    decoder->tables.damaged = unit->damaged;
    return unit->damaged || decoder->tables.variables.count ? keep_tables(decoder) : NULL;
}

/* Without its .dwo file a skeleton still has the lines, and sometimes the inlined calls. */
static void decode_split(struct decoder *decoder, struct unit *skeleton)
{
    struct split_unit split;
    bool found = split_unit_open(&split, decoder->input->split_files, skeleton);
    decode_dies(decoder, found ? &split.unit : skeleton);
    if (!found)
        decoder->tables.missing_dwo = intern_text(&decoder->interner, skeleton->dwo_name);
    for (size_t i = 0; i < split.log.steps.count; i++) {
        struct index_search step = split.log.steps.items[i];
        step.path = intern_text(&decoder->interner, step.path);
        *VECTOR_ADD(decoder->tables.searches) = step;
    }
    split_unit_close(&split);
}

/* Only a unit with a flaw keeps its claims, to say where the flaw may matter. */
static struct unit_tables *keep_with_claims(struct decoder *decoder)
{
    struct unit_tables *tables = &decoder->tables;
    if (unit_has_flaw(tables) && decoder->claims_everything)
        *VECTOR_ADD(tables->claims) = EVERY_ADDRESS;
    else if (unit_has_flaw(tables))
        intervals_append(&tables->claims, &decoder->extent);
    return keep_tables(decoder);
}

struct unit_tables *decoder_run(struct decoder *decoder, struct interval extent)
{
    struct unit *unit = &decoder->unit;
    struct die root;
    start_unit(decoder);
    if (!unit_open(unit, &decoder->cache, decoder->input->file, extent, NULL, &root)) {
        decoder->tables.damaged = decoder->claims_everything = true;
        return unit_is_padding(extent) ? NULL : keep_with_claims(decoder);
    }
    if (root.abbreviation->tag == DW_TAG_partial_unit)
        return decode_partial(decoder, unit);
    if (!unit_can_have_code(&root))
        return NULL;
    decoder->ranges.count = 0;
    decoder->claims_everything = !claims_read(&root, &decoder->input->code, 0, &decoder->ranges);
    intervals_flatten(&decoder->ranges, &decoder->extent);
    decoder->tables.has_lines =
        (decoder->claims_everything || decoder->extent.count) && line_program_exists(unit);
    decoder->tables.is_from_lto = strcmp(die_string(&root, SLOT_NAME) ?: "", "<artificial>") == 0;
    decoder->wanted = decoder->claims_everything ? NULL : decoder->input->wanted;
    /* A unit that only refers to a Clang module has a .dwo name too, but no lines. */
    if (unit->dwo_name && unit->has_line_table && decoder->input->split_files)
        decode_split(decoder, unit);
    else
        decode_dies(decoder, unit);
    decoder->tables.damaged |= unit->damaged;
    return keep_with_claims(decoder);
}
