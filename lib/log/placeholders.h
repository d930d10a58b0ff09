/* Fills the placeholders that are in no frame of a known layout, each where it stands. */
#pragma once

#include "lib/log/editor.h"
#include "lib/log/names.h"

/* Those in the rest of the line. */
void placeholders_fill(struct names *names, struct editor *editor);

/* Those of a DEDUP_TOKEN, which has the first dedup_token_length functions, inlined ones included.
 * `length` is the longest token's so far, which shows that option as a short stack's does not. */
void placeholders_fill_token(struct names *names, struct span token, size_t *length,
                             struct editor *editor);
