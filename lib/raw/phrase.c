#include "lib/raw/phrase.h"

#include "lib/raw/system_call.h"

struct phrase phrase_over(char *memory, size_t capacity)
{
    memory[0] = '\0';
    return (struct phrase){.text = memory, .capacity = capacity};
}

static void add_character(struct phrase *phrase, char character)
{
    if (phrase->size + 1 < phrase->capacity)
        phrase->text[phrase->size++] = character;
    else
        phrase->cut = true;
    phrase->text[phrase->size] = '\0';
}

void phrase_add(struct phrase *phrase, const char *text)
{
    while (*text && !phrase->cut)
        add_character(phrase, *text++);
}

void phrase_add_number(struct phrase *phrase, uint64_t number, unsigned base, unsigned digits)
{
    if (number >= base || digits > 1)
        phrase_add_number(phrase, number / base, base, digits ? digits - 1 : 0);
    add_character(phrase, "0123456789abcdef"[number % base]);
}

void phrase_add_id(struct phrase *phrase, const uint8_t id[WIRE_ID_SIZE])
{
    for (size_t i = 0; i < WIRE_ID_SIZE; i++)
        phrase_add_number(phrase, id[i], 16, 2);
}

void phrase_add_absolute(struct phrase *phrase, const char *path)
{
    if (*path != '/') {
        long size =
            SYSTEM_CALL(getcwd, phrase->text + phrase->size, phrase->capacity - phrase->size);
        if (size > 1) {
            phrase->size += (size_t)size - 1;
            add_character(phrase, '/');
        }
    }
    const char *rest = phrase_after(path, "./");
    phrase_add(phrase, rest ? rest : path);
}

const char *phrase_after(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

size_t phrase_without_deleted(const char *link, size_t size)
{
    static const char mark[] = " (deleted)";
    size_t before = size - (sizeof mark - 1);
    return size >= sizeof mark && phrase_after(link + before, mark) ? before : size;
}

uint32_t phrase_to_number(const char *text)
{
    uint64_t number = 0;
    for (; *text >= '0' && *text <= '9' && number <= UINT32_MAX; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return number > UINT32_MAX ? UINT32_MAX : (uint32_t)number;
}

bool phrase_equals(const char *a, const char *b)
{
    const char *rest = phrase_after(a, b);
    return rest && !*rest;
}

const char *phrase_find(const char *text, const char *part)
{
    for (const char *rest; *text; text++)
        if (*text == *part && (rest = phrase_after(text, part)))
            return rest;
    return NULL;
}

bool phrase_take_item(const char **list, const char *separators, struct phrase *item)
{
    if (!*list)
        return false;
    *item = phrase_over(item->text, item->capacity);
    char next[2] = "";
    while ((*next = *(*list)++) && !phrase_find(separators, next))
        phrase_add(item, next);
    if (!*next)
        *list = NULL;
    return true;
}
