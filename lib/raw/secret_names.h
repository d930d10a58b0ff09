/* The vocabulary by which secret_search.c knows a secret. Nothing here allocates or calls libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct stretch {
    const char *at, *end;
};

enum secrecy {
    SECRECY_NONE,
    SECRECY_DOUBTFUL, /* as "key" and "token_2b": the value decides */
    SECRECY_SURE,     /* as "db-password" and "apiKey" */
};

#pragma GCC visibility push(hidden)

/* Whether the text is one of the words in `list`, whatever its case. The list is in lower case,
 * with a space after each word. A `*` at a word's start or end stands for any text. */
bool stretch_is_among(struct stretch text, const char *list);

/* What the name of an option, a variable or a header says of its value. */
enum secrecy secrecy_of_name(struct stretch name);

/* Whether the text mixes letters with digits or capitals, as a key does, and is not a path. */
bool secret_looks_generated(struct stretch text);

/* Whether the word has the prefix that a well-known service gives to its tokens. */
bool secret_is_known_token(struct stretch word);

#pragma GCC visibility pop
