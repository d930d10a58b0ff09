/* From the ways in which logs tell a place in a module to its link-time address. Nothing is
 * guessed: a module is loaded at the start of a page, and what contradicts that is another build's.
 */
#pragma once

#include "lib/filter/finder.h"
#include "lib/log/dialect/line.h"

/* For a place that names `module`, which has symbols. Returns NULL, or why the address cannot be
 * known: `offsets_other_build` itself, if that is the reason. */
const char *offsets_find(struct found_module *module, const struct place *place, uint64_t *address);
extern const char offsets_other_build[];

/* Whether a symbol with the name of the place's function covers `address`. */
bool offsets_has_symbol_at(struct found_module *module, const struct place *place,
                           uint64_t address);

/* How much of the module's code a process maps. */
uint64_t offsets_code_size(const struct found_module *module);

/* For a place that names none, and may well lie in another. `load_address` is 0 if it is unknown.
 */
bool offsets_find_in_program(struct found_module *program, const struct place *place,
                             uint64_t load_address, uint64_t *address);

/* False for a program that is not position-independent. */
static inline bool offsets_can_move(const struct found_module *module)
{
    return !module->info.load_start;
}
