/* A report in the making. Its memory holds, in order: this structure, the message, free room, and a
 * table of modules that grows down from the end.
 *
 * A record counts only once it is whole, so a fault in the middle of one leaves a valid message. */
#pragma once

#include "proto/wire.h"

enum draft_item {
    DRAFT_MODULES,
    DRAFT_STACKS,
    DRAFT_FRAMES,
    DRAFT_LOCATIONS,
    DRAFT_THREADS,
    DRAFT_NOTES,
    DRAFT_ITEM_COUNT,
};

struct draft_module {
    uint64_t start, end;
    uint32_t fields; /* where its record's fields are in the message */
    /* The last call in which it was seen to be loaded, or DRAFT_GIVEN. */
    uint32_t seen;
};

struct symd_report {
    struct wire_writer message; /* its capacity ends at the table */
    struct draft_module *modules_end;
    uint32_t counts[DRAFT_ITEM_COUNT];
    uint32_t call; /* counts the calls that add addresses */
    uint32_t pid;
    uint32_t frames_before_stack; /* how many the stacks before the last one have */
    bool has_open_stack;          /* the last stack that was added found room */
    bool has_homeless_frame;      /* some frame lies in no module */
    bool truncated;
    char id[2 * WIRE_ID_SIZE + 1];
};

#define DRAFT_GIVEN UINT32_MAX

/* Calls to these then need no table, which keeps the shim small. */
#pragma GCC visibility push(hidden)

/* symd_begin, with the name of the tool that reports. */
struct symd_report *draft_begin(void *memory, size_t size, const char *title, const char *kind,
                                const char *tool);

/* Returns -ENOSPC. */
int draft_mark_truncated(struct symd_report *report);

/* Starts a record in `writer`, which is a trial copy of the message. */
void draft_open(const struct symd_report *report, enum wire_record_type type,
                struct wire_writer *writer);

/* Ends that record and keeps it, or returns -ENOSPC and marks the report as truncated. */
int draft_close(struct symd_report *report, struct wire_writer *writer, enum draft_item item);

/* Keeps what was added to a trial copy, on the same terms. */
int draft_keep(struct symd_report *report, const struct wire_writer *writer, enum draft_item item);

int draft_add_note(struct symd_report *report, const char *key, const char *value);

/* Each returns the module's number or -ENOSPC. The second records the module if it is new, and
 * gives WIRE_ANY_MODULE if none holds `address`. */
int draft_add_module(struct symd_report *report, const struct wire_module *module, uint32_t seen);
int draft_module_at(struct symd_report *report, uint64_t address);

#pragma GCC visibility pop
