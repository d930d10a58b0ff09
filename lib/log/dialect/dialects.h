/* The dialects, each of which has a file here and a row in reader.c, and the steps that they share.
 */
#pragma once

#include "lib/log/dialect/line.h"

extern const struct dialect ceph_dialect, coredump_dialect, glibc_dialect, glog_dialect,
    jvm_dialect, kernel_dialect, sanitizer_dialect, seastar_dialect, tombstone_dialect;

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

/* Starts the line at `start`, or at the "#3" or the like that a program has put before it. */
void glibc_start_frame_at(struct log_line *line, const char *start);

/* Takes the next of a header's `frames_in_line`, with the build-id that may follow it. */
bool seastar_take_frame(struct span *frames, struct span *frame);

/* The bytes around a faulting instruction, which the kernel prints on a line of their own. */
struct kernel_code {
    uint8_t bytes[64];
    size_t count, fault; /* how many there are, and which is the instruction's first */
};

bool kernel_read_code(struct span text, struct kernel_code *code);

/* Sets the module, the label and the start, for a path that ends `text` and may hold spaces. */
void dialect_read_path(struct log_line *line, struct span text);

/* What precedes the names that the filter has added to `text`, which may hold a path with " in ".
 */
struct span dialect_before_names(struct span text);

/* Where the word starts that ends `text`. */
const char *dialect_last_word(struct span text);

/* The parenthesis that is open at the end of `text`, which may hold pairs of them; or NULL. */
const char *dialect_open_parenthesis(struct span text);

/* The one that is closed by the last character, if that is a parenthesis; or NULL. */
static inline const char *dialect_last_parentheses(struct span text)
{
    return span_ends(text, ")") ? dialect_open_parenthesis(span_between(text.at, text.end - 1))
                                : NULL;
}

/* Whether `text` ends with a word of a sentence, and so not with the prefix of a line. */
bool dialect_ends_with_prose(struct span text);

/* "SEGV", for "Segmentation fault" or "SIGSEGV". Any other text stays. */
struct span dialect_signal_kind(struct span text);

/* Marks a frame by its function: one that starts a thread, or that a signal handler returns to. */
void dialect_note_function(struct log_line *line, struct span function);
