/* What the user asked of the sanitizers, and of the hooks. */
#pragma once

#include "client/preload/sanitizer/run_folder.h"

enum defer_mode {
    DEFER_AUTO,
    DEFER_ALWAYS,
    DEFER_NEVER,
};

enum {
    OPTION_TEXT_SIZE = 512
};

/* The options of one runtime that matter here. */
struct runtime_options {
    char log_path[OPTION_TEXT_SIZE]; /* "" for stderr */
    char strip_path_prefix[OPTION_TEXT_SIZE];
    bool log_unknown; /* where the text goes cannot be told from here */
    bool has_suppressions;
    bool recovers; /* halt_on_error=0 */
    bool no_summary;
    bool no_symbolize;   /* the runtime then asks about no module */
    bool has_own_layout; /* of frames, which cannot be rebuilt from placeholders */
    bool prints_token;   /* dedup_token_length */
    bool undefined_prints_stack;
    bool prints_undefined_summary; /* clang's UBSan does, gcc's does not */
};

/* Reads the compiled-in options and the variables, in the runtime's order. gcc keeps UBSan in a
 * library of its own, which reads only its own: `with_others` and `with_undefined` choose. */
void options_read(struct runtime_options *options, bool with_others, bool with_undefined);

/* The value of a variable, or "". */
const char *options_variable(const char *name);

enum defer_mode options_defer_mode(void);
