#include "lib/symbols/symbols.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/symbols/demangle.h"
#include "lib/symbols/internal.h"

enum {
    FIRST_TEXT_CAPACITY = 128
};

/* The forms of one string of the index. Its address is the key, so a look-up reads no text. */
struct known_text {
    const char *stored; /* NULL in a free slot */
    const char *demangled;
    const char *printable; /* of `demangled` */
    size_t printable_size;
    const char *by_llvm; /* NULL until it is asked for */
};

struct symbols *symbols_create(void)
{
    struct symbols *symbols = calloc(1, sizeof *symbols);
    if (symbols) {
        symbols->references = 1;
        symbols->source.fd = -1;
    }
    return symbols;
}

struct symbols *symbols_without_index(const char *format, ...)
{
    struct symbols *symbols = symbols_create();
    if (!symbols)
        return NULL;
    BUFFER_ADD_FORMATTED(&symbols->scratch, format);
    symbols->problem = buffer_text(&symbols->scratch);
    if (!symbols->scratch.failed)
        return symbols;
    symbols_release(symbols);
    return NULL;
}

void symbols_release(struct symbols *symbols)
{
    if (!symbols || --symbols->references > 0)
        return;
    symbols_release(symbols->fields);
    parts_deinit(&symbols->parts);
    cleanup_close(&symbols->source.fd);
    buffer_deinit(&symbols->misses);
    buffer_deinit(&symbols->scratch);
    arena_deinit(&symbols->arena);
    free(symbols->texts);
    free(symbols);
}

struct index *symbols_index(const struct symbols *symbols)
{
    return symbols->parts.count ? symbols->parts.items[0] : NULL;
}

bool symbols_are_intact(const struct symbols *symbols)
{
    for (size_t i = 0; i < symbols->parts.count; i++)
        if (!index_is_intact(symbols->parts.items[i]))
            return false;
    return true;
}

bool symbols_can_grow(const struct symbols *symbols, enum indexer_task task)
{
    return symbols->source.fd >= 0 && clock_monotonic() >= symbols->failed_until[task];
}

size_t addresses_insert(uint64_t *sorted, size_t count, uint64_t address)
{
    size_t place = 0;
    for (size_t end = count; place < end;) {
        size_t middle = place + (end - place) / 2;
        if (sorted[middle] < address)
            place = middle + 1;
        else
            end = middle;
    }
    if (place < count && sorted[place] == address)
        return count;
    memmove(sorted + place + 1, sorted + place, (count - place) * sizeof *sorted);
    sorted[place] = address;
    return count + 1;
}

/* One more than a request can hold says that there are too many. */
void symbols_note_miss(struct symbols *symbols, uint64_t address)
{
    struct buffer *misses = &symbols->misses;
    size_t count = misses->size / sizeof address;
    if (count <= INDEXER_ADDRESSES_MAX && buffer_reserve(misses, sizeof address))
        misses->size = addresses_insert((void *)misses->data, count, address) * sizeof address;
}

struct index *symbols_index_at(struct symbols *symbols, uint64_t address)
{
    if (!symbols->parts.share)
        return symbols_index(symbols);
    struct index *index = parts_find(&symbols->parts, address);
    if (!index && symbols_can_grow(symbols, INDEXER_PART))
        symbols_note_miss(symbols, address);
    return index;
}

bool symbols_have_misses(const struct symbols *symbols)
{
    return symbols->misses.size || (symbols->fields && symbols->fields->misses.size);
}

const char *symbols_problem(const struct symbols *symbols)
{
    return symbols->parts.count ? index_info(symbols_index(symbols))->problem : symbols->problem;
}

const char *symbols_problem_at(const struct symbols *symbols, uint64_t address)
{
    struct index *index = parts_find(&symbols->parts, address);
    if (index)
        return index_problem_at(index, address);
    return symbols->problem
               ?: "the file is gone or has changed, and this part of it was never read";
}

