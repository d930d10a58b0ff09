/* The records that go with a runtime's text: what the process is, and what it has loaded. The
 * caller holds the hooks' lock. */
#pragma once

#include "client/preload/sanitizer/runtime.h"

/* Starts a SUBMIT message in the hooks' one buffer. False if there is no memory for that. */
bool description_begin(struct wire_writer *message, const uint8_t id[WIRE_ID_SIZE]);

/* Adds the process, and what the daemon must know to print frames as this runtime would. All
 * modules are new to the message's reader from here on. */
void description_add_process(struct wire_writer *message, struct runtime *runtime);

/* Adds the modules that are new to the reader. Unless `fds` is NULL, it opens their files, and
 * returns how many the caller must close. */
size_t description_add_modules(struct wire_writer *message, int fds[WIRE_DESCRIPTORS_MAX]);

/* Ends the message with a LOG record, whose `size` bytes follow in another piece. */
void description_end_with_log(struct wire_writer *message, size_t size);
