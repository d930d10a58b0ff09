#include "lib/base/json_pieces.h"

#include <stdio.h>

#include "lib/base/escape.h"

/* These keys are not UTF-8, so no JSON can have them. */
#define UNREAD_TEXT "\xff"
#define UNREAD_IS_OPENED "\xfe"

enum {
    LOAD_FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES
};

static void skip_blanks(struct span *text)
{
    while (!span_is_empty(*text) && is_blank(*text->at))
        text->at++;
}

/* `at` is the opening quote. A quote after an odd number of backslashes does not close it. */
static const char *end_of_string(const char *at, const char *end)
{
    for (const char *quote = at; (quote = memchr(quote + 1, '"', (size_t)(end - quote - 1)));) {
        const char *escapes = quote;
        while (escapes[-1] == '\\')
            escapes--;
        if ((quote - escapes) % 2 == 0)
            return quote + 1;
    }
    return end;
}

/* Takes all up to the next comma, colon or closing bracket that is not inside something. */
static struct span take_value(struct span *text)
{
    const char *start = text->at, *at = start;
    for (size_t depth = 0; at < text->end;) {
        bool closes = *at == ']' || *at == '}';
        if (!depth && (closes || *at == ',' || *at == ':'))
            break;
        depth = depth + (*at == '[' || *at == '{') - closes;
        at = *at == '"' ? end_of_string(at, text->end) : at + 1;
    }
    text->at = at;
    return span_trim(span_between(start, at));
}

struct json_pieces json_pieces_of(struct span text)
{
    struct json_pieces pieces = {.key = {text.at, text.at}, .rest = text};
    skip_blanks(&pieces.rest);
    if (span_skip(&pieces.rest, "{"))
        pieces.closer = '}';
    else if (span_skip(&pieces.rest, "["))
        pieces.closer = ']';
    else
        pieces.is_broken = true;
    return pieces;
}

bool json_pieces_next(struct json_pieces *pieces)
{
    struct span *rest = &pieces->rest;
    skip_blanks(rest);
    if (!span_is_empty(*rest) && *rest->at == pieces->closer) {
        rest->at++;
        skip_blanks(rest);
        pieces->is_broken |= !span_is_empty(*rest);
        return false;
    }
    pieces->is_broken |= pieces->has_started && !span_skip(rest, ",");
    pieces->has_started = true;
    if (!pieces->is_broken && pieces->closer == '}') {
        pieces->key = take_value(rest);
        pieces->is_broken = !span_starts(pieces->key, "\"") || !span_skip(rest, ":");
    }
    if (!pieces->is_broken) {
        pieces->value = take_value(rest);
        pieces->is_broken = span_is_empty(pieces->value);
    }
    return !pieces->is_broken;
}

void json_add_decoded(struct buffer *out, struct span value)
{
    if (span_size(value) < 2 || *value.at != '"')
        return;
    if (!span_find_char(value, '\\')) {
        buffer_add(out, value.at + 1, span_size(value) - 2);
        return;
    }
    json_error_t error;
    AUTO_JSON json_t *string = json_loadb(value.at, span_size(value), LOAD_FLAGS, &error);
    if (string)
        escape_bytes(out, ESCAPE_UTF8, json_string_value(string), json_string_length(string));
    else
        out->failed |= !*error.text || json_error_code(&error) == json_error_out_of_memory;
}

bool json_pieces_key_is(const struct json_pieces *pieces, const char *key)
{
    struct span spelled = pieces->key;
    if (!span_find_char(spelled, '\\'))
        return span_skip(&spelled, "\"") && span_skip(&spelled, key) && span_is(spelled, "\"");
    AUTO_BUFFER struct buffer decoded = {0};
    json_add_decoded(&decoded, spelled);
    return span_is(buffer_span(&decoded), key);
}

static json_t *fail(struct json_fault *fault, const char *at, const char *text)
{
    fault->at = at;
    snprintf(fault->text, sizeof fault->text, "%s", *text ? text : "out of memory");
    return NULL;
}

static json_t *fail_at_limit(struct json_fault *fault, const char *at, int limit, const char *what)
{
    fault->at = at;
    snprintf(fault->text, sizeof fault->text, "it has more than %d %s", limit, what);
    return NULL;
}

