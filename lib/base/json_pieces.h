/* JSON in pieces. jansson's tree takes up to 75 times the size of its text, so a long text is cut
 * at its commas, and jansson reads one piece at a time. */
#pragma once

#include "lib/base/json.h"
#include "lib/base/span.h"

enum {
    /* jansson reads a text of up to this size whole. */
    JSON_PIECE_MAX = 256 * 1024,
    /* These hold for a longer object, and for the objects in it that are in no list. */
    JSON_KEYS_MAX = 10000,
    JSON_DEPTH_MAX = 16,
};

/* A walk over the members of an object, or the items of a list. Only the punctuation between them
 * is checked. */
struct json_pieces {
    struct span key, value; /* as they are spelled; an item's key is empty */
    struct span rest;
    char closer;
    bool has_started, is_broken;
};

struct json_pieces json_pieces_of(struct span text);

/* False at the end. It sets `is_broken` if that is not the end of a list or an object. */
bool json_pieces_next(struct json_pieces *pieces);

bool json_pieces_key_is(const struct json_pieces *pieces, const char *key);

/* Appends what a JSON string stands for, with \x00 for a NUL. Other values give nothing. */
void json_add_decoded(struct buffer *out, struct span value);

struct json_fault {
    const char *at;
    char text[JSON_ERROR_TEXT_LENGTH];
};

/* Reads any value, or returns NULL and sets `fault`. In a long text, each list is left unread, and
 * is given as a stand-in that points into the text. */
json_t *json_load_outline(struct span text, struct json_fault *fault);

/* These two take such a stand-in for the list that it is. */
bool json_has_type(const json_t *value, json_type type);
bool json_has_items(const json_t *value);

/* Whether the value is a stand-in. If so, it starts a walk over the items, and counts the list
 * as read. */
bool json_open_unread(json_t *value, struct json_pieces *items);

/* Checks that the lists which nobody has opened are valid JSON. */
bool json_check_unread(json_t *outline, struct json_fault *fault);

/* Sets the fault for a walk that is broken, and returns whether it is whole. */
bool json_pieces_check(const struct json_pieces *pieces, struct json_fault *fault);
