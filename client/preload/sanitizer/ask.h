/* Asks the daemon for names, and remembers its answers. The caller holds the hooks' lock. */
#pragma once

#include "client/preload/sanitizer/modules.h"

struct question {
    struct known_module *module;
    enum wire_query_kind kind;
    unsigned flags; /* of enum wire_query_flag */
    uint64_t offset;
    bool is_in_fatal_report; /* of ASan's */
};

/* Puts the answer in `out`, with a NUL. Without WIRE_QUERY_NO_WAIT this waits for an index for as
 * long as the daemon shows that it is at work. False if there is no answer. When the daemon is down
 * or stuck, one line says so, and it is left alone for a while. */
bool ask_daemon(const struct question *question, char *out, size_t capacity);

/* True during that while. */
bool ask_has_failed(void);

/* True if ask_daemon would not have to ask. */
bool ask_is_remembered(const struct question *question);

/* Lets the connection stay open between questions, in a process that is about to die. */
void ask_keep_connection(void);
