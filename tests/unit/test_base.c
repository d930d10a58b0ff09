#include "lib/base/arena.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/hex.h"
#include "lib/base/table.h"
#include "lib/base/timestamp.h"
#include "tests/unit/unit.h"

static const struct {
    enum escape_style style;
    const char *text, *escaped;
} escapes[] = {
    {ESCAPE_LINE, "a\x1b[2J\r\n\x7f", "a\\x1b[2J\\x0d\\x0a\\x7f"},
    {ESCAPE_LINE, "Grüße ✓ 𝄞", "Grüße ✓ 𝄞"},
    {ESCAPE_LINE, "\xc2\x9b \xe2\x80\xa8", "\\xc2\\x9b \\xe2\\x80\\xa8"},
    /* Overlong, a surrogate, past U+10FFFF, and cut short. */
    {ESCAPE_LINE, "\xc0\xaf", "\\xc0\\xaf"},
    {ESCAPE_LINE, "\xed\xa0\x80", "\\xed\\xa0\\x80"},
    {ESCAPE_LINE, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},
    {ESCAPE_LINE, "\xe2\x9c", "\\xe2\\x9c"},
    {ESCAPE_LINES, "a\n\tb\r", "a\n\tb\\x0d"},
    {ESCAPE_JSON, "\"\\\n\x1b\xff", "\\\"\\\\\\n\\u001b\\\\xff"},
    {ESCAPE_XML, "<a b='&'>\n\x01", "&lt;a b=&apos;&amp;&apos;&gt;&#10;\\x01"},
    {ESCAPE_UTF8, "\x1b\n\xff", "\x1b\n\\xff"},
};

START_TEST(text_stays_text)
{
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        AUTO_BUFFER struct buffer out = {0};
        escape_text(&out, escapes[i].style, escapes[i].text);
        ck_assert_str_eq(buffer_text(&out), escapes[i].escaped);
    }
}
END_TEST

START_TEST(a_format_is_kept_and_its_texts_are_escaped)
{
    AUTO_BUFFER struct buffer out = {0};
    escape_format(&out, "\t%s: %s%s\n", "a\nb", "", "%s\x1b");
    ck_assert_str_eq(buffer_text(&out), "\ta\\x0ab: %s\\x1b\n");
}
END_TEST

START_TEST(a_byte_is_escaped_alike_anywhere_in_a_long_text)
{
    static const char filler[] = "........................................";
    AUTO_BUFFER struct buffer alone = {0}, within = {0};
    for (enum escape_style style = ESCAPE_LINE; style <= ESCAPE_UTF8; style++) {
        for (size_t i = 0; i < 256 * (sizeof filler - 1); i++) {
            char text[sizeof filler];
            size_t place = i / 256;
            memcpy(text, filler, sizeof text);
            text[place] = (char)i;
            buffer_clear(&alone);
            buffer_add(&alone, filler, place);
            escape_bytes(&alone, style, &text[place], 1);
            buffer_add_text(&alone, filler + place + 1);
            buffer_clear(&within);
            escape_bytes(&within, style, text, sizeof text - 1);
            if (strcmp(buffer_text(&alone), buffer_text(&within)) != 0)
                ck_abort_msg("byte %zu at %zu in style %d", i % 256, place, style);
        }
    }
}
END_TEST

START_TEST(a_table_agrees_with_an_array)
{
    enum {
        KEYS = 300,
        STEPS = 20000
    };
    unsigned keys[KEYS], seed = 1;
    bool present[KEYS] = {0};
    size_t count = 0;
    struct table table = {0};
    for (unsigned i = 0; i < KEYS; i++)
        keys[i] = i;
    for (int step = 0; step < STEPS; step++) {
        unsigned *key = &keys[rand_r(&seed) % KEYS];
        if (table_get(&table, key, sizeof *key) != (present[*key] ? key : NULL))
            ck_abort_msg("key %u is wrong at step %d", *key, step);
        count -= present[*key];
        present[*key] = rand_r(&seed) % 2;
        count += present[*key];
        if (present[*key])
            table_put(&table, key, sizeof *key, key);
        else
            table_remove(&table, key, sizeof *key);
    }
    ck_assert_uint_eq(table.count, count);
    for (size_t position = 0; table_next(&table, &position);)
        count--;
    ck_assert_uint_eq(count, 0);
    table_deinit(&table);
}
END_TEST

START_TEST(arrays_in_one_arena_grow_apart)
{
    struct arena arena = {0};
    size_t *arrays[2] = {0}, counts[2] = {0};
    for (size_t i = 0; i < 10000; i++)
        *(size_t *)arena_append(&arena, (void *)&arrays[i % 2], &counts[i % 2], sizeof i) = i;
    for (size_t i = 0; i < 10000; i++)
        if (arrays[i % 2][i / 2] != i)
            ck_abort_msg("item %zu is wrong", i);
    ck_assert(!arena.failed);
    ck_assert_ptr_null(arena_allocate(&arena, SIZE_MAX / 2, 4));
    ck_assert(arena.failed);
    arena_deinit(&arena);
}
END_TEST

START_TEST(numbers_at_their_extremes)
{
    AUTO_BUFFER struct buffer out = {0};
    buffer_add_decimal(&out, UINT64_MAX);
    buffer_add_hex(&out, 0);
    buffer_add_hex(&out, UINT64_MAX);
    buffer_add_decimal(&out, 0);
    ck_assert_str_eq(buffer_text(&out), "184467440737095516150x00xffffffffffffffff0");

    uint64_t address = 0;
    ck_assert(hex_parse_address("0xFFFFffffFFFFffff", &address) && address == UINT64_MAX);
    const char *const bad[] = {"", "0x", "-1", " 1", "1 ", "0x1g", "0x10000000000000000"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!hex_parse_address(bad[i], &address), "'%s' was accepted", bad[i]);
}
END_TEST

START_TEST(a_time_reads_back)
{
    char text[TIMESTAMP_SIZE];
    uint64_t moment = 0;
    ck_assert_str_eq(timestamp_format(UINT64_C(1000000000000042), text),
                     "2001-09-09T01:46:40.000042Z");
    ck_assert(timestamp_parse(text, &moment));
    ck_assert_uint_eq(moment, UINT64_C(1000000000000042));
    ck_assert(timestamp_parse("2001-09-09t03:46:40,5+02:00", &moment));
    ck_assert_uint_eq(moment, UINT64_C(1000000000500000));
    ck_assert(timestamp_parse_typed("2001-9-9 1:46z", &moment));
    ck_assert_uint_eq(moment, UINT64_C(999999960000000));
    static const char *const refused[] = {"2001-09-09T01:46:40.42", "2001-09-09T01:46:40.Z",
                                          "2001-02-30T01:46:40Z",   "2001-09-09T01:46Z",
                                          "2001-09-09T01:46:61Z",   "2001-09-09T01:46:40+24:00",
                                          "1969-12-31T23:59:59Z"};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        ck_assert_msg(!timestamp_parse(refused[i], &moment), "%s", refused[i]);
}
END_TEST

UNIT_SUITE("base", text_stays_text, a_format_is_kept_and_its_texts_are_escaped,
           a_byte_is_escaped_alike_anywhere_in_a_long_text, a_table_agrees_with_an_array,
           arrays_in_one_arena_grow_apart, numbers_at_their_extremes, a_time_reads_back)
