#include "daemon/indexer/selection.h"

#include "daemon/indexer/address_scan.h"
#include "daemon/indexer/elf/symbol_table.h"

enum {
    /* How far a part reaches around its addresses. CODE_RADIUS is divided among them, since each
     * name that the part keeps costs a page fault. */
    CODE_RADIUS = 8 << 10,
    DATA_RADIUS = 16 << 10,
    /* So many rounds read only the first unit that could answer. Then all such units are read. */
    OPTIMISTIC_ROUNDS = 2,
    COMPRESSED_STEPS = 16,
};

static struct interval around(uint64_t address, uint64_t radius)
{
    return (struct interval){address > radius ? address - radius : 0,
                             address < UINT64_MAX - radius ? address + radius : UINT64_MAX, 0};
}

static void note_found(struct selection *selection, size_t number)
{
    size_t first = selection->first_found;
    while (number < first && !atomic_compare_exchange_weak(&selection->first_found, &first, number))
        continue;
}

static bool wants_unit(void *context, size_t number, struct interval extent)
{
    struct selection *selection = context;
    uint8_t *state = &selection->states.items[number];
    if (selection->is_scanning) {
        if (selection->stops_at_first && number > selection->first_found)
            return false;
        if (*state == UNIT_UNREAD &&
            !address_scan_unit(selection->module, extent, &selection->variables))
            return false;
        note_found(selection, number);
    }
    *state = UNIT_READ;
    selection->bytes_read += extent.end - extent.start;
    return true;
}

static void add_states(struct selection *selection)
{
    while (selection->states.count < selection->module->claims.unit_count)
        *VECTOR_ADD(selection->states) = UNIT_UNREAD;
}

static void complete_claims(struct selection *selection)
{
    module_claims(selection->module);
    add_states(selection);
}

static void list_unit(struct selection *selection, size_t number)
{
    struct interval extent;
    if (debug_file_get_unit(&selection->module->dwarf, number, &extent))
        intervals_add(&selection->listed, extent.start, extent.end, number);
}

static void read_listed(struct selection *selection)
{
    size_t count = selection->listed.count, threads = selection->module->request.threads;
    if (selection->is_inflating)
        threads--;
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += selection->listed.items[i].end - selection->listed.items[i].start;
    selection->module->input.share_of_thread = threads > 1 ? bytes / threads : 0;
    workers_run(selection->workers, count < threads ? count : threads);
    selection->listed.count = 0;
}

/* Whether the symbol's definition, which is the first that bears its name, is in a unit up to
 * `last`. */
static bool has_definition(const unit_vector *units, size_t last, const struct symbol *symbol)
{
    for (size_t i = 0; i <= last && i < units->count; i++) {
        for (size_t j = 0; units->items[i] && j < units->items[i]->variables.count; j++) {
            const struct unit_variable *variable = &units->items[i]->variables.items[j];
            if (variable->address == symbol->address && variable->name &&
                strstr(symbol->name, variable->name))
                return true;
        }
    }
    return false;
}

/* No table says which unit defines a variable, so the units' bytes are scanned for its address.
 * If only the symbol `single` is wanted, the scan ends at its definition. */
static void read_variable_units(struct selection *selection, const struct symbol *single)
{
    complete_claims(selection);
    AUTO_INTERVALS interval_vector users = {0};
    address_scan_table(selection->module, &selection->variables, &users);
    for (size_t i = 0; i < users.count; i++)
        selection->states.items[users.items[i].owner] = UNIT_WANTED;
    selection->is_scanning = true;
    for (size_t round = 0, first = 0;; round++) {
        for (size_t i = first; i < selection->module->claims.unit_count; i++)
            if (selection->states.items[i] != UNIT_READ)
                list_unit(selection, i);
        selection->stops_at_first = single && round < OPTIMISTIC_ROUNDS;
        selection->first_found = SIZE_MAX;
        read_listed(selection);
        if (!single || !selection->stops_at_first || selection->first_found == SIZE_MAX ||
            has_definition(&selection->workers->units, selection->first_found, single))
            break;
        first = selection->first_found + 1;
    }
    selection->is_scanning = false;
    for (size_t i = 0; i < users.count; i++)
        if (selection->states.items[users.items[i].owner] == UNIT_WANTED)
            selection->states.items[users.items[i].owner] = UNIT_UNREAD;
}

/* Adds the window of an address in data, and where its variable can start: at its symbol, or
 * without one anywhere since the last. Returns the symbol, or NULL. */
