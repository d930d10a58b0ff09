/* The parts of a sanitizer's lines that are read in more than one place. */
#pragma once

#include "lib/log/dialect/dialects.h"

struct placeholder {
    struct span text;
    bool is_data;
    uint64_t address;
};

/* The first placeholder in `text`. */
bool sanitizer_find_placeholder(struct span text, struct placeholder *placeholder);

/* Reads a placeholder that starts with `stem`. */
bool sanitizer_take_placeholder(struct span *text, const char *stem, uint64_t *address);

/* Reads "(MODULE+0xOFFSET)" and any build-id from the start of `text`. */
bool sanitizer_take_module(struct span *text, struct place *place);

/* The same for the last module in `text`. `found` is what it covers. */
bool sanitizer_find_module(struct span text, struct place *place, struct span *found);

/* The thread that acts in a line, or WIRE_NO_THREAD: the creator, in "Thread T2 created by T1". */
uint64_t sanitizer_find_thread(struct span text);

/* The rules that are in sanitizer_header.c. */
bool sanitizer_read_header(struct log_line *line);
bool sanitizer_read_remark(struct log_line *line);
bool sanitizer_read_minimal(struct log_line *line);
bool sanitizer_read_summary(struct log_line *line);
bool sanitizer_read_note(struct log_line *line);
