/* Paths and messages put together in the caller's memory, without libc. */
#pragma once

#include "proto/wire.h"

/* `text` always ends with a NUL. What does not fit is left out, and sets `cut`. */
struct phrase {
    char *text;
    size_t capacity;
    size_t size;
    bool cut;
};

/* Calls to these then need no table, which keeps the shim small. */
#pragma GCC visibility push(hidden)

struct phrase phrase_over(char *memory, size_t capacity);
void phrase_add(struct phrase *phrase, const char *text);
/* In `base` 10 or 16, with zeros in front up to `digits`. */
void phrase_add_number(struct phrase *phrase, uint64_t number, unsigned base, unsigned digits);
void phrase_add_id(struct phrase *phrase, const uint8_t id[WIRE_ID_SIZE]);
/* Puts the working directory before a relative `path`. */
void phrase_add_absolute(struct phrase *phrase, const char *path);

/* What follows `prefix` in `text`, or NULL if `text` does not start with it. */
const char *phrase_after(const char *text, const char *prefix);

/* The decimal number at the start of `text`, or 0. It stops growing at UINT32_MAX. */
uint32_t phrase_to_number(const char *text);

bool phrase_equals(const char *a, const char *b);

/* What follows the first `part` in `text`, or NULL. */
const char *phrase_find(const char *text, const char *part);

/* Takes the next item of a list such as PATH, up to one of `separators`. False at the end. */
bool phrase_take_item(const char **list, const char *separators, struct phrase *item);

/* The size of a link's text from /proc, less the kernel's mark on a deleted file. */
size_t phrase_without_deleted(const char *link, size_t size);

#pragma GCC visibility pop
