/* The elements of symbolizer markup, and the address spaces that they describe. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/table.h"
#include "lib/log/dialect/line.h"
#include "lib/log/prefix.h"

enum {
    MARKUP_CONTEXTS_MAX = 64
};

enum element_tag {
    ELEMENT_RESET,  /* {{{reset}}} */
    ELEMENT_MODULE, /* {{{module:ID:NAME:elf:BUILD_ID}}} */
    ELEMENT_MMAP,   /* {{{mmap:ADDRESS:SIZE:load:ID:MODE:OFFSET}}} */
    ELEMENT_SYMBOL, /* {{{symbol:NAME}}} */
    ELEMENT_PC,     /* {{{pc:ADDRESS}}}, and :ra or :pc */
    ELEMENT_DATA,   /* {{{data:ADDRESS}}} */
    ELEMENT_BT,     /* {{{bt:NUMBER:ADDRESS}}}, and :ra or :pc */
};

enum element_suffix {
    SUFFIX_NONE,
    SUFFIX_RETURN,
    SUFFIX_EXACT,
};

struct element {
    struct span text; /* with the braces */
    enum element_tag tag;
    enum element_suffix suffix;
    uint64_t number; /* a frame's, or a module's id */
    uint64_t address, size, offset;
    struct span name, build_id, mode;
};

/* The first element of `text` that is known and well-formed. */
bool markup_find_element(struct span text, struct element *element);

struct markup_module {
    uint64_t id;
    const char *name, *build_id;
};

struct markup_mapping {
    uint64_t address, size, offset;
    size_t module; /* its position in the context */
    char mode[4];
};

/* What a process has declared since its last reset. */
struct markup_context {
    struct prefix_key key;
    uint64_t created, last_used; /* 0 in a free slot */
    struct markup_module *modules;
    struct markup_mapping *mappings;
    size_t module_count, mapping_count, name_bytes;
    /* The newest module's position, by its id, and by its base name and build-id. */
    struct table by_id, by_name;
    void *ranges; /* a tree of tsearch's: the parts of the mappings that no later one covers */
    struct arena arena;
};

/* All zero is empty. */
struct markup_contexts {
    struct markup_context slots[MARKUP_CONTEXTS_MAX];
    uint64_t clock;
};

void markup_contexts_deinit(struct markup_contexts *contexts);

/* The process's newest context, or NULL. */
struct markup_context *markup_current(struct markup_contexts *contexts,
                                      const struct prefix_key *key);

/* Starts an empty context, in place of the one that was used longest ago. */
struct markup_context *markup_reset(struct markup_contexts *contexts, const struct prefix_key *key);

/* Takes a module or a mapping. Returns NULL, or why it cannot. */
const char *markup_declare(struct markup_context *context, const struct element *element);

/* Completes a place that has an address. With `older_too`, contexts from before the last reset
 * count as well: processes that share a prefix reset each other's. */
bool markup_locate(struct markup_contexts *contexts, const struct prefix_key *key, bool older_too,
                   struct place *place);

/* The module that has this base name and build-id, or NULL. */
const struct markup_module *markup_find_module(struct markup_contexts *contexts,
                                               const struct prefix_key *key,
                                               const struct place *place);
