/* The reporting process. Async-signal-safe, with raw system calls. */
#pragma once

#include "proto/wire.h"

/* True for a setuid or setgid program and for one that is not dumpable. The kernel keeps their
 * addresses from their user, so they report nothing. */
bool process_is_private(void);

/* Writes the PROCESS record, with SYMD_RUN, cutting what does not fit. A HOST record, and an INPUT
 * record for SYMD_INPUT, come with it if they fit. With less room than the run and the fixed fields
 * need it writes nothing. Opens one descriptor for a moment. */
void process_put_record(struct wire_writer *writer, uint32_t pid);

/* NAME=VALUE itself if it is among those that reports keep, and otherwise NULL. */
const char *process_keep_variable(const char *variable);
