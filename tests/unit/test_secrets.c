#include <stdlib.h>

#include "lib/base/cleanup.h"
#include "lib/base/secrets.h"
#include "tests/unit/unit.h"

/* Each secret is between ` and `. In words, | stands for the NUL between two. */
static const char *const words[] = {
    "./a|--password=`a b;c'd`|--token|`x y`|--verbose",
    "./a|-db-passwd|`x`|--apiKey=`x`|--AWS_SECRET_ACCESS_KEY=`x`|-Dspring.db.password=`x`",
    "env|PGPASSWORD=`x`|DB_PASS=`x`|MYSQL_PWD=`x`|PWD=/src|./a|--password2=`x`",
    "./a|postgres://user:`s`@db/rows|--url=redis://:`p@ss`@h:1/0|amqp://u:`a/b`@h/@x",
    "./a|https://`0123abcd4567ef890`@host/x|https://h/x?user=a&access_token=`x`&page=2",
    "./a|Server=h;Password=`a b`;User=u|host=h password='`a b`' port=1|Uid=u;Pwd=`{a;b`}",
    "curl|-H|Authorization: `Basic eDp5`|-H|X-Api-Key:`x`|-u|bob:`x`|--header=Cookie: `a=b; c=d`",
    "./a|{\"user\":\"u\",\"password\": \"`a\\\"b`\",\"n\":1}|--key=`Zm9vYmFy12`",
    "sh|-c|TOKEN=`x` ./a --password '`a b`' --secret=\"`c d`\" --token `a\\ b`; echo done",
    "bash|-ec|./a --token \\\n  `x` && mysql -u root -p`x` rows",
    "server: worker --password=`x` --token `y` --port 80|||",
    "./a|`ghp_abcdefghij0123456789ABCDEF`|--upstream|Bearer `abc123def456`",
    "./a|-----BEGIN RSA PRIVATE KEY-----\n`MIIEowIBAAKCAQEA+/abcdefghijklmnopqrstuv\n`-----END",
    "sshpass|-p|`x`|ssh|-p|22|--dsn|root:`x`@tcp(db:3306)/rows",
    "./a|--proxy=me:`x@y`@proxy:3128|--password:`x`|--secret-value=`x`|SECRET_KEY_BASE=`x`",
    "./a|mailto:a@b|t.py::test@group|git@host:a/b@c|host:/a@b|--gtest_filter=A.*:B.Token",
    "./a|--gtest_filter=TokenTest.Parses:Auth.Token:Password.*|--gtest_filter|SecretTest.Key",
    "./a|--tokenizer=bpe|--max-tokens=5|--token-file=/run/t1|--password-file|Pw1.txt|--key=name",
    "./a|--no-password|x|--token|--verbose|--bypass=x|--passes=inline|--auth=none|--author=Al",
    "./a|http://h:80/a@b|ssh://git@h:22/x|http://[::1]:80/@a|-p|80|--user|1000:1000|a:b@sha256:1",
    "./fuzz|-dict=token.dict|-seed=12345678|corpus/token=1/x|token|password|--sort-key=user_name",
    "PYTEST_CURRENT_TEST=test_token.py::test_secret[password=`x`] (call)|TEST_TARGET=//a:token",
    "ASAN_OPTIONS=detect_leaks=0:log_path=/tmp/token|GTEST_FILTER=-Lexer.Token",
};

static const char *const commands[] = {
    "./a '--password=`a b'\\''c`' --token '`x y`' --token `z` postgres://u:`s`@h plain",
    "sh -c './a --password='\\''`a b`'\\'' --token `x`' plain",
    "sh -c './a '\\''--password=`a b`'\\'' plain'",
    "./a $'--password=`a\\'\\x0ab`' '--token' '`cut short`",
    "login with password: `x y`",
    "Lexer token: parses a number",
    "TokenTest.Secret/2",
};

