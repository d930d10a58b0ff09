/* What the filter knows of each process whose lines are in the log. Processes are told apart by
 * their prefixes, so those that have none share one entry. */
#pragma once

#include "client/cli/filter/finder.h"
#include "lib/log/dialect/line.h"
#include "lib/log/prefix.h"
#include "lib/log/split.h"

enum {
    PROCESSES_MAX = 256,
    PROCESS_PATHS_MAX = 8,
    PROCESS_MAPPINGS_MAX = 16,
};

/* A report on its way to the store. */
struct collected_report {
    struct splitter splitter;
    struct buffer text;
    size_t certain_size;    /* the text after this may be the program's own output */
    size_t uncertain_lines; /* how many lines that is */
    size_t preamble_size;   /* of the lines at the end that announce the next report */
    bool truncated, has_markup;
};

struct process {
    struct prefix_key key;
    size_t gap; /* the blanks between the prefix and the process's own text */
    uint64_t last_used;
    uint64_t pid;

    /* The reports that have had their header but not their SUMMARY, and the last one's form. */
    unsigned open_reports;
    enum header_form form;
    struct buffer location; /* in the last header, if that was UBSan's */
    bool thread_layout;
    bool awaits_stack; /* no frame has come since the last header */
    bool has_frames;   /* in markup */

    /* The paths in ThreadSanitizer's SUMMARY lines, for the base names in its frames. */
    char *paths[PROCESS_PATHS_MAX];

    /* Where the frames since the last header showed a module to be loaded, newest last. */
    struct process_mapping {
        const struct found_module *module;
        uint64_t bias;
    } mappings[PROCESS_MAPPINGS_MAX];
    size_t mapping_count;
    uint64_t finder_generation;

    struct collected_report collected;
};

/* All zero is empty. */
struct processes {
    struct process slots[PROCESSES_MAX];
    size_t count;
    uint64_t clock;
};

void process_deinit(struct process *process);

/* The process with the longest prefix that the line has, or NULL. `rest` gets what follows it. */
struct process *processes_find(struct processes *processes, struct span line, struct span *rest);

/* The process that was used last; a new one if there is none. */
struct process *processes_latest(struct processes *processes);

/* The process that has just this prefix, or else the slot to use for it: a free one, or that of
 * the process that was used longest ago. */
struct process *processes_slot(struct processes *processes, const struct prefix_key *key);

/* Notes that the process has printed a header. An earlier one whose prefix is the start of this
 * one's, or starts with it, may be of the same process, and will get no stack. */
void processes_await_stack(struct processes *processes, struct process *process);

/* A process that awaits a stack and whose prefix starts with `key`, or NULL. */
struct process *processes_awaiting_stack(struct processes *processes, const struct prefix_key *key);

/* Makes `path` the first to be tried for its base name. */
void process_add_path(struct process *process, struct span path);
void process_forget_paths(struct process *process);
/* NULL if none has that base name. */
const char *process_find_path(const struct process *process, struct span base_name);

void process_add_mapping(struct process *process, const struct finder *finder,
                         const struct found_module *module, uint64_t bias);
const struct process_mapping *process_find_mapping(const struct process *process,
                                                   const struct finder *finder, uint64_t address);
