/* The indexer's own reader finds a variable's DIE, and libdw reads the types from there on. */
#include "daemon/indexer/fields.h"

#include "daemon/indexer/address_scan.h"
#include "daemon/indexer/dwarf/variables.h"
#include "daemon/indexer/elf/symbol_table.h"
#include "daemon/indexer/types/member.h"
#include "daemon/indexer/types/session.h"
#include "lib/base/cleanup.h"

struct question {
    uint64_t address;
    const struct symbol *symbol; /* NULL if it is in none, or once it is answered */
    struct buffer field;
};

struct inquiry {
    struct module *module;
    struct question *questions;
    size_t count, open_count;
    interval_vector starts; /* of the symbols */
    bool has_session;
    struct type_session session, alternate;
};

/* Without its dwz file libdw would look for one by itself, and take any. */
static Dwarf *open_module(struct inquiry *inquiry)
{
    struct module *module = inquiry->module;
    if (!inquiry->has_session && !module->missing_alternate) {
        type_session_open(&inquiry->session, &module->dwarf,
                          module->debug_image.elf ? &module->debug_image : &module->image);
        if (module->dwarf.alternate)
            type_session_open(&inquiry->alternate, &module->alternate, &module->alternate_image);
        if (inquiry->session.dwarf && inquiry->alternate.dwarf)
            dwarf_setalt(inquiry->session.dwarf, inquiry->alternate.dwarf);
    }
    inquiry->has_session = true;
    return inquiry->session.dwarf;
}

/* A linker can leave a discarded variable at the address of another, so the name must fit too. */
static void answer(struct inquiry *inquiry, const struct die *die, uint64_t start)
{
    struct unit *unit = die->unit;
    struct type_session split = {0};
    if (unit->skeleton != unit)
        type_session_open(&split, unit->file, NULL);
    Dwarf *dwarf = unit->skeleton != unit ? split.dwarf : open_module(inquiry);
    uint64_t unit_offset = (uint64_t)(unit->bytes.at - unit->file->sections[DEBUG_INFO].bytes.data);
    Dwarf_Die variable;
    const char *name =
        dwarf_offdie(dwarf, unit_offset + die->offset, &variable) ? dwarf_diename(&variable) : NULL;
    for (struct question *each = inquiry->questions;
         name && each < inquiry->questions + inquiry->count; each++) {
        if (each->symbol && each->symbol->address == start && strstr(each->symbol->name, name)) {
            member_describe(&variable, each->address - start, &each->field);
            each->symbol = NULL;
            inquiry->open_count--;
        }
    }
    if (unit->skeleton != unit)
        type_session_close(&split);
}

static void search_unit(struct inquiry *inquiry, struct unit *unit)
{
    unit_make_outline(unit);
    for (size_t i = 0; i < unit->outline.count && inquiry->open_count; i++) {
        struct die die;
        uint64_t start;
        if (unit->outline.items[i].role == ROLE_STORED_VARIABLE &&
            die_read(unit, unit->outline.items[i].offset, &die) &&
            variable_find_address(&die, inquiry->module->input.variable_offset_max, &start) &&
            intervals_find(&inquiry->starts, start))
            answer(inquiry, &die, start);
    }
}

static void search_with_split(struct inquiry *inquiry, struct unit *unit)
{
    if (!unit->dwo_name) {
        search_unit(inquiry, unit);
        return;
    }
    struct split_unit split;
    if (split_unit_open(&split, &inquiry->module->split_files, unit))
        search_unit(inquiry, &split.unit);
    split_unit_close(&split);
}

/* Units that are not compressed are first scanned for the addresses, which is much quicker. */
static void search_units(struct inquiry *inquiry)
{
    struct module *module = inquiry->module;
    bool can_scan = !debug_file_is_compressed(&module->dwarf);
    if (!debug_file_prepare(&module->dwarf))
        return;
    AUTO_INTERVALS interval_vector users = {0};
    if (can_scan)
        address_scan_table(module, &inquiry->starts, &users);
    AUTO_FREE bool *is_user =
        memory_check(calloc(can_scan ? module_claims(module)->unit_count + 1 : 1, 1));
    for (size_t i = 0; i < users.count; i++)
        is_user[users.items[i].owner] = true;
    struct unit_cache cache = {0};
    struct unit unit = {0};
    struct interval extent;
    for (size_t i = 0; inquiry->open_count && debug_file_get_unit(&module->dwarf, i, &extent);
         i++) {
        struct die root;
        if ((!can_scan || is_user[i] || address_scan_unit(module, extent, &inquiry->starts)) &&
            unit_open(&unit, &cache, &module->dwarf, extent, NULL, &root))
            search_with_split(inquiry, &unit);
    }
    unit_deinit(&unit);
    unit_cache_deinit(&cache);
}

static int compare_questions(const void *left, const void *right)
{
    const struct question *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void find_symbols(struct inquiry *inquiry, struct symbol_table *symbols)
{
    AUTO_INTERVALS interval_vector places = {0};
    for (size_t i = 0; i < inquiry->count; i++)
        intervals_add(&places, inquiry->questions[i].address, inquiry->questions[i].address + 1, 0);
    intervals_unite(&places, NULL);
    symbol_table_init(symbols, &inquiry->module->image, &inquiry->module->debug_image, &places,
                      &inquiry->module->request);
    for (struct question *each = inquiry->questions; each < inquiry->questions + inquiry->count;
         each++) {
        const struct interval *range = intervals_find(&symbols->variables.flat, each->address);
        if (!range)
            continue;
        each->symbol = &symbols->variables.symbols.items[range->owner];
        intervals_add(&inquiry->starts, each->symbol->address, each->symbol->address + 1, 0);
        inquiry->open_count++;
    }
    intervals_unite(&inquiry->starts, NULL);
}

void fields_add(struct index_writer *writer, struct module *module, const uint64_t *addresses,
                size_t count)
{
    AUTO_FREE struct question *questions = memory_check(calloc(count + 1, sizeof *questions));
    for (size_t i = 0; i < count; i++)
        questions[i].address = addresses[i];
    qsort(questions, count, sizeof *questions, compare_questions);
    struct inquiry inquiry = {module, questions, .count = count};
    struct symbol_table symbols = {0};
    if (!module->unusable && !module->info.is_relocatable)
        find_symbols(&inquiry, &symbols);
    if (inquiry.open_count)
        search_units(&inquiry);
    for (size_t i = 0; i < count; i++) {
        index_writer_add(writer, TABLE_COVERAGE, &(struct record){{questions[i].address, 1}});
        struct record record = {{[VARIABLE_ADDRESS] = questions[i].address, [VARIABLE_SIZE] = 1}};
        if (questions[i].field.size) {
            record.columns[VARIABLE_NAME] = index_writer_add_string(
                writer, memory_keep_text(&module->log.arena, memory_text_of(&questions[i].field)));
            index_writer_add(writer, TABLE_VARIABLES, &record);
        }
        buffer_deinit(&questions[i].field);
    }
    type_session_close(&inquiry.session);
    type_session_close(&inquiry.alternate);
    intervals_deinit(&inquiry.starts);
    symbol_table_deinit(&symbols);
}