static const struct symbol *add_variable(struct selection *selection,
                                         const struct symbol_list *symbols, uint64_t address)
{
    size_t before = intervals_count_before(&symbols->flat, address + 1);
    const struct interval *last = before ? &symbols->flat.items[before - 1] : NULL;
    struct interval window = around(address, DATA_RADIUS);
    if (!last || last->end <= address) {
        intervals_add(&selection->variables, last ? last->end : 0, address + 1, 0);
        intervals_add(&selection->windows, address, address + 1, 0);
        return NULL;
    }
    const struct symbol *symbol = &symbols->symbols.items[last->owner];
    intervals_add(&selection->variables, symbol->address, symbol->address + 1, 0);
    intervals_add(&selection->windows, last->start > window.start ? last->start : window.start,
                  last->end < window.end ? last->end : window.end, 0);
    return symbol;
}

static void read_variables(struct selection *selection)
{
    const uint64_t *addresses = selection->addresses;
    size_t count = selection->address_count;
    struct module *module = selection->module;
    AUTO_INTERVALS interval_vector nearby = {0};
    for (size_t i = 0; i < count; i++)
        if (intervals_find(&module->input.data, addresses[i]))
            *VECTOR_ADD(nearby) = around(addresses[i], DATA_RADIUS);
    if (!nearby.count)
        return;
    intervals_unite(&nearby, NULL);
    struct symbol_table symbols;
    symbol_table_init(&symbols, &module->image, &module->debug_image, &nearby, &module->request);
    const struct symbol *single = NULL;
    for (size_t i = 0, asked = 0; i < count; i++) {
        if (!intervals_find(&module->input.data, addresses[i]))
            continue;
        const struct symbol *symbol = add_variable(selection, &symbols.variables, addresses[i]);
        single = !asked++ || symbol == single ? symbol : NULL;
    }
    intervals_unite(&selection->variables, NULL);
    intervals_unite(&selection->windows, NULL);
    read_variable_units(selection, single);
    symbol_table_deinit(&symbols);
}

static void add_if_it_touches(interval_vector *unread, struct interval claim, size_t unit,
                              const interval_vector *windows)
{
    if (intervals_touch(windows, claim.start, claim.end))
        intervals_add(unread, claim.start, claim.end, unit);
}

/* Sets `unread` to the claims that matter to the windows, once those hold only whole pieces. All
 * other addresses get a claim that beats every unit. */
static void list_unread(const struct selection *selection, interval_vector *unread)
{
    AUTO_INTERVALS interval_vector windows = {0};
    intervals_append(&windows, &selection->windows);
    const unit_vector *units = &selection->workers->units;
    for (size_t i = 0; i < units->count; i++) {
        for (size_t j = 0; units->items[i] && j < units->items[i]->pieces.count; j++) {
            const struct unit_piece *piece = &units->items[i]->pieces.items[j];
            if (intervals_touch(&selection->windows, piece->start, piece->end))
                intervals_add(&windows, piece->start, piece->end, 0);
        }
    }
    intervals_unite(&windows, NULL);
    unread->count = 0;
    *VECTOR_ADD(*unread) = EVERY_ADDRESS;
    intervals_unite(unread, &windows);
    const interval_vector *claims = &selection->module->claims.code;
    for (size_t i = 0; i < claims->count && windows.count; i++) {
        struct interval claim = claims->items[i];
        if (selection->states.items[claim.owner] != UNIT_READ) {
            add_if_it_touches(unread, claim, claim.owner, &windows);
        } else if (i == 0 || claims->items[i - 1].owner != claim.owner) {
            const struct unit_tables *unit = units->items[claim.owner];
            for (size_t j = 0; unit && j < unit->skipped.count; j++)
                add_if_it_touches(unread, unit->skipped.items[j], claim.owner, &windows);
        }
    }
}

static void want(struct selection *selection, size_t number)
{
    if (number >= selection->module->claims.unit_count ||
        selection->states.items[number] != UNIT_UNREAD)
        return;
    selection->states.items[number] = UNIT_WANTED;
    list_unit(selection, number);
}

/* With the largest units first, the threads end at about the same time. */
static int compare_sizes(const void *left, const void *right)
{
    const struct interval *a = left, *b = right;
    return (a->end - a->start < b->end - b->start) - (a->end - a->start > b->end - b->start);
}

