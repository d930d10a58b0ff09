/* Names and paths as each runtime's own symbolizer spells them. Suppressions match on that
 * spelling, and tools that compare reports rely on it. */
#pragma once

#include "lib/symbols/symbols.h"

/* Change the frames at `address` into what gcc's libbacktrace gives, and what llvm-symbolizer does.
 * Their strings still point into the index, and are not demangled. */
void spelling_of_gcc(struct index *index, uint64_t address, struct source_frame *frames,
                     size_t count);
void spelling_of_clang(struct index *index, uint64_t address, struct source_frame *frames,
                       size_t count);

/* Both give the name of a variable that was jumped into. This is that, if no function is there. */
const char *spelling_name_data_as_code(struct index *index, uint64_t address);

/* symbols_answer_code or symbols_answer_data for a query with these enum wire_query_flag. */
int spelling_answer(struct symbols *symbols, bool is_code, uint64_t address, unsigned flags,
                    struct answer_style style, struct buffer *out);
