/* Masks passwords and tokens, by the built-in rules and by the patterns of the configuration. */
#pragma once

#include "lib/base/span.h"
#include "lib/raw/secret_search.h"

/* Sets the patterns of the whole process. Each list has commas between its items, and is copied. */
void secrets_set_patterns(const char *names, const char *values);

/* For a program that may never need the patterns: `load` is called before their first use. */
void secrets_defer_patterns(void (*load)(void));

/* What applies the patterns in a search, or NULL if there are none. */
secret_patterns *secrets_patterns(void);

/* If the text has a secret that is not masked yet, appends the text with SECRET_MASK in place of
 * each and returns true. Otherwise it appends nothing. */
bool secrets_mask(struct buffer *out, struct span text, enum secret_syntax syntax);

/* Appends the text, masked if need be. */
void secrets_add_masked(struct buffer *out, struct span text, enum secret_syntax syntax);

/* Masks all of a buffer. */
void secrets_mask_buffer(struct buffer *text, enum secret_syntax syntax);
