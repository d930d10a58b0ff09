/* The tokens of a source file in C or a language that looks like it. Any bytes give some tokens. */
#pragma once

#include "lib/base/span.h"

enum token_kind {
    TOKEN_NAME,
    TOKEN_LITERAL,   /* a string's text has no quotes, so that one split in two reads the same */
    TOKEN_MARK,      /* punctuation */
    TOKEN_DIRECTIVE, /* a whole line of the preprocessor; its text is the word after the # */
};

struct token {
    enum token_kind kind;
    struct span text;
    uint32_t line, column; /* from 1; columns count bytes, as in debug info */
};

struct tokens {
    struct span rest;
    const char *line_start;
    uint32_t line, last_token_line;
};

struct tokens tokens_start(struct span text);

/* Passes over white space and comments. False at the end of the text. */
bool tokens_next(struct tokens *tokens, struct token *token);
