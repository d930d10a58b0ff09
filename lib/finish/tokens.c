#include "lib/finish/tokens.h"

enum {
    RAW_DELIMITER_MAX = 16,
    CHARACTER_LITERAL_MAX = 12, /* as in '\U0001F600' */
};

struct tokens tokens_start(struct span text)
{
    span_skip(&text, BYTE_ORDER_MARK);
    return (struct tokens){text, text.at, .line = 1};
}

static void move_to(struct tokens *tokens, const char *to)
{
    for (const char *at = tokens->rest.at; at != to; at++) {
        if (*at == '\n') {
            tokens->line++;
            tokens->line_start = at + 1;
        }
    }
    tokens->rest.at = to;
}

static bool is_in_word(char character)
{
    unsigned char byte = (unsigned char)character;
    return byte == '_' || byte == '$' || byte >= 0x80 || is_digit(character) ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* A number can have a dot, and C++14's separators. */
static const char *end_of_word(struct span text)
{
    bool is_number = !span_is_empty(text) && is_digit(*text.at);
    while (text.at != text.end &&
           (is_in_word(*text.at) || (is_number && (*text.at == '.' || *text.at == '\''))))
        text.at++;
    return text.at;
}

/* The first `closing` or newline that no backslash escapes, or the end. */
static const char *find_unescaped(struct span text, char closing)
{
    while (text.at != text.end && *text.at != closing && *text.at != '\n')
        if (!span_skip(&text, "\\\r\n"))
            text.at += *text.at == '\\' && span_size(text) > 1 ? 2 : 1;
    return text.at;
}

static void pass_blanks(struct tokens *tokens)
{
    struct span rest = tokens->rest;
    while (!span_is_empty(rest)) {
        if ((unsigned char)*rest.at <= ' ' || *rest.at == '\\')
            rest.at++;
        else if (span_skip(&rest, "//"))
            rest.at = find_unescaped(rest, '\n');
        else if (!span_skip(&rest, "/*"))
            break;
        else if (!span_skip_past(&rest, "*/"))
            rest.at = rest.end;
    }
    move_to(tokens, rest.at);
}

/* Each of these sets the token's kind and text, and returns where the token ends. */

static const char *read_directive(struct span rest, struct token *token)
{
    for (rest.at++; span_skip(&rest, " ") || span_skip(&rest, "\t");)
        continue;
    token->kind = TOKEN_DIRECTIVE;
    token->text = span_between(rest.at, end_of_word(rest));
    /* A comment that starts in the line can go on after it. */
    struct span line = {rest.at, find_unescaped(rest, '\n')};
    const char *comment = span_find_last(line, " /*");
    rest.at = comment ? comment : line.end;
    if (comment && span_skip_past(&rest, "*/") && rest.at > line.end)
        return rest.at;
    return line.end;
}

/* `rest` starts at the quote of R"delimiter(text)delimiter". */
static const char *read_raw_string(struct span rest, struct token *token)
{
    char closing[RAW_DELIMITER_MAX + sizeof ")\""] = ")";
    size_t size = 1;
    for (rest.at++; rest.at != rest.end && *rest.at != '(' && size <= RAW_DELIMITER_MAX; rest.at++)
        closing[size++] = *rest.at;
    closing[size] = '"';
    token->kind = TOKEN_LITERAL;
    token->text = span_before(rest, closing);
    return token->text.end == rest.end ? rest.end : token->text.end + strlen(closing);
}

static const char *read_word(struct span rest, struct token *token)
{
    token->kind = is_digit(*rest.at) ? TOKEN_LITERAL : TOKEN_NAME;
    token->text = span_between(rest.at, end_of_word(rest));
    rest.at = token->text.end;
    bool is_raw = span_starts(rest, "\"") && span_ends(token->text, "R") &&
                  span_size(token->text) <= strlen("u8R");
    return is_raw ? read_raw_string(rest, token) : rest.at;
}

static const char *read_string(struct span rest, struct token *token)
{
    rest.at++;
    token->kind = TOKEN_LITERAL;
    token->text = span_between(rest.at, find_unescaped(rest, '"'));
    return token->text.end + (token->text.end != rest.end);
}

/* The size of the literal, or 0 if the quote starts none, as in Rust's lifetimes. */
static size_t character_size(struct span rest)
{
    if (span_size(rest) > CHARACTER_LITERAL_MAX)
        rest.end = rest.at + CHARACTER_LITERAL_MAX;
    struct span inside = {rest.at + 1, rest.end};
    inside.end = find_unescaped(inside, '\'');
    bool is_closed = inside.end != rest.end && *inside.end == '\'';
    return is_closed && (span_size(inside) == 1 || span_starts(inside, "\\"))
               ? span_size(inside) + 2
               : 0;
}

/* Only those pairs are one token that must not be taken for a colon, a > or an assignment. */
static const char *read_mark(struct span rest, struct token *token)
{
    size_t size = *rest.at == '\'' ? character_size(rest) : 0;
    token->kind = size ? TOKEN_LITERAL : TOKEN_MARK;
    bool is_pair = span_starts(rest, "::") || span_starts(rest, "->") ||
                   (span_size(rest) > 1 && rest.at[1] == '=' && strchr("=!<>+-*/%&|^", *rest.at));
    token->text = span_between(rest.at, rest.at + (size ? size : 1 + (size_t)is_pair));
    return token->text.end;
}

bool tokens_next(struct tokens *tokens, struct token *token)
{
    pass_blanks(tokens);
    struct span rest = tokens->rest;
    if (span_is_empty(rest))
        return false;
    token->line = tokens->line;
    token->column = (uint32_t)(rest.at - tokens->line_start) + 1;
    if (*rest.at == '#' && tokens->last_token_line != tokens->line)
        move_to(tokens, read_directive(rest, token));
    else if (is_in_word(*rest.at))
        move_to(tokens, read_word(rest, token));
    else if (*rest.at == '"')
        move_to(tokens, read_string(rest, token));
    else
        move_to(tokens, read_mark(rest, token));
    tokens->last_token_line = tokens->line;
    return true;
}