bool json_pieces_check(const struct json_pieces *pieces, struct json_fault *fault)
{
    if (pieces->is_broken)
        fail(fault, pieces->rest.at,
             span_is_empty(pieces->rest) ? "premature end of input" : "unexpected character");
    return !pieces->is_broken;
}

static json_t *load_whole(struct span text, struct json_fault *fault)
{
    json_error_t error;
    json_t *value = json_loadb(text.at, span_size(text), LOAD_FLAGS, &error);
    return value ? value : fail(fault, text.at + error.position, error.text);
}

static json_t *stand_in_for(struct span list, struct json_fault *fault)
{
    AUTO_JSON json_t *object = json_object();
    json_t *place = json_stringn_nocheck((const char *)&list, sizeof list);
    if (json_object_set_new_nocheck(object, UNREAD_TEXT, place) < 0)
        return fail(fault, list.at, "");
    return json_incref(object);
}

static json_t *load_outline(struct span text, int depth, int *keys, struct json_fault *fault)
{
    struct json_pieces members = json_pieces_of(text);
    if (!members.closer)
        return load_whole(text, fault);
    if (members.closer == ']')
        return stand_in_for(text, fault);
    if (depth == JSON_DEPTH_MAX)
        return fail_at_limit(fault, text.at, JSON_DEPTH_MAX, "levels");
    AUTO_JSON json_t *object = json_object();
    while (json_pieces_next(&members)) {
        if (++*keys > JSON_KEYS_MAX)
            return fail_at_limit(fault, members.key.at, JSON_KEYS_MAX, "keys");
        AUTO_JSON json_t *key = load_whole(members.key, fault);
        if (!key)
            return NULL;
        if (json_object_get(object, json_string_value(key)))
            return fail(fault, members.key.end, "duplicate object key");
        json_t *value = load_outline(members.value, depth + 1, keys, fault);
        if (!value)
            return NULL;
        if (json_object_set_new(object, json_string_value(key), value) < 0)
            return fail(fault, members.value.at, "");
    }
    return json_pieces_check(&members, fault) ? json_incref(object) : NULL;
}

json_t *json_load_outline(struct span text, struct json_fault *fault)
{
    return span_size(text) <= JSON_PIECE_MAX ? load_whole(text, fault)
                                             : load_outline(text, 0, &(int){0}, fault);
}

static bool find_unread(const json_t *value, struct json_pieces *items)
{
    const char *place = json_text_at(value, UNREAD_TEXT);
    if (!place)
        return false;
    struct span list;
    memcpy(&list, place, sizeof list);
    *items = json_pieces_of(list);
    return true;
}

bool json_has_type(const json_t *value, json_type type)
{
    return value && type == (json_object_get(value, UNREAD_TEXT) ? JSON_ARRAY : json_typeof(value));
}

bool json_has_items(const json_t *value)
{
    struct json_pieces items;
    return find_unread(value, &items) ? json_pieces_next(&items) : json_array_size(value) > 0;
}

bool json_open_unread(json_t *value, struct json_pieces *items)
{
    if (!find_unread(value, items))
        return false;
    json_object_set_new_nocheck(value, UNREAD_IS_OPENED, json_true());
    return true;
}

static bool check_unread(json_t *outline, int depth, struct json_fault *fault)
{
    struct json_pieces items;
    if (json_object_get(outline, UNREAD_IS_OPENED))
        return true;
    if (!json_open_unread(outline, &items)) {
        for (void *at = json_object_iter(outline); at; at = json_object_iter_next(outline, at))
            if (!check_unread(json_object_iter_value(at), depth + 1, fault))
                return false;
        return true;
    }
    if (depth > JSON_DEPTH_MAX) {
        fail_at_limit(fault, items.rest.at, JSON_DEPTH_MAX, "levels");
        return false;
    }
    while (json_pieces_next(&items)) {
        AUTO_JSON json_t *item = json_load_outline(items.value, fault);
        if (!item || !check_unread(item, depth + 1, fault))
            return false;
    }
    return json_pieces_check(&items, fault);
}

bool json_check_unread(json_t *outline, struct json_fault *fault)
{
    return check_unread(outline, 0, fault);
}
