/* llvm-symbolizer's replies, in its three layouts. */
#pragma once

#include <jansson.h>

#include "client/dropin/query.h"
#include "client/dropin/source_context.h"
#include "client/dropin/style.h"

struct question {
    const struct style *style;
    struct query query;
    uint64_t address; /* the one to look up; for a symbol, that of the first with its name */
    /* One without symbols gives the reply that says that nothing is known. */
    struct local_module *module;
    struct source_context *context;
};

/* The LLVM and GNU layouts. */
void reply_add_text(const struct question *question, struct buffer *out);

/* The JSON layout; NULL without memory. `error` is why the module cannot be read, or NULL. */
json_t *reply_make_json(const struct question *question, const char *error);
