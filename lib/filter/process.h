/* What the filter knows of each process whose lines are in the log. Processes are told apart by
 * their prefixes, so those that have none share one entry. */
#pragma once

#include "lib/filter/finder.h"
#include "lib/log/dialect/line.h"
#include "lib/log/prefix.h"
#include "lib/log/stream.h"
#include "lib/report/report.h"

enum {
    PROCESSES_MAX = 256,
    PROCESS_PATHS_MAX = 8,
    PROCESS_MAPPINGS_MAX = 16,
    PROCESS_BUILD_IDS_MAX = 4096,
};

/* A report on its way to the store. */
struct collected_report {
    struct log_stream stream;
    bool is_finding;
    struct report report; /* with its modules alone */
};

struct process {
    struct prefix_key key;
    size_t gap; /* the blanks between the prefix and the process's own text */
    uint64_t last_used;
    uint64_t pid;

    /* The reports that have had their header but not their SUMMARY, and the last one's form. */
    unsigned open_reports;
    enum log_form form;
    struct buffer location; /* in the last header, if that was UBSan's */
    bool is_of_signal;      /* as that header said */
    bool thread_layout;
    bool awaits_stack; /* no frame has come since the last header */
    bool has_frames;   /* in markup */

    /* The paths in ThreadSanitizer's SUMMARY lines, for the base names in its frames. */
    char *paths[PROCESS_PATHS_MAX];

    /* Where the frames since the last header showed a module to be loaded, newest last. */
    struct process_mapping {
        struct found_module *module;
        uint64_t bias;
    } mappings[PROCESS_MAPPINGS_MAX];
    size_t mapping_count;
    uint64_t finder_generation;
    struct table build_ids; /* those that were declared since then, by module */
    struct arena build_id_arena;
    bool follows_signal; /* its last frame was a signal handler's return */

    struct collected_report collected;
};

/* Set `end` and its context, and leave the rest zero. */
struct processes {
    /* Is called before a process is forgotten, and when its report is known to be over. */
    void (*end)(void *context, struct process *process);
    void *context;
    /* The line in hand, and its process once that was asked for. */
    struct span line;
    struct process *current;
    struct process slots[PROCESSES_MAX];
    size_t count;
    uint64_t clock;
};

void process_deinit(struct process *process);

/* The process with the longest prefix that the line has, or NULL. `rest` gets what follows it. */
struct process *processes_find(struct processes *processes, struct span line, struct span *rest);

static inline void processes_begin_line(struct processes *processes, struct span line)
{
    processes->line = line;
    processes->current = NULL;
}

/* The process of the line in hand. */
struct process *processes_current(struct processes *processes);

/* Makes that the process that has just this prefix. A new one may take the place of the one that
 * was used longest ago. */
struct process *processes_enter(struct processes *processes, struct span prefix);

/* Notes that the process has printed a header. An earlier one whose prefix is the start of this
 * one's, or starts with it, may be of the same process, and will get no stack. */
void processes_await_stack(struct processes *processes, struct process *process);

/* Notes the start of a stack. A header can come after an unfinished line of the program's, as in
 * "test_sum ... a.c:3:5: runtime error", or after a logger's prefix that the next lines lack. Only
 * its stack shows how much of that was a prefix. */
void processes_note_stack(struct processes *processes, struct span prefix);

/* Makes `path` the first to be tried for its base name. */
void process_add_path(struct process *process, struct span path);
void process_forget_paths(struct process *process);
/* NULL if none has that base name. */
const char *process_find_path(const struct process *process, struct span base_name);

/* Forgets the mappings and the build-ids, which were those of an earlier report. */
void process_forget_modules(struct process *process);

void process_add_build_id(struct process *process, const struct place *place);
/* Empty if none was declared. */
struct span process_find_build_id(const struct process *process, struct span module);

void process_add_mapping(struct process *process, struct found_module *module, uint64_t bias);
const struct process_mapping *process_find_mapping(const struct process *process,
                                                   const struct finder *finder, uint64_t address);
