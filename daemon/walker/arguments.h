/* The command line and the environment of a process in a core, from the top of its first stack. */
#pragma once

#include "daemon/walker/target.h"

/* AT_EXECFN in the auxiliary vector. */
struct file_name_entry {
    uint64_t address; /* its value */
    uint64_t offset;  /* in the vector */
};

/* Leaves the report alone if the core lacks that memory. */
void arguments_read(struct target *target, struct file_name_entry entry, struct report *report);
