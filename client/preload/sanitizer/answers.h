/* The answers that this process has had. A new one may take the place of an older. */
#pragma once

#include "client/preload/sanitizer/modules.h"

struct question {
    struct known_module *module;
    enum wire_query_kind kind;
    unsigned flags; /* of enum wire_query_flag */
    uint64_t offset;
    bool is_in_report; /* this thread is printing one */
};

enum {
    ANSWER_SLOT_COUNT = 64 * 1024,
    ANSWER_STORE_SIZE = 16 * 1024 * 1024,
};

/* All zero is empty. */
struct answers {
    size_t store_used;
    struct answer_slot {
        uint64_t offset;
        uint32_t key;  /* the module's serial and the kind; 0 in a free slot */
        uint32_t text; /* where it starts in `store` */
    } slots[ANSWER_SLOT_COUNT];
    char store[ANSWER_STORE_SIZE];
};

void answers_add(struct answers *answers, const struct question *question, struct bytes answer);

/* NULL if there is none. */
const char *answers_find(const struct answers *answers, const struct question *question);
