/* The look-ups of symbols by name, and of sections. */
#include "lib/index/reader.h"

int index_get_symbol(struct index *index, size_t number, struct index_symbol *symbol)
{
    if (number >= index->tables[TABLE_SYMBOLS].count)
        return checked(index, 0);
    struct view record = view_record(index, TABLE_SYMBOLS, number);
    *symbol = (struct index_symbol){
        .name = text_at(index, TABLE_SYMBOL_NAMES, column(record, SYMBOL_NAME)),
        .address = column(record, SYMBOL_ADDRESS),
        .size = column(record, SYMBOL_SIZE),
        .is_exported = column(record, SYMBOL_IS_EXPORTED),
    };
    return checked(index, 1);
}

int index_find_symbol(struct index *index, const char *name, size_t number,
                      struct index_symbol *symbol)
{
    uint32_t hash = index_hash_name(name, strlen(name));
    uint64_t end = index_count_up_to(index, TABLE_SYMBOLS, hash);
    /* Other names can have the same hash, and lie before or after. */
    for (uint64_t at = index_count_up_to(index, TABLE_SYMBOLS, hash - 1); at + number < end; at++) {
        if (index_get_symbol(index, (size_t)at, symbol) <= 0)
            break;
        if (strcmp(symbol->name, name) == 0)
            return checked(index, index_get_symbol(index, (size_t)at + number, symbol) > 0 &&
                                      strcmp(symbol->name, name) == 0);
    }
    return checked(index, 0);
}

int index_get_section(struct index *index, size_t number, struct index_section *section)
{
    if (number >= index->tables[TABLE_SECTIONS].count)
        return checked(index, 0);
    struct view record = view_record(index, TABLE_SECTIONS, number);
    *section = (struct index_section){
        .name = string_at(index, column(record, SECTION_NAME)) ?: "",
        .address = column(record, SECTION_ADDRESS),
        .size = column(record, SECTION_SIZE),
        .is_code = column(record, SECTION_IS_CODE),
    };
    return checked(index, 1);
}

uint64_t index_place_offset(struct index *index, uint64_t offset, bool is_code)
{
    struct index_section section;
    for (size_t i = 0; index_get_section(index, i, &section) > 0; i++)
        if (section.is_code == is_code && offset < section.size)
            return section.address + offset;
    return offset;
}

uint64_t index_section_offset(struct index *index, uint64_t address)
{
    struct index_section section;
    for (size_t i = 0; index->info.is_relocatable && index_get_section(index, i, &section) > 0; i++)
        if (address - section.address < section.size)
            return address - section.address;
    return address;
}
