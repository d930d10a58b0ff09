/* Finds passwords and tokens in text. docs/security.md has the rules.
 *
 * The search goes from name to name, where a name is a run of letters, digits and "_.-". What
 * follows a name says how it is used: "=" or ":" gives it a value, a blank after an option does
 * too, and "://" makes it the scheme of a URL. Each step looks ahead by a bounded distance unless
 * it finds a secret, so the time is linear. Nothing here allocates or calls libc. */
#pragma once

#include <stdint.h>

#include "lib/raw/secret_names.h"

#define SECRET_MASK "***"

enum secret_syntax {
    SECRETS_IN_WORDS,   /* arguments or variables, with a NUL after each */
    SECRETS_IN_COMMAND, /* a test's name, which is often a quoted command line */
    SECRETS_IN_PROSE,   /* a title, a note or a log, where "next_token: " is only a function */
};

enum secret_part {
    SECRET_NAME,
    SECRET_VALUE,
};

/* Says whether the user's own patterns make this a secret's name, or a secret. */
typedef bool secret_patterns(enum secret_part part, struct stretch text);

struct secret_search {
    struct stretch text;
    enum secret_syntax syntax;
    secret_patterns *is_listed; /* or NULL */
    /* The rest starts as zero. */
    size_t position;
    char password_option; /* the letter by which the program that was last named takes one */
};

#pragma GCC visibility push(hidden)

/* Gives the next secret, which is never empty. One that is masked already is found again. */
bool secret_search_next(struct secret_search *search, struct stretch *secret);

/* Overwrites each secret with as many stars, for text whose size cannot change. */
void secrets_overwrite(char *text, size_t size, enum secret_syntax syntax,
                       secret_patterns *is_listed);

#pragma GCC visibility pop
