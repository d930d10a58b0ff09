/* Gets a report out of the process: to the mailbox of its `symctl run`, or else to the daemon
 * under a deadline, or else to the spool. A run is told of one that is lost. Async-signal-safe,
 * with raw system calls; errno and the descriptors are left as they were. */
#pragma once

#include "lib/raw/transport.h"

enum {
    DELIVER_SENT = 0,
    DELIVER_SPOOLED = 1,
};

/* `message` holds a SUBMIT header and whole records, all the MODULEs among them. This sets the size
 * in the header, opens and passes the modules' files and, if there is no PROCESS record, writes one
 * in the room left in `message`. `rest` may hold the end of its last record.
 *
 * Returns DELIVER_SENT or DELIVER_SPOOLED; -EPERM if the process is private; -EBADMSG or -E2BIG if
 * the daemon refused the report for good; or the spool's error. */
int deliver_report(const struct wire_writer *message, struct bytes rest, uint32_t pid,
                   unsigned deadline_ms);

/* Sends such a message to the daemon alone, and reads the reply into `memory`. Returns the daemon's
 * result, or a negative errno. */
int deliver_request(const struct wire_writer *message, struct bytes rest, uint32_t pid,
                    unsigned deadline_ms, void *memory, size_t capacity, struct reply *reply);
