/* Finds, in a runtime's x86-64 code, the one place that all of its text passes:
 *
 *     RawWrite(text);
 *     RemoveANSIEscapeSequencesFromString(text);
 *     __sanitizer_on_print(text);
 *     if (PrintfAndReportCallback) ...
 *
 * None of it need be exported or have a symbol. Nothing outside the given bytes is read. */
#pragma once

#include "proto/cursor.h"

enum {
    PRINT_SITE_PATCH_MAX = 15
};

/* Run-time addresses, taken from the instructions. The caller checks those of variables. */
struct print_site {
    uintptr_t first_call; /* the first two calls are the `size` bytes from here */
    size_t size;
    uintptr_t write, remove_colours; /* their functions */
    uintptr_t report_file;           /* the variable that holds the descriptor of the output */
    uintptr_t callback;              /* the variable of the last line */
};

/* Looks through `part` of the segment `code`, and moves it past what it has found. */
bool print_site_find(struct bytes code, struct cursor *part, struct print_site *site);

/* Writes `site->size` bytes of code that call `function` in place of the first two calls. */
void print_site_make_patch(const struct print_site *site, uintptr_t function,
                           uint8_t patch[PRINT_SITE_PATCH_MAX]);

bool print_site_is_patched(const uint8_t *first_call);

/* The variable in which a setter stores a pointer. 0 unless it has exactly one such store. */
uintptr_t print_site_find_stored_variable(struct bytes function);
