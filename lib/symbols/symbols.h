/* A counted reference to one module's mapped indexes, or to the reason why it has none. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/index/index.h"

struct symbols;

/* Accepts NULL. */
void symbols_release(struct symbols *symbols);

/* One of the indexes, for what is the same in all; NULL if there is none. */
struct index *symbols_index(const struct symbols *symbols);

/* Whether index_is_intact holds for all of its parts. */
bool symbols_are_intact(const struct symbols *symbols);

/* The index in which to look up `address`, until the symbols next grow. It is NULL if there is
 * none. If the cache could still read that address, this is a miss, and is noted for cache_extend.
 */
struct index *symbols_index_at(struct symbols *symbols, uint64_t address);
bool symbols_have_misses(const struct symbols *symbols);

/* Why names or lines are missing, in one line, or NULL: in all of the module, or at `address`. The
 * first is never NULL if there is no index, nor the second if none covers the address. Otherwise
 * the text depends on the module alone, and not on the state of the cache. */
const char *symbols_problem(const struct symbols *symbols);
const char *symbols_problem_at(const struct symbols *symbols, uint64_t address);

/* The readable form of `name`, which came from this index; `name` itself if it is not mangled or
 * is NULL. The result is remembered, and lives as long as the reference. */
const char *symbols_demangle(struct symbols *symbols, const char *name);
/* The same, as the llvm-symbolizer of the module's clang spells it. */
const char *symbols_demangle_as_llvm(struct symbols *symbols, const char *name);

/* `text`, which came from this index, made safe for one line of output, and demangled first if
 * `demangled` is set; "??" for NULL. Remembered in the same way. */
struct bytes symbols_printable(struct symbols *symbols, const char *text, bool demangled);

/* The frames at `address`, innermost first, with their names as they are stored. Without `inlines`
 * there is one: the innermost place in the outermost function. Returns how many there are, or
 * -EBADMSG. If there is none, the first is left empty. */
int symbols_find_code(struct symbols *symbols, uint64_t address, bool inlines,
                      struct source_frame frames[INDEX_INLINE_DEPTH_MAX]);

enum {
    SIGNAL_RETURN_ALIGNMENT = 16 /* of that function, which spares most look-ups for it */
};

/* Whether a signal handler returns to this function, so that the next frame is no return address.
 */
static inline bool source_is_signal_return(const struct source_frame *frame)
{
    return frame->function && strcmp(frame->function, "__restore_rt") == 0;
}

/* The variable that covers `address`. Returns 1, or else 0 or -EBADMSG and leaves it empty. */
int symbols_find_data(struct symbols *symbols, uint64_t address, struct source_variable *variable);

/* A sanitizer prints names, and matches suppressions, as its own symbolizer spells them. */
enum spelling {
    SPELLING_OWN,
    SPELLING_GCC,   /* libbacktrace's */
    SPELLING_CLANG, /* llvm-symbolizer's, which also takes symbols_demangle_as_llvm */
};

/* Changes the frames that symbols_find_code gave, and returns how many there are then. */
size_t symbols_respell(struct symbols *symbols, uint64_t address, enum spelling spelling,
                       struct source_frame *frames, size_t count);

/* Appends llvm-symbolizer's three lines for a variable, which is all zero if there is none. */
void symbols_add_variable(struct symbols *symbols, const struct source_variable *variable,
                          bool demangled, struct buffer *out);

/* Appends llvm-symbolizer's four lines for a local variable. */
void symbols_add_local(struct symbols *symbols, const struct source_local *local,
                       struct buffer *out);

/* The fields of a QUERY record. */
struct wire_query {
    uint8_t kind, flags;
    uint32_t capacity; /* the answer is shorter than this */
    uint64_t address;
};

/* Appends llvm-symbolizer's reply, with its closing empty line. One that would be too long loses
 * inlined frames from its middle and then the ends of names, or else its last locals. `symbols` may
 * be NULL. Returns 0 or -EBADMSG. */
int symbols_answer(struct symbols *symbols, const struct wire_query *query, struct buffer *out);