/* An inline function can be claimed by every unit, and the first nearly always has it. */
static void read_code(struct selection *selection)
{
    const uint64_t *addresses = selection->addresses;
    segment_vector *segments = selection->segments;
    add_states(selection);
    AUTO_INTERVALS interval_vector unread = {0}, open = {0};
    for (int round = 0;; round++) {
        list_unread(selection, &unread);
        segments_resolve(segments, &selection->workers->units, &unread);
        open.count = 0;
        for (size_t i = 0; i < selection->address_count; i++) {
            const struct segment *segment = segments_find(segments, addresses[i]);
            if (segment && segment->is_unread) {
                want(selection, segment->unit);
                intervals_add(&open, addresses[i], addresses[i] + 1, 0);
            }
        }
        if (!selection->listed.count)
            return;
        intervals_unite(&open, NULL);
        for (size_t i = 0; round >= OPTIMISTIC_ROUNDS && i < unread.count; i++)
            if (intervals_touch(&open, unread.items[i].start, unread.items[i].end))
                want(selection, unread.items[i].owner);
        qsort(selection->listed.items, selection->listed.count, sizeof(struct interval),
              compare_sizes);
        read_listed(selection);
    }
}

/* The first unit with a function at an address wins, whatever the later ones claim. So units can be
 * read while those after them are still being inflated. */
static void read_code_in_steps(struct selection *selection)
{
    struct module *module = selection->module;
    uint64_t step = 1 + module->dwarf.sections[DEBUG_INFO].bytes.size / COMPRESSED_STEPS;
    do
        read_code(selection);
    while (claims_add_next(&module->claims, &module->dwarf, &module->input.code, step));
}

static void read_units(struct selection *selection)
{
    struct module *module = selection->module;
    /* Even with no addresses, a part says whether the module has lines. */
    while (!module->claims.has_lines &&
           claims_add_next(&module->claims, &module->dwarf, &module->input.code, 1))
        continue;
    module->input.wanted = &selection->windows;
    read_variables(selection);
    module->input.without_variables = true;
    if (selection->address_count) {
        if (module->dwarf.sections[DEBUG_INFO].inflater)
            read_code_in_steps(selection);
        complete_claims(selection);
    }
    read_code(selection);
    module->input.without_variables = false;
    module->input.share_of_thread = 0;
    module->input.wanted = NULL;
}

/* Inflating .debug_info takes longer than all else, so a second thread does nothing but that. */
static void read_or_inflate(void *context, size_t thread)
{
    struct selection *selection = context;
    struct debug_file *file = &selection->module->dwarf;
    if (thread == 0) {
        selection->is_sound = debug_file_prepare(file);
        if (selection->is_sound)
            read_units(selection);
        if (selection->is_sound && selection->address_count)
            selection->is_sound = debug_file_inflate_all(file);
        selection->is_done = true;
        return;
    }
    selection->is_inflating = true;
    while (!selection->is_done && section_advance(&file->sections[DEBUG_INFO]))
        continue;
    selection->is_inflating = false;
}

bool selection_read(struct selection *selection, struct module *module, struct workers *workers,
                    const uint64_t *addresses, size_t count, segment_vector *segments)
{
    *selection = (struct selection){.module = module,
                                    .workers = workers,
                                    .addresses = addresses,
                                    .address_count = count,
                                    .segments = segments};
    workers->listed = &selection->listed;
    workers->wants = wants_unit;
    workers->context = selection;
    for (size_t i = 0; i < count; i++)
        if (!intervals_find(&module->input.data, addresses[i]))
            *VECTOR_ADD(selection->windows) = around(addresses[i], 1 + CODE_RADIUS / count);
    intervals_unite(&selection->windows, &module->input.data);
    bool has_inflater = module->dwarf.sections[DEBUG_INFO].inflater && module->request.threads > 1;
    threads_run(has_inflater ? 2 : 1, read_or_inflate, selection);
    return selection->is_sound;
}

void selection_deinit(struct selection *selection)
{
    intervals_deinit(&selection->variables);
    intervals_deinit(&selection->windows);
    intervals_deinit(&selection->listed);
    free(selection->states.items);
}

void selection_get_coverage(const segment_vector *segments, const unit_vector *units,
                            interval_vector *coverage)
{
    AUTO_INTERVALS interval_vector open = {0};
    for (size_t i = 0; i < segments->count; i++) {
        const struct segment *segment = &segments->items[i];
        const struct unit_function *function = segment_function(segment, units);
        if (segment->is_unread || (function && function->name_is_uncertain))
            intervals_add(&open, segment->start, segment->end, 0);
    }
    coverage->count = 0;
    *VECTOR_ADD(*coverage) = EVERY_ADDRESS;
    intervals_unite(coverage, &open);
}
