#include "lib/raw/secret_search.h"

enum {
    /* So much of a value decides whether it is a secret. */
    GLANCE_SIZE = 128,
    CREDENTIALS_SIZE_MAX = 4096,
    LONE_TOKEN_SIZE_MIN = 16,
    OVERWRITTEN_SIZE_MIN = 8,
    PRIVATE_KEY_SIZE_MIN = 32,
};

/* Where a value starts, and what ends it. */
struct value {
    const char *at;
    const char *ends;  /* the characters that do, beside a NUL; NULL if nothing else does */
    const char *quote; /* the quote before its name, if it ends with that; or NULL */
};

static const struct stretch nothing;

static bool is_one_of(char character, const char *set)
{
    while (*set && *set != character)
        set++;
    return *set;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool is_in_name(char character)
{
    return ((character | ' ') >= 'a' && (character | ' ') <= 'z') || is_digit(character) ||
           character == '_' || character == '-' || character == '.';
}

/* Outside the text there are only NULs, as there are between its words. */
static char peek(const struct secret_search *search, const char *at, ptrdiff_t distance)
{
    if (distance < search->text.at - at || distance >= search->text.end - at)
        return '\0';
    return at[distance];
}

static bool has_text(const struct secret_search *search, const char *at, ptrdiff_t distance,
                     const char *text)
{
    while (*text && peek(search, at, distance++) == *text)
        text++;
    return !*text;
}

static const char *skip(const struct secret_search *search, const char *at, const char *set)
{
    while (is_one_of(peek(search, at, 0), set))
        at++;
    return at;
}

static bool is_gap(char character)
{
    return !character || is_one_of(character, " \t\r\n");
}

/* A quote inside another is spelled '\'' or \". Returns 0 if there is none. */
static int quote_size(const struct secret_search *search, const char *at)
{
    if (has_text(search, at, 0, "'\\''"))
        return 4;
    int escapes = peek(search, at, 0) == '\\';
    return is_one_of(peek(search, at, escapes), "'\"") ? escapes + 1 : 0;
}

/* Without a closing quote it gives the end of the word, or in prose of the line. */
static const char *find_closer(const struct secret_search *search, const char *opener,
                               const char *at)
{
    int wanted = quote_size(search, opener);
    while (peek(search, at, 0) && !(*at == '\n' && search->syntax == SECRETS_IN_PROSE)) {
        int size = quote_size(search, at);
        if (size == wanted && at[size - 1] == opener[size - 1])
            break;
        at += size ? size : 1;
    }
    return at;
}

static bool ends_quotation(const struct secret_search *search, const char *at)
{
    return is_gap(peek(search, at, 0)) || is_one_of(*at, ",;)]}");
}

/* Reads a value as a shell would. Quotes around all of it, and punctuation after it, stay. */
static struct stretch read_quoted(const struct secret_search *search, struct value value)
{
    const char *at = value.at;
    while (peek(search, at, 0) && !is_one_of(*at, value.ends)) {
        int size = quote_size(search, at);
        if (!size) {
            at += *at == '\\' && peek(search, at, 1) ? 2 : 1;
            continue;
        }
        if (at > value.at && ends_quotation(search, at + size))
            break;
        const char *closer = find_closer(search, at, at + size);
        const char *after = closer + quote_size(search, closer);
        if (at == value.at && (ends_quotation(search, after) ||
                               ends_quotation(search, after + quote_size(search, after))))
            return (struct stretch){at + size, closer};
        at = after;
    }
    while (at > value.at && is_one_of(at[-1], ",;)]}"))
        at--;
    return (struct stretch){value.at, at};
}

static struct stretch read_value(const struct secret_search *search, struct value value)
{
    const char *end = skip(search, value.at, "*");
    if (end - value.at >= (ptrdiff_t)sizeof SECRET_MASK - 1 && is_gap(peek(search, end, 0)))
        return (struct stretch){value.at, end};
    if (value.quote)
        return (struct stretch){value.at, find_closer(search, value.quote, value.at)};
    if (value.ends)
        return read_quoted(search, value);
    while (peek(search, end, 0))
        end++;
    return (struct stretch){value.at, end};
}

static struct stretch glance_at(const struct secret_search *search, struct value value)
{
    struct secret_search near = *search;
    if (near.text.end - value.at > GLANCE_SIZE)
        near.text.end = value.at + GLANCE_SIZE;
    return read_value(&near, value);
}

/* An argument that starts with the name is all value, spaces included, unless it is a script. */
static bool starts_argument(const struct secret_search *search, const char *at)
{
    bool is_script =
        peek(search, at, -2) == 'c' && (peek(search, at, -3) == '-' || peek(search, at, -4) == '-');
    return search->syntax == SECRETS_IN_WORDS && !peek(search, at, -1) && !is_script;
}

/* For a value that is in one word with its name. */
static struct value attached_value(const struct secret_search *search, struct stretch name,
                                   const char *at, const char *ends)
{
    char before = peek(search, name.at, -1);
    if (starts_argument(search, name.at))
        return (struct value){at, NULL, NULL};
    if (has_text(search, name.at, -4, "'\\''"))
        return (struct value){at, ends, name.at - 4};
    if (is_one_of(before, "'\""))
        return (struct value){at, ends, name.at - 1 - (peek(search, name.at, -2) == '\\')};
    if (is_one_of(before, "?&"))
        ends = "& \t\r\n";
    else if (before == ';')
        ends = peek(search, at, 0) == '{' ? "}\r\n" : ";\r\n";
    return (struct value){at, ends, NULL};
}

/* For the word after an option. `at` is NULL if there is none, or it is another option. */
static struct value next_word(const struct secret_search *search, const char *end)
{
    struct value value = {NULL, " \t\r\n", NULL};
    const char *after = end + quote_size(search, end);
    if (search->syntax == SECRETS_IN_WORDS && end < search->text.end && !*end)
        value = (struct value){end + 1, NULL, NULL};
    else if (is_one_of(peek(search, after, 0), after > end ? " \t," : " \t"))
        value.at = skip(search, after + 1, " \t");
    if (value.at && has_text(search, value.at, 0, "\\\n"))
        value.at = skip(search, value.at + 2, " \t");
    if (value.at && peek(search, value.at, 0) == '-' &&
        (peek(search, value.at, 1) == '-' || is_gap(peek(search, value.at, 2))))
        value.at = NULL;
    return value;
}

static bool is_option(const struct secret_search *search, struct stretch name)
{
    char before = peek(search, name.at, -1);
    return *name.at == '-' && (is_gap(before) || is_one_of(before, "'\""));
}

/* "Name: value" is also how a message starts with its function, so few names count there. */
static bool is_header(const struct secret_search *search, struct stretch name)
{
    if (stretch_is_among(name, "authorization proxy-authorization x-* private-token api-key "))
        return peek(search, name.end, 1) != ':';
    return search->syntax != SECRETS_IN_PROSE && peek(search, name.end, 1) == ' ' &&
           !stretch_is_among(name, "token pass auth ");
}

static struct value find_value(const struct secret_search *search, struct stretch name)
{
    const char *after = name.end + quote_size(search, name.end);
    const char *sign = search->syntax == SECRETS_IN_PROSE ? name.end : skip(search, name.end, " ");
    /* After these the name is a part of a path, or of a type. */
    if (is_one_of(peek(search, name.at, -1), "/<"))
        return (struct value){0};
    if ((peek(search, sign, 0) == '=' && peek(search, sign, 1) != '=') ||
        (peek(search, sign, 0) == ':' && !is_gap(peek(search, sign, 1)) && is_option(search, name)))
        return attached_value(search, name, skip(search, sign + 1, sign > name.end ? " " : ""),
                              " \t\r\n");
    if (peek(search, name.end, 0) == ':' && is_header(search, name))
        return attached_value(search, name, skip(search, name.end + 1, " "), "\r\n");
    if (after > name.end && peek(search, after, 0) == ':') {
        const char *at = skip(search, after + 1, " ");
        return (struct value){quote_size(search, at) ? at : NULL, "", NULL};
    }
    if (is_option(search, name) && !stretch_is_among(name, "--no-* --ask-* --use-* --skip-* "))
        return next_word(search, name.end);
    return (struct value){0};
}

/* The password in "user:password", where "1000:1000" is a user and a group. */
static struct stretch after_user(const struct secret_search *search, struct value value)
{
    struct stretch start = glance_at(search, value);
    while (start.at < start.end && *start.at != ':')
        start.at++;
    if (start.at == start.end || skip(search, start.at + 1, "0123456789") >= start.end)
        return nothing;
    return (struct stretch){start.at + 1, read_value(search, value).end};
}

static struct stretch secret_of_name(const struct secret_search *search, struct stretch name)
{
    struct value value = find_value(search, name);
    if (!value.at)
        return nothing;
    if (search->is_listed && search->is_listed(SECRET_NAME, name))
        return read_value(search, value);
    if (stretch_is_among(name, "-u --user --proxy-user "))
        return after_user(search, value);
    enum secrecy secrecy = secrecy_of_name(name);
    if (secrecy == SECRECY_NONE)
        return nothing;
    struct stretch start = glance_at(search, value);
    bool is_switch = stretch_is_among(start, "0 1 2 true false yes no on off none ");
    bool is_folder = stretch_is_among(name, "pwd ") && stretch_is_among(start, "/* ");
    if (is_switch || is_folder || (secrecy == SECRECY_DOUBTFUL && !secret_looks_generated(start)))
        return nothing;
    return read_value(search, value);
}

/* `at` is where the user's name would be. A password can have "/" and "@" in it, so it ends at the
 * last "@" before the path. A long name with no password is a token. */
static struct stretch secret_of_url(const struct secret_search *search, const char *at, int reach)
{
    const char *colon = NULL, *host = NULL;
    for (const char *end = at; end - at < reach; end++) {
        if (is_gap(peek(search, end, 0)) || has_text(search, end, 0, "://"))
            break;
        bool has_port =
            colon && is_one_of(*end, "/?,") && skip(search, colon + 1, "0123456789") == end;
        if (has_port || (*end == '[' && !colon) || (is_one_of(*end, "/?") && (host || !colon)))
            break;
        if (*end == ':' && !colon)
            colon = end;
        else if (*end == '@')
            host = end;
    }
    if (host && colon && colon < host)
        return (struct stretch){colon + 1, host};
    bool is_token = host && host - at >= LONE_TOKEN_SIZE_MIN &&
                    secret_looks_generated((struct stretch){at, host});
    return is_token ? (struct stretch){at, host} : nothing;
}

/* Most programs mean a port or a path by -p, so it counts only after the name of one of these. */
static struct stretch secret_of_letter(struct secret_search *search, struct stretch name)
{
    if (stretch_is_among(name, "mysql mysqldump mysqladmin mariadb mongosh sshpass login "))
        search->password_option = 'p';
    else if (stretch_is_among(name, "redis-cli "))
        search->password_option = 'a';
    if (!search->password_option || !is_option(search, name) ||
        peek(search, name.at, 1) != search->password_option)
        return nothing;
    search->password_option = '\0';
    struct value value = is_gap(peek(search, name.at, 2))
                             ? next_word(search, name.at + 2)
                             : attached_value(search, name, name.at + 2, " \t\r\n");
    return value.at ? read_value(search, value) : nothing;
}

static struct stretch secret_of_pem(const struct secret_search *search, const char *at)
{
    const char *start = skip(search, at, "-\r\n"), *end = start;
    while (peek(search, end, 0) != '-' &&
           (is_in_name(peek(search, end, 0)) || is_one_of(peek(search, end, 0), "+/=\\\r\n")))
        end++;
    return end - start >= PRIVATE_KEY_SIZE_MIN ? (struct stretch){start, end} : nothing;
}

/* "user:password@host" with no scheme. Much else looks so in prose, where only Go's form for MySQL
 * counts, which is "user:password@tcp(host)". */
static struct stretch secret_of_login(const struct secret_search *search, struct stretch user)
{
    char before = peek(search, user.at, -1);
    if (peek(search, user.end, 0) != ':' || is_one_of(peek(search, user.end, 1), ":/") ||
        !(is_gap(before) || is_one_of(before, "='\"")) || stretch_is_among(user, "mailto "))
        return nothing;
    struct stretch secret = secret_of_url(search, user.at, GLANCE_SIZE);
    if (!secret.at || has_text(search, secret.end, 0, "@sha256:") ||
        (search->syntax == SECRETS_IN_PROSE && !has_text(search, secret.end, 0, "@tcp(")))
        return nothing;
    return secret;
}

static struct stretch secret_at(struct secret_search *search, struct stretch name)
{
    if (secret_is_known_token(name) || (search->is_listed && search->is_listed(SECRET_VALUE, name)))
        return name;
    if (has_text(search, name.end, 0, "://"))
        return secret_of_url(search, name.end + 3, CREDENTIALS_SIZE_MAX);
    if (has_text(search, name.at, 0, "KEY-----") && has_text(search, name.at, -8, "PRIVATE "))
        return secret_of_pem(search, name.at + 3);
    if (has_text(search, name.at, 0, "Bearer ")) {
        struct value value = {name.end + 1, " \t\r\n", NULL};
        return secret_looks_generated(glance_at(search, value)) ? read_value(search, value)
                                                                : nothing;
    }
    struct stretch secret =
        search->syntax == SECRETS_IN_PROSE ? nothing : secret_of_letter(search, name);
    if (!secret.at)
        secret = secret_of_name(search, name);
    return secret.at ? secret : secret_of_login(search, name);
}

bool secret_search_next(struct secret_search *search, struct stretch *secret)
{
    const char *at = search->text.at + search->position;
    for (*secret = nothing; at < search->text.end && secret->at == secret->end;) {
        const char *start = at++;
        if (is_in_name(*start)) {
            while (at < search->text.end && is_in_name(*at))
                at++;
            *secret = secret_at(search, (struct stretch){start, at});
        } else if (*start == '*' && search->syntax != SECRETS_IN_PROSE) {
            /* What secrets_overwrite has left would still tell a secret's size. */
            at = skip(search, at, "*");
            if (at - start >= OVERWRITTEN_SIZE_MIN)
                *secret = (struct stretch){start, at};
        }
    }
    bool is_found = secret->at != secret->end;
    search->position = (size_t)((is_found ? secret->end : at) - search->text.at);
    return is_found;
}

void secrets_overwrite(char *text, size_t size, enum secret_syntax syntax,
                       secret_patterns *is_listed)
{
    struct secret_search search = {{text, text + size}, syntax, is_listed, 0, '\0'};
    for (struct stretch secret; secret_search_next(&search, &secret);)
        for (char *at = text + (secret.at - text); at < secret.end; at++)
            *at = '*';
}
