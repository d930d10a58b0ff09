#include "daemon/report/sanitizer/prefix.h"

enum {
    TIME_MARK = '\n',
    EPOCH_DIGITS_MIN = 9,
};

static bool joins_digits(char character)
{
    return character && strchr(":.,-+/T", character);
}

/* Takes the next character of the key. A time or a date is digits in several groups, or a count
 * of seconds too long to be the number of a test or a process. */
static bool take_key_character(struct span *text, char *character)
{
    while (!span_is_empty(*text) && is_blank(*text->at))
        text->at++;
    if (span_is_empty(*text))
        return false;
    const char *end = text->at;
    bool grouped = false;
    while (end != text->end && is_digit(*end)) {
        end++;
        if (text->end - end >= 2 && joins_digits(end[0]) && is_digit(end[1])) {
            grouped = true;
            end++;
        }
    }
    bool is_time = grouped || end - text->at >= EPOCH_DIGITS_MIN;
    *character = (char)(is_time ? TIME_MARK : *text->at);
    text->at = is_time ? end : text->at + 1;
    return true;
}

void prefix_key_init(struct prefix_key *key, struct span prefix)
{
    key->size = 0;
    while (key->size < PREFIX_KEY_MAX && take_key_character(&prefix, &key->text[key->size]))
        key->size++;
}

bool prefix_skip(const struct prefix_key *key, struct span *line)
{
    struct span rest = *line;
    char character;
    for (size_t i = 0; i < key->size; i++)
        if (!take_key_character(&rest, &character) || character != key->text[i])
            return false;
    *line = rest;
    return true;
}
