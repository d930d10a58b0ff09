/* The tables that are searched by name: symbols and sections. */
#include "daemon/indexer/merge.h"

static int compare_names(const struct symbol *a, const struct symbol *b)
{
    return a->name == b->name ? 0 : strcmp(a->name, b->name);
}

struct hashed_symbol {
    uint32_t hash;
    const struct symbol *symbol;
};

/* The copies that several tables have of one symbol come together, an exported one first. */
static int compare_by_address(const void *left, const void *right)
{
    const struct hashed_symbol *x = left, *y = right;
    const struct symbol *a = x->symbol, *b = y->symbol;
    if (x->hash != y->hash)
        return x->hash < y->hash ? -1 : 1;
    return compare_names(a, b)
               ?: (a->address > b->address) - (a->address < b->address)
               ?: b->is_exported - a->is_exported
                  ?: (a->size < b->size) - (a->size > b->size);
}

/* Stores those of the symbols with one name that are exported, or those that are not. */
static void store_namesakes(struct index_writer *writer, const struct hashed_symbol *first,
                            const struct hashed_symbol *end, uint64_t name, bool exported)
{
    for (const struct hashed_symbol *at = first; at < end; at++) {
        const struct symbol *symbol = at->symbol;
        if (symbol->is_exported == exported &&
            (at == first || at[-1].symbol->address != symbol->address))
            index_writer_add(writer, TABLE_SYMBOLS,
                             &(struct record){{
                                 [SYMBOL_HASH] = at->hash,
                                 [SYMBOL_NAME] = name,
                                 [SYMBOL_ADDRESS] = symbol->address,
                                 [SYMBOL_SIZE] = symbol->size,
                                 [SYMBOL_IS_EXPORTED] = exported,
                             }});
    }
}

void merge_names(struct index_writer *writer, const struct symbol_table *table)
{
    const struct symbol_list *lists[] = {&table->functions, &table->variables};
    VECTOR(struct hashed_symbol) all = {0};
    for (size_t i = 0; i < 2; i++) {
        for (size_t j = 0; j < lists[i]->symbols.count; j++) {
            const struct symbol *symbol = &lists[i]->symbols.items[j];
            *VECTOR_ADD(all) =
                (struct hashed_symbol){index_hash_name(symbol->name, symbol->name_length), symbol};
        }
    }
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, compare_by_address);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        const struct symbol *symbol = all.items[first].symbol;
        while (end < all.count && all.items[end].hash == all.items[first].hash &&
               compare_names(all.items[end].symbol, symbol) == 0)
            end++;
        uint64_t name = index_writer_add_symbol_name(writer, symbol->name, symbol->name_length);
        store_namesakes(writer, all.items + first, all.items + end, name, true);
        store_namesakes(writer, all.items + first, all.items + end, name, false);
    }
    free(all.items);
}

void merge_sections(struct index_writer *writer, struct image *image)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    for (const char *name; (name = image_next_section(image, &section, &header));) {
        bool is_loaded = (header.sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC;
        index_writer_add(writer, TABLE_SECTIONS,
                         &(struct record){{
                             [SECTION_NAME] = index_writer_add_string(writer, name),
                             [SECTION_ADDRESS] = is_loaded ? header.sh_addr : 0,
                             [SECTION_SIZE] = is_loaded ? header.sh_size : 0,
                             [SECTION_IS_CODE] = !!(header.sh_flags & SHF_EXECINSTR),
                         }});
    }
}
