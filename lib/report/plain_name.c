#include "lib/report/plain_name.h"

#include "lib/base/cleanup.h"
#include "lib/base/span.h"

#define DIGITS "0123456789"

struct name {
    char *text;
    size_t size;
};

static void add(struct name *name, const char *text, size_t size)
{
    size_t room = PLAIN_NAME_SIZE - 1 - name->size;
    size = size < room ? size : room;
    memcpy(name->text + name->size, text, size);
    name->size += size;
}

static size_t word_length(const char *text)
{
    const uint8_t *at = (const uint8_t *)text;
    while (*at == '_' || *at == '$' || *at >= 0x80 || (*at >= '0' && *at <= '9') ||
           ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z'))
        at++;
    return (size_t)((const char *)at - text);
}

static bool is_word(const char *text, const char *word)
{
    return text_starts(text, word) && word_length(text) == strlen(word);
}

/* Within parentheses, < and > may be operators, so they are not counted there. */
static const char *skip_group(const char *at)
{
    size_t brackets = 0, angles = 0;
    do {
        if (*at == '(' || *at == '[' || *at == '{')
            brackets++;
        else if (brackets)
            brackets -= *at == ')' || *at == ']' || *at == '}';
        else if (*at == '<')
            angles++;
        else if (*at == '>' && at[-1] != '-')
            angles--;
    } while (*++at && (brackets || angles));
    return at;
}

static const char *add_operator(struct name *name, const char *at)
{
    const char *symbol = at + strlen("operator");
    size_t length = text_starts(symbol, "()") || text_starts(symbol, "[]") ? 2
                    : *symbol == ' '                                       ? strcspn(symbol, "(<")
                                     : strspn(symbol, "+-*/%^&|~!=<>,");
    add(name, at, (size_t)(symbol - at) + length);
    return symbol + length;
}

static bool is_made_up(const char *word, size_t length)
{
    bool is_clang_lambda = text_starts(word, "$_");
    bool is_rust_hash = length == 17 && *word == 'h' && !word[length] &&
                        strspn(word + 1, DIGITS "abcdef") == length - 1;
    return is_clang_lambda || is_rust_hash;
}

static const char *add_word(struct name *name, const char *at)
{
    size_t length = word_length(at);
    if (is_word(at, "operator"))
        return add_operator(name, at);
    /* gcc's and clang's way from a function pointer into a lambda. */
    if (name->size && (is_word(at, "_FUN") || is_word(at, "__invoke")))
        add(name, "operator()", strlen("operator()"));
    else if (!is_made_up(at, length))
        add(name, at, length);
    return at + length;
}

/* A space comes before a qualifier, or else ends a return type or a "thunk to". */
static const char *pass_space(struct name *name, const char *at)
{
    at++;
    if (is_word(at, "const") || is_word(at, "volatile"))
        return at + word_length(at);
    if (*at == '&')
        return at + strspn(at, "&");
    if (*at != '[' && *at != '<')
        name->size = 0;
    return at;
}

/* A dot is no suffix in itself: Go has it between package and function. */
static bool is_clone_suffix(const char *at)
{
    static const char *const words[] = {
        "__uniq", "_omp_fn", "actor",       "cold",     "constprop",    "destroy",
        "isra",   "llvm",    "localalias",  "lto_priv", "omp_outlined", "omp_outlined_debug__",
        "part",   "resume",  "specialized",
    };
    if (*at++ != '.')
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (is_word(at, words[i]))
            return true;
    return strspn(at, DIGITS) > 0;
}

static bool ends_in_scope(const struct name *name)
{
    return name->size >= 2 && memcmp(name->text + name->size - 2, "::", 2) == 0;
}

/* A compiler can be newer than the demangler. What precedes the first template argument is simple
 * to read, and is most often the whole name. */
static const char *add_mangled(struct name *name, const char *at)
{
    at += strspn(at, "NKL");
    if (text_starts(at, "St")) {
        add(name, "std::", 5);
        at += 2;
    }
    while (strspn(at, DIGITS)) {
        char *word;
        size_t length = strtoul(at, &word, 10);
        if (strnlen(word, length) < length)
            break;
        if (!text_starts(word, "_GLOBAL__N")) {
            add(name, word, length);
            add(name, "::", 2);
        }
        at = word + length + (word[length] == 'L');
    }
    return "";
}

char *plain_name(const char *function, char plain[PLAIN_NAME_SIZE])
{
    struct name name = {plain, 0};
    const char *at = text_starts(function, "_Z") ? add_mangled(&name, function + 2) : function;
    while (*at && *at != '@' && !is_clone_suffix(at)) {
        if (word_length(at)) {
            at = add_word(&name, at);
        } else if (strchr("<([{", *at)) {
            at = skip_group(at);
        } else if (*at == ' ') {
            at = pass_space(&name, at);
        } else if (text_starts(at, "::")) {
            if (name.size && !ends_in_scope(&name))
                add(&name, at, 2);
            at += 2;
        } else {
            add(&name, at++, 1);
        }
    }
    if (ends_in_scope(&name))
        name.size -= 2;
    if (!name.size)
        add(&name, function, strlen(function));
    plain[name.size] = '\0';
    return plain;
}

const char *short_name(const char *function, char memory[PLAIN_NAME_SIZE])
{
    const char *end = strrchr(function, ')');
    return end && (!end[1] || end[1] == ' ') ? plain_name(function, memory) : function;
}
