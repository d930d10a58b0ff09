/* The dialects, each of which has a file here and a row in reader.c, and the steps that they share.
 */
#pragma once

#include "lib/log/dialect/line.h"

extern const struct dialect ceph_dialect, coredump_dialect, glibc_dialect, glog_dialect,
    kernel_dialect, sanitizer_dialect, seastar_dialect, tombstone_dialect;

/* A sanitizer's lines are rebuilt as it would have printed them. Others get their names added. */
static inline bool line_is_sanitizers(const struct log_line *line)
{
    return line->dialect == &sanitizer_dialect;
}

/* Reads " (BuildId: HEX)", if that comes next. */
void dialect_take_build_id(struct span *text, struct place *place);

/* Reads "[0xADDRESS]", the last in the line, and gives what precedes it without blanks at its end.
 */
bool dialect_take_return_address(struct log_line *line, struct span *before);

/* Reads the "MODULE(SYMBOL+0xOFFSET)" with which `text` ends, or a shorter form of it, and sets the
 * line's start to the module. */
bool glibc_read_module(struct log_line *line, struct span text);

/* Where the word starts that ends `text`. */
const char *dialect_last_word(struct span text);

/* Whether `text` ends with a word of a sentence, and so not with the prefix of a line. */
bool dialect_ends_with_prose(struct span text);

/* "SEGV", for "Segmentation fault" or "SIGSEGV". Any other text stays. */
struct span dialect_signal_kind(struct span text);

/* Marks a frame by its function: one that starts a thread, or that a signal handler returns to. */
void dialect_note_function(struct log_line *line, struct span function);
