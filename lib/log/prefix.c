#include "lib/log/prefix.h"

#include <ctype.h>

enum {
    TIME_MARK = '\n',
    EPOCH_DIGITS_MIN = 9,
};

static bool joins_digits(char character)
{
    return character && strchr(":.,-+/T", character);
}

static bool starts_with_unit(struct span text)
{
    return (span_skip(&text, "s") || span_skip(&text, "ms")) &&
           (span_is_empty(text) || !isalnum((unsigned char)*text.at));
}

/* Takes the next character of the key. A time or a date is digits in several groups, digits with a
 * unit, or a count of seconds too long to be the number of a test or a process. */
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
    bool is_time = grouped || end - text->at >= EPOCH_DIGITS_MIN ||
                   (end != text->at && starts_with_unit(span_between(end, text->end)));
    *character = (char)(is_time ? TIME_MARK : *text->at);
    text->at = is_time ? end : text->at + 1;
    return true;
}

static void extend(struct prefix_key *key, struct span *text, size_t size)
{
    while (key->size < size && take_key_character(text, &key->text[key->size]))
        key->size++;
}

void prefix_key_init(struct prefix_key *key, struct span prefix)
{
    key->size = 0;
    extend(key, &prefix, PREFIX_KEY_MAX);
}

bool prefix_reader_has(struct prefix_reader *reader, const struct prefix_key *key)
{
    extend(&reader->key, &reader->rest, key->size);
    return prefix_key_starts(&reader->key, key);
}

struct span prefix_skip(const struct prefix_key *key, struct span line)
{
    char character;
    for (size_t i = 0; i < key->size; i++)
        take_key_character(&line, &character);
    return line;
}
