/* Names and paths as each runtime's own symbolizer spells them. Suppressions match on that
 * spelling, and tools that compare reports rely on it. */
#pragma once

#include "daemon/cache/symbols.h"

/* Changes a frame from an index into what gcc's libbacktrace gives. Its strings still point into
 * that index. */
void manner_of_gcc(struct source_frame *frame);

/* The same for llvm-symbolizer, but for the spelling. */
void manner_of_clang(struct source_frame *frame);

/* Both give the name of a variable that was jumped into. This is that, if no function is there. */
const char *manner_name_data_as_code(struct index *index, uint64_t address);

/* Respells the demangled name from `start` to the end of `text` as the llvm-symbolizer of that
 * clang does; 0 stands for the newest. It never gets longer. */
void manner_respell(struct buffer *text, size_t start, unsigned clang_version);

/* symbols_answer_code or symbols_answer_data for a query with these enum wire_query_flag. */
int manner_answer(struct symbols *symbols, bool is_code, uint64_t address, unsigned flags,
                  struct answer_style style, struct buffer *out);
