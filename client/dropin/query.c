#include "client/dropin/query.h"

#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/hex.h"

static bool take_prefix(char **text, const char *prefix)
{
    size_t length = strlen(prefix);
    bool matches = **text == *prefix && strncmp(*text, prefix, length) == 0;
    *text += matches ? length : 0;
    return matches;
}

static char *skip_spaces(char *text)
{
    while (*text == ' ')
        text++;
    return text;
}

/* Cuts off a word, which may be in quotes. NULL if the closing quote is missing. */
static char *take_word(char **text)
{
    char *word = skip_spaces(*text);
    bool quoted = *word == '"' || *word == '\'';
    char *end = quoted ? strchr(word + 1, *word) : strchrnul(word, ' ');
    if (!end)
        return NULL;
    *text = end + (*end != '\0');
    *end = '\0';
    return word + quoted;
}

bool query_parse_number(const char *text, uint64_t *number)
{
    int letter = text[0] == '0' ? text[1] | 0x20 : 0;
    if (letter == 'x')
        return hex_parse_address(text, number);
    const char *digits = letter == 'b' || letter == 'o' ? text + 2 : text;
    char *end;
    errno = 0;
    *number = strtoull(digits, &end, letter == 'b' ? 2 : letter ? 8 : 10);
    return *digits >= '0' && *digits <= '9' && !*end && !errno;
}

static const char *parse_module(char **rest, struct query *query)
{
    int prefixes = 0;
    bool by_build_id = false;
    for (;; prefixes++) {
        *rest = skip_spaces(*rest);
        if (take_prefix(rest, "BUILDID:"))
            by_build_id = true;
        else if (!take_prefix(rest, "FILE:"))
            break;
    }
    if (prefixes > 1)
        return "duplicate input file specification prefix";
    if (*query->module)
        return prefixes ? "input file has already been specified" : NULL;
    const char *module = take_word(rest);
    struct build_id id;
    if (!module || !*module)
        return "no input filename has been specified";
    if (by_build_id && !hex_parse_build_id(module, strlen(module), &id))
        return "wrong format of build-id";
    query->module = module;
    query->by_build_id = by_build_id;
    return NULL;
}

const char *query_parse(char *line, struct query *query)
{
    query->kind = take_prefix(&line, "CODE ")    ? QUERY_CODE
                  : take_prefix(&line, "DATA ")  ? QUERY_DATA
                  : take_prefix(&line, "FRAME ") ? QUERY_FRAME
                                                 : QUERY_CODE;
    const char *error = parse_module(&line, query);
    if (error)
        return error;
    char *word = line + strspn(line, " \t");
    word[strcspn(word, " \t")] = '\0';
    if (!*word)
        return "no module offset has been specified";
    query->has_address = query_parse_number(word, &query->address);
    if (query->has_address)
        return NULL;
    if (*word == '+' || (*word >= '0' && *word <= '9'))
        return "expected a number as module offset";
    char *plus = strrchr(word, '+');
    if (plus && query_parse_number(plus + 1, &query->offset))
        *plus = '\0';
    else
        query->offset = 0;
    query->symbol = word;
    return NULL;
}
