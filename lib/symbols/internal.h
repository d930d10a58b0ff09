/* The inside of a module's symbols, for the cache, which makes them and lets them grow. */
#pragma once

#include "lib/base/arena.h"
#include "lib/index/parts.h"
#include "lib/symbols/symbols.h"
#include "proto/indexer.h"

/* An open module, as a job needs it. */
struct module_source {
    int fd; /* -1 if there is none */
    struct file_stamp stamp;
    enum index_kind kind;
    const char *label;
};

struct symbols {
    size_t references;
    struct parts parts;
    const char *problem; /* why there is no index, or no further part */
    bool demangles_as_llvm;
    struct known_text *texts;
    size_t text_capacity, text_count, text_bytes;
    struct buffer scratch;
    struct arena arena;

    /* While the index is partial. Holding the file keeps further parts to the same build. */
    struct module_source source;
    struct buffer misses;                     /* distinct addresses, sorted */
    uint64_t failed_until[INDEXER_WHOLE + 1]; /* by clock_monotonic */

    struct symbols *fields; /* NULL, or a reference to the module's INDEX_OF_FIELDS */

    struct cache_entry *entry; /* the cache's own record, in `arena`; NULL if no cache lists them */
};

/* Each gives one reference, or NULL without memory. */
struct symbols *symbols_create(void);
struct symbols *symbols_without_index(const char *format, ...)
    __attribute__((format(printf, 1, 2)));

bool symbols_can_grow(const struct symbols *symbols, enum indexer_task task);
void symbols_note_miss(struct symbols *symbols, uint64_t address);

/* Adds `address` unless it is there, and returns the new count. There must be room for it. */
size_t addresses_insert(uint64_t *sorted, size_t count, uint64_t address);

/* Starts to fetch what is remembered of `text`, so that a stack's cache misses overlap. */
void symbols_expect(const struct symbols *symbols, const char *text);
