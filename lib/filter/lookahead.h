/* ThreadSanitizer's frames have only the base names of their modules, and its SUMMARY has a path.
 * So the filter reads ahead to that line. The same goes for a JVM's list of its mappings. */
#pragma once

#include "lib/filter/process.h"

enum {
    LOOKAHEAD_SIZE = 256 * 1024,
    LOOKAHEAD_SUMMARIES = 64,
    OWN_SUMMARIES_MAX = PROCESS_PATHS_MAX / 2,
};

/* The next SUMMARY lines in the text that is being fed. Set `unsearched` to all of that. */
struct lookahead {
    struct span unsearched;
    struct span lines[LOOKAHEAD_SUMMARIES];
    size_t count;
};

/* Gives the process the paths in the SUMMARY of the report whose header ends at `from`, and of
 * those that it is mixed with. Returns whether there was any such line. */
bool lookahead_note_paths(struct lookahead *ahead, const char *from, struct process *process);

/* Gives the process the paths of the modules of the native frames in `rest`, as far as the error
 * log's list of mappings is in it. It follows the line about the signal, or that before the frames.
 * Returns whether more text would add none. */
bool lookahead_note_jvm_paths(struct span rest, bool is_signal, struct process *process);
