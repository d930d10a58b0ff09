/* The modules that a runtime has asked about. The caller holds the hooks' lock. */
#pragma once

#include "lib/raw/module.h"

struct known_module {
    struct loaded_module loaded;
    uint32_t serial;  /* new for each entry; 0 in a free one */
    uint32_t sent_in; /* the serial of the last description that has it */
    char path[PATH_MAX];
};

/* The module that a runtime calls `name`, or NULL if it is no longer loaded. */
struct known_module *modules_find(const char *name);

/* The module that holds `address`, or NULL. It never takes the place of another. */
struct known_module *modules_at(uintptr_t address);

/* Makes the loaded libraries known, as many as there is room for. */
void modules_find_all(void);

/* Writes the module as the one with this `number` in a message. `with_file`, it opens its file, and
 * records that a descriptor goes with it. Returns that descriptor, or a negative number. */
int modules_put(struct wire_writer *message, struct known_module *module, size_t number,
                bool with_file);

/* Goes through them, from NULL to NULL. */
struct known_module *modules_next(struct known_module *module);
