#include "lib/raw/secret_names.h"

enum {
    GENERATED_SIZE_MIN = 8,
    TOKEN_SIZE_MIN = 20,
};

static const char secret_words[] =
    "*password *passwords *passwd *passphrase *secret secrets *token *apikey *accesskey *secretkey "
    "*privatekey pass passcode passin passout dbpass sshpass keypass storepass requirepass pw pwd "
    "psk jwt bearer auth masterauth authorization cookie credential credentials creds ";
static const char kinds_of_secret_key[] = "api access secret private auth license encryption "
                                          "signing master account client shared session ";
static const char doubtful_words[] = "*key sig signature pat ";
/* A name that ends in one of these says something about a secret, and does not hold it. */
static const char describing_words[] = "file path dir name type kind id env test filter ";
static const char token_prefixes[] = "ghp_* gho_* ghs_* ghu_* ghr_* github_pat_* glpat-* xoxb-* "
                                     "xoxp-* sk_live_* sk-* akia* aiza* eyj* ";

static bool is_upper(char character)
{
    return character >= 'A' && character <= 'Z';
}

static bool is_lower(char character)
{
    return character >= 'a' && character <= 'z';
}

static bool is_letter(char character)
{
    return is_upper(character) || is_lower(character);
}

static bool has_same_letters(const char *text, const char *lower, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((is_upper(text[i]) ? text[i] - 'A' + 'a' : text[i]) != lower[i])
            return false;
    return true;
}

bool stretch_is_among(struct stretch text, const char *list)
{
    size_t text_size = (size_t)(text.end - text.at);
    for (const char *end = list; *list; list = ++end) {
        while (*end != ' ')
            end++;
        bool is_suffix = *list == '*', is_prefix = end[-1] == '*';
        size_t size = (size_t)(end - list) - is_suffix - is_prefix;
        if ((is_suffix || is_prefix ? size <= text_size : size == text_size) &&
            has_same_letters(is_suffix ? text.end - size : text.at, list + is_suffix, size))
            return true;
    }
    return false;
}

/* A word ends at anything but a letter, and before the capital in "camelCase". */
static bool take_word(struct stretch *name, struct stretch *word)
{
    const char *at = name->at;
    while (at < name->end && !is_letter(*at))
        at++;
    if (at == name->end)
        return false;
    word->at = at++;
    while (at < name->end && is_letter(*at) && !(is_upper(*at) && is_lower(at[-1])))
        at++;
    word->end = name->at = at;
    return true;
}

enum secrecy secrecy_of_name(struct stretch name)
{
    struct stretch word = {name.at, name.at};
    bool is_secret = false, has_hint = false;
    for (struct stretch before = word; take_word(&name, &word); before = word) {
        is_secret =
            (is_secret && stretch_is_among(word, "value string text plain hex base ")) ||
            stretch_is_among(word, secret_words) ||
            (stretch_is_among(word, "dsn ") && stretch_is_among(before, "sentry ")) ||
            (stretch_is_among(word, "key ") && stretch_is_among(before, kinds_of_secret_key));
        has_hint = has_hint || is_secret || stretch_is_among(word, doubtful_words);
    }
    if (is_secret)
        return SECRECY_SURE;
    return has_hint && !stretch_is_among(word, describing_words) ? SECRECY_DOUBTFUL : SECRECY_NONE;
}

bool secret_looks_generated(struct stretch text)
{
    if (text.end - text.at < GENERATED_SIZE_MIN ||
        stretch_is_among(text, "/* .* ~* 0x* *.pem *.key *.json *.txt "))
        return false;
    bool has_digit = false, has_lower = false, has_upper = false;
    for (const char *at = text.at + 1; at < text.end; at++) {
        has_digit |= *at >= '0' && *at <= '9';
        has_lower |= is_lower(*at);
        has_upper |= is_upper(*at);
    }
    return has_digit + has_lower + has_upper >= 2;
}

bool secret_is_known_token(struct stretch word)
{
    return word.end - word.at >= TOKEN_SIZE_MIN && stretch_is_among(word, token_prefixes) &&
           secret_looks_generated(word);
}
