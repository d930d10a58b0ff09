/* From a place in the log to a module and a link-time address, by all that is known of the process
 * that printed the line in hand. */
#pragma once

#include "lib/filter/state.h"

struct located {
    struct found_module *module; /* it has no symbols if its file was not found */
    uint64_t offset;             /* as the place's address is: it is not moved back */
    const char *problem;         /* why the place was not found in that module, or NULL */
};

/* It fails for a file that does not fit the trace in hand, and logs why once. */
bool locate_place(struct filter *filter, const struct place *place, struct located *found);

/* The same before that is decided, and with no message about the place. */
bool locate_unjudged(struct filter *filter, const struct place *place, struct located *found);

/* Whether a module of this name is the one that --exe gave. */
bool locate_is_program(const struct filter_options *options, struct span base_name);

/* The module that a place names, or NULL. */
struct found_module *locate_module(struct filter *filter, const struct place *place);

/* The look-ups of a struct names, whose context is the filter. */
size_t locate_code(void *context, const struct place *place, struct module_match *match,
                   struct source_frame *frames);
bool locate_data(void *filter, const struct place *place, struct module_match *match,
                 struct source_variable *variable);

/* Says what was missing, if no address that came without a module was found in one. */
void locate_finish(struct filter *filter);
