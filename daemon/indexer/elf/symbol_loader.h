/* What symbol_table.c shares with wanted_symbols.c, which picks the symbols for a part. */
#pragma once

#include "daemon/indexer/elf/symbol_table.h"
#include "lib/index/index.h"

/* One table of symbols in a file. */
struct source {
    struct image *image;
    struct bytes entries, names;
    struct bytes versions;         /* two bytes for each entry, or none */
    struct bytes extended_indexes; /* four bytes for each entry, or none */
    bool is_dynamic;
    bool is_native; /* its entries are laid out as GElf_Sym is */
    uint32_t file;  /* the name of the latest STT_FILE */
};

struct loader {
    struct symbol_table *table;
    struct image *module;
    const interval_vector *wanted;
    bool has_dynamic_table;
    bool copy_names;
    unsigned threads;
    size_t candidate_count;
    VECTOR(GElf_Shdr) sections; /* of the image that is being read */
};

GElf_Sym source_read_foreign_entry(const struct source *source, size_t number);

static inline void source_read_entry(const struct source *source, size_t number, GElf_Sym *entry)
{
    if (source->is_native)
        memcpy(entry, source->entries.data + number * sizeof *entry, sizeof *entry);
    else
        *entry = source_read_foreign_entry(source, number);
    entry->st_value = index_untag(source->image->header.e_machine, entry->st_value);
}

/* Sets the symbol's place and returns its list, or NULL if it names neither code nor data. It reads
 * no name. */
struct symbol_list *loader_classify(struct loader *loader, const struct source *source,
                                    size_t number, const GElf_Sym *entry, struct symbol *symbol);

void loader_add_symbol(struct loader *loader, struct source *source, size_t number);

/* Adds those of the `count` symbols that decide the names of the wanted addresses. */
void loader_add_wanted(struct loader *loader, struct source *source, size_t count);
