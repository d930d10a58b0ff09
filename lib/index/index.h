/* Reading an index: one module's functions, lines and variables, flattened for mmap.
 *
 * Addresses are link-time addresses. Names are as stored, so mangled if the module's are. Strings
 * point into the mapping and live as long as the index. The reader trusts nothing in the file:
 * each look-up can return -EBADMSG, after which the index should be built again. */
#pragma once

#include <elf.h>

#include "proto/cursor.h"
#include "proto/identity.h"

struct index;

enum {
    INDEX_INLINE_DEPTH_MAX = 1024,
    INDEX_WHOLE_SHARE = 1024,
    /* The sections of a relocatable file are given addresses from here on. In a look-up a lower
     * one is an offset in the first section that is long enough, of code or of data. */
    INDEX_FIRST_PLACED_ADDRESS = 1 << 30,
};

struct source_frame {
    const char *function;                 /* NULL if unknown */
    const char *file;                     /* the full path; NULL if unknown */
    uint32_t line, column, discriminator; /* 0 if unknown */
    uint32_t function_line;               /* where the function is declared; 0 if unknown */
    /* How much of `file` is the compilation directory and its slash. Bound it with strnlen. */
    uint32_t directory_length;
    /* Its name in DWARF, which gcc's sanitizers print and match, if `function` is another: the
     * name in the source of one with an asm label, an exported alias, or the symbol of a C++
     * function with no linkage name. Otherwise NULL. */
    const char *bare_name;
    /* For code of a local function that has no lines: the file name that the symbol table has for
     * it, which may be that of an object file. Otherwise NULL. */
    const char *symbol_file;
    const char *stored_name; /* in a report, where `function` is demangled: what it was before */
};

/* Where a frame's function is declared, and where its code starts. */
struct source_start {
    const char *file; /* NULL if unknown */
    uint32_t line, directory_length;
    bool has_address; /* an inlined call in several pieces has none */
    uint64_t address;
};

struct source_variable {
    const char *name;
    uint64_t start, size;
    const char *file; /* of the definition; NULL if unknown */
    uint32_t line;
};

/* A local variable or a parameter. */
struct source_local {
    const char *function, *name, *file; /* each NULL if unknown */
    uint32_t line;
    bool has_frame_offset, has_size, has_tag_offset;
    int64_t frame_offset;
    uint64_t size, tag_offset;
};

/* A function or a variable of .symtab or .dynsym. Each alias is one. */
struct index_symbol {
    const char *name; /* without a version */
    uint64_t address, size;
    bool is_exported;
};

struct index_section {
    const char *name;
    uint64_t address, size; /* both 0 if it is not loaded */
    bool is_code;
};

struct index_info {
    uint16_t machine; /* ELF e_machine; 0 if the module could not be read */
    bool is_64_bit, is_relocatable;
    bool has_lines, has_symbols;
    /* The newest of each that compiled any of it, as in 19; 0 if none did, or none has signed. */
    uint16_t clang_version, gcc_version;
    struct build_id build_id;
    /* Checksums of the machine code, which tell apart builds that have one build-id. The first is
     * of samples. The second is of all of it, and is taken only for a whole index of a module with
     * a build-id. Both are 0 if there is no code. */
    uint64_t code_sample, code_checksum;
    uint64_t load_start, load_end; /* the span of the loadable segments */
    /* The executable segment, and its start in the file. All are 0 unless there is just one. */
    uint64_t code_start, code_end, code_offset;
    /* Why names or lines are missing, in one line with no path of the module itself, or NULL. The
     * first is about all of the module, and the second sums up the flaws of the units read. */
    const char *problem, *unit_problems;
    const char *package; /* the JSON of its package note, or NULL */
    /* 0 for a whole index. For a partial one, what it cost, where the whole costs
     * INDEX_WHOLE_SHARE. */
    uint16_t share;
};

enum index_search_outcome {
    SEARCH_USED,
    SEARCH_MISSING,
    SEARCH_REJECTED,
};

/* One place where the indexer looked for debug info. The index is stale once the file at `path`
 * no longer has `stamp`. */
struct index_search {
    const char *what; /* "debug link", "dwz file" and so on */
    const char *path;
    enum index_search_outcome outcome;
    const char *detail;     /* why it was rejected, or NULL */
    struct build_id wanted; /* the build-id that was looked for, if any */
    struct file_stamp stamp;
};

/* On AArch64 the top byte of an address is a tag, which HWASan also puts in a variable's symbol. */
static inline uint64_t index_untag(uint16_t machine, uint64_t address)
{
    return machine == EM_AARCH64 ? (uint64_t)((int64_t)(address << 8) >> 8) : address;
}

/* Opens the index at the start of `rest`, and moves past it. The bytes must outlive the index.
 * -EBADMSG if it is damaged or of another version. */
int index_open(struct cursor *rest, struct index **index);
void index_close(struct index *index);

/* False if a look-up has met damage, or the file has been cut short. Strings from earlier look-ups
 * may then have become empty. */
bool index_is_intact(const struct index *index);

const struct index_info *index_info(const struct index *index);

/* The same in all indexes of one build, and never 0. */
uint64_t index_fingerprint(const struct index *index);

/* Whether the look-ups below give for `address` what they would in the whole index. Returns 1 or 0.
 */
int index_covers(struct index *index, uint64_t address);

/* Why names or lines may be missing at `address`, or NULL. */
const char *index_problem_at(struct index *index, uint64_t address);

/* Frames at `address`, innermost first. Returns how many there are, which may exceed `capacity`
 * but not INDEX_INLINE_DEPTH_MAX, and is 0 if nothing is known. */
int index_find_code(struct index *index, uint64_t address, struct source_frame *frames,
                    size_t capacity);

/* The symbol by which llvm-symbolizer names the function at `address`, if that may not be the name
 * that index_find_code gives. Otherwise NULL. */
const char *index_find_listed_name(struct index *index, uint64_t address);

/* Where the function at `address` starts, or that part of it if it has several, such as a cold one.
 * Returns 1, or 0 if no function is there. */
int index_find_start(struct index *index, uint64_t address, uint64_t *start);

/* The starts of the `count` frames that index_find_code gives. Only an INDEX_WITH_STARTS knows more
 * than the outermost one's address, which is that of index_find_start. Returns 0. */
int index_find_starts(struct index *index, uint64_t address, struct source_start *starts,
                      size_t count);

/* The variable that covers `address`. Returns 1, or 0 if there is none. */
int index_find_data(struct index *index, uint64_t address, struct source_variable *variable);

/* Local `number` of the function at `address`, counting those of its inlined calls. Returns 1, or
 * 0 after the last. Only an index built with locals has any. */
int index_find_local(struct index *index, uint64_t address, size_t number,
                     struct source_local *local);

/* These three are for an INDEX_OF_NAMES. Each returns 1, or 0 after the last. The first gives
 * symbol `number` of those with that name: the exported ones, and then the others, each in the
 * order of their addresses. */
int index_find_symbol(struct index *index, const char *name, size_t number,
                      struct index_symbol *symbol);
int index_get_symbol(struct index *index, size_t number, struct index_symbol *symbol);
int index_get_section(struct index *index, size_t number, struct index_section *section);

/* In a relocatable file, the offset of `address` in its section. Otherwise `address` itself. */
uint64_t index_section_offset(struct index *index, uint64_t address);

/* Step `number` of the search for debug info. Returns 1, or 0 after the last. */
int index_get_search(struct index *index, size_t number, struct index_search *search);
