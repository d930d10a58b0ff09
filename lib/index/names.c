/* The look-ups of symbols by name. */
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
