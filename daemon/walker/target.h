/* The process whose stacks are walked, live, dying or in a core: its threads and its memory. */
#pragma once

#include "lib/raw/signal_words.h"
#include "lib/snapshot/mappings.h"
#include "lib/snapshot/snapshot.h"

enum {
    TARGET_PAGE_SIZE = 4096,
    TARGET_PAGES_KEPT = 16,
};

struct target {
    int core;    /* -1 for a live process. Of a dying one it has only the notes */
    int memory;  /* /proc/PID/mem; -1 if the memory is in the core */
    int live_id; /* 0 unless there is a snapshot */
    const struct architecture *architecture;
    struct mappings mappings; /* only a live process's have inodes */
    uint64_t vdso, entry;     /* each 0 if unknown. The second is where the program started */
    struct snapshot_thread *threads;
    size_t thread_count;
    struct bytes stacks; /* of a snapshot */

    struct mappings segments;   /* the memory that a core has */
    uint64_t written_ns;        /* when the core was */
    struct fatal_signal signal; /* its number is 0 unless the process died of it */
    bool has_signal_details;
    uint64_t thread_pointer; /* of the first thread */

    /* Where files are looked for. */
    bool trusts_files, has_root;
    const char *folder; /* of the core, or "" */
    const char **debug_roots;
    size_t debug_root_count;
    uint64_t *given; /* an address in each of the files that came as descriptors */
    size_t given_count;

    struct target_page {
        uint64_t number; /* 1 more than that of the page in the file; 0 for none */
        int fd;
        size_t size;
        uint8_t bytes[TARGET_PAGE_SIZE];
    } pages[TARGET_PAGES_KEPT];
    struct arena arena;
};

void target_deinit(struct target *target);

/* Each is false unless all `size` bytes could be read. The second is a memory_reader. */
bool target_read_core(struct target *target, uint64_t offset, void *out, size_t size);
bool target_read(void *target, uint64_t address, void *out, size_t size);

/* Whether instructions can be there. */
bool target_has_code_at(const struct target *target, uint64_t address);

/* Adds a note on what the report lacks. */
void note_missing(struct report *report, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Copies the value. */
void note_add(struct report *report, const char *key, const char *value);