static size_t first_slot(size_t capacity, const char *stored)
{
    return (size_t)((uintptr_t)stored * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (capacity - 1);
}

void symbols_expect(const struct symbols *symbols, const char *text)
{
    if (symbols->texts)
        __builtin_prefetch(&symbols->texts[first_slot(symbols->text_capacity, text)]);
}

static struct known_text *probe(struct known_text *texts, size_t capacity, const char *stored)
{
    size_t slot = first_slot(capacity, stored);
    while (texts[slot].stored && texts[slot].stored != stored)
        slot = (slot + 1) & (capacity - 1);
    return &texts[slot];
}

static bool grow_texts(struct symbols *symbols)
{
    size_t capacity = symbols->text_capacity ? 4 * symbols->text_capacity : FIRST_TEXT_CAPACITY;
    struct known_text *texts = calloc(capacity, sizeof *texts);
    if (!texts)
        return false;
    for (size_t i = 0; i < symbols->text_capacity; i++)
        if (symbols->texts[i].stored)
            *probe(texts, capacity, symbols->texts[i].stored) = symbols->texts[i];
    free(symbols->texts);
    symbols->texts = texts;
    symbols->text_capacity = capacity;
    return true;
}

/* Copies the scratch buffer for as long as the symbols live; NULL without memory. */
static const char *keep_scratch(struct symbols *symbols)
{
    const struct buffer *scratch = &symbols->scratch;
    const char *copy = arena_copy_text(&symbols->arena, scratch->data, scratch->size);
    symbols->text_bytes += scratch->size;
    return *copy && !scratch->failed ? copy : NULL;
}

/* `text` itself if it needs no escaping, which is the rule. No data without memory. */
static struct bytes make_printable(struct symbols *symbols, const char *text)
{
    size_t size = strlen(text);
    buffer_clear(&symbols->scratch);
    escape_bytes(&symbols->scratch, ESCAPE_LINE, text, size);
    if (symbols->scratch.size != size || symbols->scratch.failed)
        text = keep_scratch(symbols);
    return (struct bytes){(const uint8_t *)text, symbols->scratch.size};
}

static const struct known_text *__attribute__((noinline)) learn(struct symbols *symbols,
                                                                const char *stored)
{
    if (2 * symbols->text_count >= symbols->text_capacity && !grow_texts(symbols))
        return NULL;
    struct known_text *known = probe(symbols->texts, symbols->text_capacity, stored);
    buffer_clear(&symbols->scratch);
    bool was_mangled =
        demangle(stored, symbols->demangles_as_llvm ? DEMANGLE_LLVM_FOR_CXX : DEMANGLE_FULL,
                 &symbols->scratch);
    const char *demangled = was_mangled ? keep_scratch(symbols) : stored;
    if (!demangled || symbols->scratch.failed)
        return NULL;
    struct bytes printable = make_printable(symbols, demangled);
    if (!printable.data)
        return NULL;
    symbols->text_count++;
    *known =
        (struct known_text){stored, demangled, (const char *)printable.data, printable.size, NULL};
    return known;
}

/* NULL without memory. */
static const struct known_text *recall(struct symbols *symbols, const char *stored)
{
    const struct known_text *known =
        symbols->text_capacity ? probe(symbols->texts, symbols->text_capacity, stored) : NULL;
    return known && known->stored ? known : learn(symbols, stored);
}

const char *symbols_demangle(struct symbols *symbols, const char *name)
{
    const struct known_text *known = name && name[0] == '_' ? recall(symbols, name) : NULL;
    return known ? known->demangled : name;
}

const char *symbols_demangle_as_llvm(struct symbols *symbols, const char *name)
{
    struct known_text *known =
        name && name[0] == '_' ? (struct known_text *)recall(symbols, name) : NULL;
    if (known && !known->by_llvm) {
        buffer_clear(&symbols->scratch);
        bool was_mangled = demangle(name, DEMANGLE_LLVM, &symbols->scratch);
        demangle_as_clang_did(&symbols->scratch, index_info(symbols_index(symbols))->clang_version);
        known->by_llvm = was_mangled ? keep_scratch(symbols) : name;
    }
    return known && known->by_llvm ? known->by_llvm : name;
}

struct bytes symbols_printable(struct symbols *symbols, const char *text, bool demangled)
{
    struct bytes printable = {0};
    if (text && !demangled && text[0] == '_') {
        printable = make_printable(symbols, text);
    } else if (text) {
        const struct known_text *known = recall(symbols, text);
        if (known)
            printable = (struct bytes){(const uint8_t *)known->printable, known->printable_size};
    }
    /* An empty line would end a reply early. */
    return printable.data && printable.size ? printable : (struct bytes){(const uint8_t *)"??", 2};
}
