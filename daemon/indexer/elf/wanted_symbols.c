/* One pass over a table of symbols, which reads no name but those of the symbols that it takes.
 *
 * It takes those that reach into a wanted range, and a few from the gap before each. There the last
 * function with a size stops all earlier ones that have none, and the last variable bounds the free
 * space after it. Taking more does no harm, so threads treat each slice of the table by itself. */
#include "daemon/indexer/elf/symbol_loader.h"
#include "daemon/indexer/elf/threads.h"
#include "lib/base/cleanup.h"

enum {
    SLICED_FROM_COUNT = 40000,
    SLICES = 2, /* each further one adds symbols from the gaps, whose names must be read */
    NAMES_MAPPED_MAX = 8,
    NAMES_KEPT_SIZE = 8 << 20, /* a table of names up to this size can stay mapped */
};

/* Stands for the STT_FILE with which the slice before ended. */
#define EARLIER_FILE UINT32_MAX

/* A symbol that may be needed, whose name has not been read. */
struct candidate {
    uint64_t address;
    size_t number; /* 0 for none */
    uint32_t file;
};

/* The addresses before a wanted range, back to the range before it. */
struct gap {
    uint64_t start, end;
    struct candidate last[2]; /* function, and variable */
};

struct slice {
    size_t first, end;
    VECTOR(struct candidate) candidates;
    uint32_t last_file;
};

struct pass {
    struct loader *loader;
    const struct source *source;
    struct interval_guide guide;
    struct slice slices[SLICES];
    size_t slice_count;
    atomic_size_t taken;
};

static struct gap *list_gaps(const interval_vector *wanted)
{
    struct gap *gaps = memory_check(calloc(wanted->count + 1, sizeof *gaps));
    for (size_t i = 0; i < wanted->count; i++) {
        gaps[i].end = wanted->items[i].start;
        gaps[i + 1].start = wanted->items[i].end;
    }
    /* One more follows all ranges, and nothing in it is needed. */
    struct gap *after = &gaps[wanted->count];
    after->end = after->last[0].address = after->last[1].address = UINT64_MAX;
    return gaps;
}

static void scan_slice(const struct pass *pass, struct slice *slice)
{
    struct loader *loader = pass->loader;
    const interval_vector *wanted = loader->wanted;
    AUTO_FREE struct gap *gaps = list_gaps(wanted);
    VECTOR(struct candidate) sizeless = {0};
    uint32_t file = EARLIER_FILE;
    for (size_t i = slice->first; i < slice->end; i++) {
        GElf_Sym entry;
        source_read_entry(pass->source, i, &entry);
        unsigned type = GELF_ST_TYPE(entry.st_info);
        file = type == STT_FILE ? entry.st_name : file;
        if (entry.st_shndx == SHN_UNDEF || type == STT_FILE)
            continue;
        /* A function's value can have the Thumb bit. */
        uint64_t start = entry.st_value - (entry.st_value & (type == STT_FUNC));
        struct gap *gap = &gaps[interval_guide_count_up_to(&pass->guide, start)];
        struct candidate candidate = {entry.st_value, i, file};
        if (start < gap->start || entry.st_value + (entry.st_size ?: 1) > gap->end) {
            *VECTOR_ADD(slice->candidates) = candidate;
            continue;
        }
        if (candidate.address < gap->last[type == STT_OBJECT].address)
            continue;
        struct symbol symbol;
        struct symbol_list *list = loader_classify(loader, pass->source, i, &entry, &symbol);
        bool is_variable = list == &loader->table->variables;
        if (list && !is_variable && !entry.st_size)
            *VECTOR_ADD(sizeless) = candidate;
        else if (list && candidate.address >= gap->last[is_variable].address)
            gap->last[is_variable] = candidate;
    }
    slice->last_file = file;
    for (size_t i = 0; i < 2 * wanted->count; i++)
        if (gaps[i / 2].last[i % 2].number)
            *VECTOR_ADD(slice->candidates) = gaps[i / 2].last[i % 2];
    for (size_t i = 0; i < sizeless.count; i++) {
        struct candidate candidate = sizeless.items[i];
        if (candidate.address >=
            gaps[intervals_count_before(wanted, candidate.address)].last[0].address)
            *VECTOR_ADD(slice->candidates) = candidate;
    }
    free(sizeless.items);
}

static void scan_slices(void *context, size_t thread)
{
    (void)thread;
    struct pass *pass = context;
    for (size_t number; (number = pass->taken++) < pass->slice_count;)
        scan_slice(pass, &pass->slices[number]);
}

/* Touching one name can map megabytes around it, so names are copied, and those pages let go. */
static void add_candidates(struct loader *loader, struct source *source, const struct slice *slice)
{
    uint32_t earlier_file = source->file;
    for (size_t i = 0; i < slice->candidates.count; i++) {
        struct candidate candidate = slice->candidates.items[i];
        source->file = candidate.file == EARLIER_FILE ? earlier_file : candidate.file;
        loader_add_symbol(loader, source, candidate.number);
        if (++loader->candidate_count % NAMES_MAPPED_MAX == 0 &&
            source->names.size > NAMES_KEPT_SIZE)
            memory_release(source->names.data, source->names.data + source->names.size);
    }
    source->file = slice->last_file == EARLIER_FILE ? earlier_file : slice->last_file;
}

void loader_add_wanted(struct loader *loader, struct source *source, size_t count)
{
    loader->copy_names = true;
    /* Even with nothing wanted, a part says whether the module has symbols. */
    size_t first = 1;
    while (first < count && !loader->table->has_symbols)
        loader_add_symbol(loader, source, first++);
    if (first >= count || !loader->wanted->count)
        return;
    struct pass pass = {.loader = loader, .source = source};
    interval_guide_init(&pass.guide, loader->wanted);
    /* The slices do not depend on the number of threads, so neither do the symbols. */
    pass.slice_count = count < SLICED_FROM_COUNT ? 1 : SLICES;
    size_t size = (count - first + pass.slice_count - 1) / pass.slice_count;
    for (size_t i = 0; i < pass.slice_count; i++, first += size)
        pass.slices[i] =
            (struct slice){.first = first, .end = first + size < count ? first + size : count};
    threads_run(loader->threads < pass.slice_count ? loader->threads : pass.slice_count,
                scan_slices, &pass);
    for (size_t i = 0; i < pass.slice_count; i++) {
        add_candidates(loader, source, &pass.slices[i]);
        free(pass.slices[i].candidates.items);
    }
}
