/* Finds, in a runtime's machine code, the one place that all of its text passes:
 *
 *     RawWrite(text);
 *     RemoveANSIEscapeSequencesFromString(text);
 *     __sanitizer_on_print(text);
 *     if (PrintfAndReportCallback) ...
 *
 * None of it need be exported or have a symbol, because every compiler turns these lines into the
 * same shape: three calls with one argument, and then a variable that is loaded and tested. The
 * search looks for such a load, and steps back over the calls. The first two can then be replaced
 * by one call of ours, which gets the text before anything is written.
 *
 * This is the same on every architecture. Only the reading and writing of single instructions
 * differs: see print_site_decoder.h. Nothing outside the given bytes is read. */
#pragma once

#include "proto/cursor.h"

enum {
    PRINT_SITE_PATCH_MAX = 18
};

/* Run-time addresses, taken from the instructions. The caller checks those of variables. */
struct print_site {
    uintptr_t first_call;
    size_t size;                     /* from there to the third call */
    uintptr_t write, remove_colours; /* the functions of the first two calls */
    uintptr_t report_file;           /* the variable that holds the descriptor of the output */
    uintptr_t callback;              /* the variable of the last line */
};

/* Looks through `part` of the segment `code`, and moves it past what it has found. */
bool print_site_find(struct bytes code, struct cursor *part, struct print_site *site);

/* Writes `site->size` bytes of code that call `function` in place of the first two calls. That
 * function takes the text, and must return it for the third call. */
void print_site_make_patch(const struct print_site *site, uintptr_t function,
                           uint8_t patch[PRINT_SITE_PATCH_MAX]);

bool print_site_is_patched(const uint8_t *first_call);

/* The variable in which a setter stores a pointer. 0 unless it has exactly one such store. */
uintptr_t print_site_find_stored_variable(struct bytes function);