static const char *const prose[] = {
    "cannot reach postgres://u:`s`@h or u:`s`@tcp(h)",
    "Command: ./a --password=`x` --token `y`\n--token\nplain",
    "a: a.c:1: next_token: Assertion 'token == 5 && (secret = 1)' failed.",
    "    #0 0x1 in Lex<Token=u8>::Token::operator=(Token const&) /ci/auth=ldap/token.cc:12",
    "*** stack smashing detected ***\n****************",
};

/* Gives the text with its secrets, or with the mask in their place. */
static void spell(struct buffer *out, const char *sample, bool is_masked)
{
    for (bool is_secret = false; *sample; sample++) {
        is_secret ^= *sample == '`';
        if (*sample == '`' && is_secret && is_masked)
            buffer_add_text(out, SECRET_MASK);
        else if (*sample != '`' && !(is_secret && is_masked))
            buffer_add(out, *sample == '|' ? "" : sample, 1);
    }
}

static const char *shown(struct buffer *text)
{
    for (size_t i = 0; i < text->size; i++)
        if (!text->data[i])
            text->data[i] = '|';
    return buffer_text(text);
}

/* It must not matter whether the text was masked before, or overwritten. */
static void check(const char *sample, enum secret_syntax syntax)
{
    AUTO_BUFFER struct buffer plain = {0}, overwritten = {0}, again = {0}, wanted = {0};
    spell(&plain, sample, false);
    spell(&overwritten, sample, false);
    spell(&again, sample, true);
    spell(&wanted, sample, true);
    secrets_overwrite(overwritten.data, overwritten.size, syntax, secrets_patterns());
    struct buffer *const texts[] = {&plain, &overwritten, &again};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        secrets_mask_buffer(texts[i], syntax);
        ck_assert_str_eq(shown(texts[i]), shown(&wanted));
    }
}

START_TEST(secrets_are_masked_and_nothing_else)
{
    for (size_t i = 0; i < COUNT_OF(words); i++)
        check(words[i], SECRETS_IN_WORDS);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        check(commands[i], SECRETS_IN_COMMAND);
    for (size_t i = 0; i < COUNT_OF(prose); i++)
        check(prose[i], SECRETS_IN_PROSE);
}
END_TEST

START_TEST(patterns_add_to_the_rules)
{
    secrets_set_patterns("pin,*-licence", "acme_*");
    check("./a|--PIN|`1`|--site-licence=`x`|--id=`acme_live`|--spin=1|--token=`x`",
          SECRETS_IN_WORDS);
    secrets_set_patterns("", "");
    check("./a|--pin=1|acme_live", SECRETS_IN_WORDS);
}
END_TEST

/* A mask over a NUL would join two arguments. Each text has a block of its own, so that a
 * sanitizer sees any look past its end. */
START_TEST(words_stay_apart_whatever_they_hold)
{
    static const char *const pieces[] = {
        "--token", "key", "=",   ":",   " ",  "'",     "\"", "\\", "'\\''", "",  "://",
        "@",       "-u",  "aB1", "***", "\n", "mysql", "-p", ";",  "@tcp(", "{", "X-Token"};
    unsigned seed = 1;
    for (int round = 0; round < 30000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        for (int i = rand_r(&seed) % 12; i >= 0; i--) {
            const char *piece = pieces[(size_t)rand_r(&seed) % COUNT_OF(pieces)];
            buffer_add(&text, piece, *piece ? strlen(piece) : 1);
        }
        if (!text.size)
            ck_abort_msg("out of memory");
        AUTO_FREE char *copy = malloc(text.size);
        memcpy(copy, text.data, text.size);
        secrets_overwrite(copy, text.size, (enum secret_syntax)(round % 3), NULL);
        for (size_t i = 0; i < text.size; i++)
            if (copy[i] != text.data[i] && (copy[i] != '*' || !text.data[i]))
                ck_abort_msg("byte %zu of %s", i, shown(&text));
    }
}
END_TEST

UNIT_SUITE("secrets", secrets_are_masked_and_nothing_else, patterns_add_to_the_rules,
           words_stay_apart_whatever_they_hold)
