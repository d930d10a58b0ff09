/* The model of a report, raw or finished, whatever produced it.
 *
 * A report owns its arena, and its modules' descriptors and symbols. Every string lies in the
 * arena, in those symbols, or in static memory. Strings are never NULL unless marked so. */
#pragma once

#include "lib/base/arena.h"
#include "lib/cache/cache.h"
#include "proto/wire.h"

enum {
    REPORT_NO_MODULE = -1,
    /* The bytes of names and paths in a report, each counted for every frame that prints it. */
    REPORT_NAMES_MAX = 256 * 1024 * 1024,
    REPORT_ID_TEXT_SIZE = 2 * WIRE_ID_SIZE + 1,
    REPORT_SIGNATURE_SIZE = 20, /* "v2-", 16 digits and a NUL */
};

#define SIGNATURE_V1 "v1-"

struct report_module {
    struct module_file file;
    uint64_t bias, start, end;
    bool referenced;         /* by a frame or a placeholder; only such a module needs symbols */
    struct symbols *symbols; /* NULL until it is looked for */
    const char
        *problem; /* why it gave no names or no lines; NULL if it did. Set by report_resolve */
};

struct report_frame {
    uint64_t pc; /* as the producer gave it */
    enum frame_kind kind;
    int module;        /* its number; report_bind_modules finds it for REPORT_NO_MODULE if it can */
    bool is_named;     /* its producer gave its `source`, so it is not looked up */
    uint32_t left_out; /* so many frames of a recursion came between the one before and this */
    /* The rest is set by report_resolve. */
    uint64_t lookup_pc;
    struct source_frame *source; /* innermost first, demangled */
    size_t source_count;
    const char *reason; /* why there is no source; NULL if there is */
};

struct report_stack {
    const char *title;
    uint64_t thread; /* or WIRE_NO_THREAD */
    bool truncated;
    struct report_frame *frames;
    size_t frame_count;
    /* These are set by report_link_threads. */
    const struct report_thread *of_thread; /* NULL unless that has a state */
    const struct report_stack *next_alike; /* the next stack with the same frames, or NULL */
    bool is_folded;                        /* an earlier stack has the same frames */
    /* Set by report_find_top: so many frames at its start are those of a handler of the fault. */
    size_t handler_frames;
    size_t leak;         /* set by report_sign: which of a report's leaks it belongs to, from 0 */
    uint32_t allocation; /* set by report_sign, or 0: see allocations.h */
};

/* One source frame, and where in the report it is. Each is NULL if there is none. */
struct report_place {
    const struct report_stack *stack;
    const struct report_frame *frame;
    const struct source_frame *source;
};

struct report_location {
    enum location_kind kind;
    bool placeholder; /* it was added as LOCATION_PENDING */
    uint64_t address;
    uint64_t size;
    uint64_t thread; /* or WIRE_NO_THREAD */
    int module;
    int descriptor; /* of a LOCATION_FD */
    const char *name;
    /* For a global. */
    uint64_t offset;  /* of `address` in the variable */
    const char *file; /* NULL if unknown */
    uint32_t line;
    bool is_beside;    /* the access was outside it, and `address` is its start */
    const char *field; /* the member or element at `address`, as in "pool.slots[3]", or NULL */
};

struct report_thread {
    uint64_t id;
    uint64_t parent; /* or WIRE_NO_THREAD */
    const char *name;
    const char *state; /* "running", "sleeping" and so on; "" unless its process was examined */
    uint64_t mutex;    /* the address of the one that it waits for, or 0 */
    uint64_t holder;   /* the thread that holds that */
    /* These are set by report_link_threads. The pointers can be NULL. */
    const struct report_location *mutex_location;
    struct report_thread *awaited;
    bool is_deadlocked;
    bool starts_cycle; /* one thread of each deadlock has this */
};

struct report_note {
    const char *key, *value;
};

struct report_process {
    uint32_t pid;     /* 0 if unknown */
    uint16_t machine; /* ELF e_machine; 0 if unknown */
    const char *program, *directory;
    const char **arguments;
    size_t argument_count;
    const char **variables; /* NAME=VALUE, for those few that name a test or steer a sanitizer */
    size_t variable_count;
};

