/* Whether the file that was found for a module is the build that wrote a trace, where the log has
 * no build-id to tell. The whole trace is heard before its first frame gets a name, since in
 * another build some frames fit by chance. A file fits if each symbol that the log names is in its
 * place, and a call precedes each return address. Most of the work is in knowing which addresses
 * are no return addresses after all. */
#pragma once

#include "lib/base/hex.h"
#include "lib/filter/witness.h"
#include "lib/log/dialect/reader.h"

struct filter;

enum {
    FIT_MODULES_MAX = 64,
    FIT_FRAMES_MAX = 1024, /* a longer trace is judged in parts */
    FIT_EARLIER_FRAMES = 16,
};

/* On one module of one process. */
struct verdict {
    struct found_module *module;
    uint64_t bias;        /* 0 if the log has no addresses */
    const char *refusal;  /* why it gives no names, or NULL */
    uint64_t doubted;     /* an offset that gets none though the others do, or 0 */
    uint64_t interrupted; /* an offset that has proved to be no return address, or 0 */
    /* While it is being reached. */
    bool is_guessed;
    unsigned confirmations, strays;
};

/* All zero is the start of a log. */
struct fit {
    uint64_t last_line; /* the number of the last that the verdicts are for, from 1 */
    uint64_t finder_generation;
    char program_build_id[BUILD_ID_TEXT_SIZE]; /* in hex, if the trace has it */
    struct verdict verdicts[FIT_MODULES_MAX];
    size_t count;
    /* The frames. The first `earlier` are the last ones from before, and have no verdict. */
    struct witness witnesses[FIT_EARLIER_FRAMES + FIT_FRAMES_MAX];
    size_t earlier, witness_count;
    bool was_cut; /* the trace may go on */
};

/* Reaches verdicts for the trace that starts with `line`, if it needs any and has none. `reader`
 * has read that line, and `rest` follows it. Returns false if the trace may go on after `rest`, and
 * the caller `can_wait` for that. */
bool fit_judge(struct filter *filter, const struct log_line *line, struct log_reader reader,
               struct span rest, bool can_wait);
