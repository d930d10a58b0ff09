#include "daemon/indexer/dwarf/claims.h"

#include "daemon/indexer/dwarf/lists.h"
#include "daemon/indexer/elf/threads.h"

enum {
    PADDING_MAX = 16,
    BATCH_UNITS = 8,
    /* Touching a first DIE can map megabytes around it, so .debug_info is unmapped in steps of this
     * size. The other sections are much smaller. */
    UNMAPPED_SIZE = 16 << 20,
    RELEASE_BATCHES = 128,
};

/* Threads take the units in batches, and each batch gets claims of its own. */
struct pass {
    struct debug_file *file;
    const interval_vector *code;
    size_t first_unit;
    bool has_lines; /* is known already */
    atomic_size_t taken;
    pthread_mutex_t lock; /* for the batches */
    VECTOR(struct claims) batches;
};

bool claims_read(const struct die *root, const interval_vector *code, size_t owner,
                 interval_vector *ranges)
{
    struct unit *unit = root->unit;
    lists_add_ranges(root, code, owner, ranges);
    if (unit->damaged)
        return false;
    /* Strict DWARF 2 has no lists, so there a unit cannot name a second section. */
    if (die_has(root, SLOT_RANGES) || (die_has(root, SLOT_HIGH_PC) && unit->format.version > 2))
        return true;
    unit_open_rest(unit);
    return !unit->abbreviations->has_code && !line_program_exists(unit);
}

/* A unit can have a range for each function. Claiming their padding too costs at worst a unit that
 * is read in vain. */
static void join_from(interval_vector *ranges, size_t first)
{
    struct interval *items = ranges->items;
    size_t last = first;
    for (size_t i = first + 1; i < ranges->count; i++) {
        if (items[i].start >= items[last].end && items[i].start - items[last].end < PADDING_MAX)
            items[last].end = items[i].end;
        else
            items[++last] = items[i];
    }
    ranges->count = first < ranges->count ? last + 1 : first;
}

static void add_unit(struct claims *claims, struct unit *unit, struct debug_file *file,
                     const interval_vector *code, struct interval extent, size_t number)
{
    size_t before = claims->code.count;
    claims->unit_count++;
    struct die root;
    bool is_open = unit_open_root(unit, file, extent, &root);
    if (is_open)
        intervals_add(&claims->address_bases, unit->address_base, 0, number);
    claims->skeleton_count += is_open && die_has(&root, SLOT_DWO_NAME);
    if (is_open ? !unit_can_have_code(&root) : unit_is_padding(extent))
        return;
    if (!is_open || !claims_read(&root, code, number, &claims->code))
        intervals_add(&claims->code, EVERY_ADDRESS.start, EVERY_ADDRESS.end, number);
    join_from(&claims->code, before);
    if (is_open && !claims->has_lines && claims->code.count > before)
        claims->has_lines = line_program_exists(unit);
}

bool claims_add_next(struct claims *claims, struct debug_file *file, const interval_vector *code,
                     uint64_t size)
{
    struct unit unit = {0};
    struct interval extent;
    uint64_t added = 0;
    while (added < size && debug_file_get_unit(file, claims->unit_count, &extent)) {
        add_unit(claims, &unit, file, code, extent, claims->unit_count);
        added += extent.end - extent.start;
    }
    unit_deinit(&unit);
    return added;
}

static void hand_in(struct pass *pass, size_t number, const struct claims *batch)
{
    pthread_mutex_lock(&pass->lock);
    while (pass->batches.count <= number)
        *VECTOR_ADD(pass->batches) = (struct claims){0};
    pass->batches.items[number] = *batch;
    pthread_mutex_unlock(&pass->lock);
}

/* Returns false after the last unit. */
static bool read_batch(struct pass *pass, struct unit *unit)
{
    size_t number = pass->taken++, first = pass->first_unit + number * BATCH_UNITS;
    struct claims batch = {.has_lines = pass->has_lines};
    struct interval extent;
    /* Asking for the last one first lists them all under one hold of the file's lock. */
    debug_file_get_unit(pass->file, first + BATCH_UNITS - 1, &extent);
    for (size_t i = first; i < first + BATCH_UNITS && debug_file_get_unit(pass->file, i, &extent);
         i++) {
        add_unit(&batch, unit, pass->file, pass->code, extent, i);
        section_unmap(&pass->file->sections[DEBUG_INFO],
                      extent.start - extent.start % UNMAPPED_SIZE,
                      extent.end - extent.end % UNMAPPED_SIZE);
    }
    if ((number + 1) % RELEASE_BATCHES == 0)
        debug_file_release(pass->file);
    hand_in(pass, number, &batch);
    return batch.unit_count == BATCH_UNITS;
}

static void read_batches(void *context, size_t thread)
{
    (void)thread;
    struct pass *pass = context;
    struct unit unit = {0};
    while (read_batch(pass, &unit))
        continue;
    unit_deinit(&unit);
}

void claims_add_rest(struct claims *claims, struct debug_file *file, const interval_vector *code,
                     unsigned threads)
{
    struct pass pass = {.file = file,
                        .code = code,
                        .first_unit = claims->unit_count,
                        .has_lines = claims->has_lines,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    if (debug_file_prepare(file))
        threads_run(threads, read_batches, &pass);
    for (size_t i = 0; i < pass.batches.count; i++) {
        struct claims *batch = &pass.batches.items[i];
        claims->unit_count += batch->unit_count;
        claims->has_lines |= batch->has_lines;
        claims->skeleton_count += batch->skeleton_count;
        intervals_append(&claims->code, &batch->code);
        intervals_append(&claims->address_bases, &batch->address_bases);
        claims_deinit(batch);
    }
    free(pass.batches.items);
    intervals_sort(&claims->address_bases);
    claims->is_complete = true;
}

void claims_deinit(struct claims *claims)
{
    intervals_deinit(&claims->code);
    intervals_deinit(&claims->address_bases);
}