struct report {
    uint8_t id[WIRE_ID_SIZE];
    uint64_t received;          /* microseconds since the epoch */
    const char *title;          /* "heap-use-after-free on address 0x602000000010" */
    const char *kind;           /* "heap-use-after-free": nothing in it varies between runs */
    const char *tool;           /* "AddressSanitizer"; "" for the shim */
    const char *run;            /* the `symctl run` that it came from, or "" */
    const char *test;           /* as the process named it, or else set by report_name_test */
    const char *input;          /* the path of the file that caused it, or "" */
    uint64_t input_size;        /* or WIRE_NO_SIZE */
    const char *ignored_frames; /* the setting `ignore_frames` that it is signed under */
    char signature[REPORT_SIGNATURE_SIZE];
    /* How else a baseline may know its bug: by the signature that version 1 gives the report, and
     * by the stem of its own if no other site in the source could have that. */
    char signature_v1[REPORT_SIGNATURE_SIZE];
    bool is_known_by_stem;
    /* It also knows it by what the first rules of this version sign it as, if that is not "". */
    char earlier_signature[REPORT_SIGNATURE_SIZE];
    bool uses_earlier_rules; /* only while that is worked out */
    const char *formerly;    /* its signatures from before it gained names, with spaces between */
    size_t leak_count;       /* set by report_sign: how many bugs a report of leaks has */
    bool has_derived_test;   /* its process did not name the test */
    const char *host, *release;
    bool truncated;
    bool has_linked_threads, has_deadlock;
    struct report_process process;
    /* What a sanitizer or another producer printed, with placeholders, raw frames or names; empty
     * for other reports. The stacks, locations and threads of such a report are read from it. */
    struct bytes log;
    const struct log_reading *reading; /* set by report_read_log */

    struct report_module *modules;
    struct report_stack *stacks;
    struct report_location *locations;
    struct report_thread *threads;
    struct report_note *notes;
    size_t module_count, stack_count, location_count, thread_count, note_count;
    size_t frame_count; /* in all stacks */
    /* Where a reader of the finished report looks first: the top frame of the user's own code. With
     * no frame in any module it has at most a source, which is the position that UBSan names. */
    struct report_place top;

    size_t
        names_budget; /* if set, report_resolve gives up with -EFBIG past so many bytes of names */

    const char *error; /* why the report is not valid; NULL if it is */
    int error_number;
    struct arena arena;
};

#define AUTO_REPORT __attribute__((cleanup(report_deinit)))

struct report report_empty(void);
void report_deinit(struct report *report);

/* Marks the report as not valid, unless it is already, and returns its `error_number`. */
int report_fail(struct report *report, int error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* 0, or the first failure, lack of memory included. `error` then has the cause. */
int report_check(struct report *report);

/* The same, after checking that each frame and location names a module that the report has. */
int report_check_module_numbers(struct report *report);

static inline bool report_has_id(const struct report *report)
{
    return memcmp(report->id, (uint8_t[WIRE_ID_SIZE]){0}, WIRE_ID_SIZE) != 0;
}

/* A frame in the arena with only the file and the line of "FILE:LINE"; NULL for other text. */
struct source_frame *report_make_source(struct report *report, const char *position);

/* A copy in the arena. More than WIRE_STRING_MAX bytes fail the report with -E2BIG. */
const char *report_copy_text(struct report *report, const void *text, size_t size);

/* Each adds an empty item and returns it, valid until the next of its sort is added. At a limit
 * (-E2BIG) or without memory they fail the report and return NULL. */
struct report_module *report_add_module(struct report *report);
struct report_stack *report_add_stack(struct report *report);
struct report_frame *report_add_frame(struct report *report, struct report_stack *stack);
struct report_location *report_add_location(struct report *report, enum location_kind kind);
struct report_thread *report_add_thread(struct report *report);
/* Adds to the names that the producer gives a frame, innermost first. */
struct source_frame *report_name_frame(struct report *report, struct report_frame *frame);
/* The texts are not copied. */
void report_add_note(struct report *report, const char *key, const char *value);
void report_set_log(struct report *report, struct bytes log);
void report_add_argument(struct report *report, const void *text, size_t size);
void report_add_variable(struct report *report, const void *text, size_t size);

/* The value of the first note with this key, or NULL. */
const char *report_find_note(const struct report *report, const char *key);

/* These end with NULL. */
extern const char *const frame_kind_names[FRAME_KIND_COUNT + 1];
extern const char *const location_kind_names[LOCATION_KIND_COUNT + 1];
