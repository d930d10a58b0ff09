#include "lib/base/escape.h"

enum {
    BLOCK_SIZE = 16
};

/* The length of the UTF-8 sequence at `at`, or 0 if it is not valid. This does not go through
 * mbrtowc, whose answer depends on the locale. */
static size_t decode(const uint8_t *at, size_t left, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = at[0];
    if (at[0] < 0x80)
        return 1;
    size_t length = at[0] >= 0xf8   ? 0
                    : at[0] >= 0xf0 ? 4
                    : at[0] >= 0xe0 ? 3
                    : at[0] >= 0xc0 ? 2
                                    : 0;
    if (!length || length > left)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* U+FFFE and U+FFFF are here because XML forbids them. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

static const char *const replacements[ESCAPE_UTF8 + 1][128] = {
    [ESCAPE_LINES] = {['\n'] = "\n", ['\t'] = "\t"},
    [ESCAPE_JSON] = {['"'] = "\\\"", ['\\'] = "\\\\", ['\n'] = "\\n", ['\t'] = "\\t"},
    [ESCAPE_XML] = {['"'] = "&quot;",
                    ['\''] = "&apos;",
                    ['&'] = "&amp;",
                    ['<'] = "&lt;",
                    ['>'] = "&gt;",
                    ['\n'] = "&#10;",
                    ['\t'] = "&#9;"},
    [ESCAPE_UTF8] = {['\0'] = "\\x00"},
};

/* Escapes or copies one character, and returns how many bytes it took. */
static size_t add_character(struct buffer *out, enum escape_style style, const uint8_t *at,
                            size_t left)
{
    uint32_t code;
    size_t length = decode(at, left, &code);
    if (!length) {
        buffer_printf(out, style == ESCAPE_JSON ? "\\\\x%02x" : "\\x%02x", *at);
        return 1;
    }
    if (code < 128 && replacements[style][code])
        buffer_add_text(out, replacements[style][code]);
    else if (!is_control(code) || style == ESCAPE_UTF8)
        buffer_add(out, at, length);
    else if (style == ESCAPE_JSON)
        buffer_printf(out, "\\u%04x", code);
    else
        for (size_t i = 0; i < length; i++)
            buffer_printf(out, "\\x%02x", at[i]);
    return length;
}

/* Whether 16 bytes are all printable ASCII that stays as it is. Nearly all names are. */
static bool is_plain_block(const uint8_t *at, bool is_quoted)
{
    int8_t __attribute__((vector_size(BLOCK_SIZE))) block;
    memcpy(&block, at, sizeof block);
    if (is_quoted)
        block = (block < ' ') | (block == 0x7f) | (block == '"') | (block == '\\') |
                (block == '\'') | (block == '&') | (block == '<') | (block == '>');
    else
        block = (block < ' ') | (block == 0x7f);
    uint64_t halves[2];
    memcpy(halves, &block, sizeof halves);
    return !(halves[0] | halves[1]);
}

static size_t count_plain(const char *const *replaced, const uint8_t *bytes, size_t size)
{
    size_t count = 0;
    bool is_quoted = replaced['"'];
    while (size - count >= BLOCK_SIZE && is_plain_block(bytes + count, is_quoted))
        count += BLOCK_SIZE;
    if (count && size - count < BLOCK_SIZE && is_plain_block(bytes + size - BLOCK_SIZE, is_quoted))
        return size;
    while (count < size && bytes[count] >= ' ' && bytes[count] < 0x7f && !replaced[bytes[count]])
        count++;
    return count;
}

void escape_bytes(struct buffer *out, enum escape_style style, const void *data, size_t size)
{
    const uint8_t *bytes = data;
    for (size_t done = 0; done < size;) {
        size_t plain = done + count_plain(replacements[style], bytes + done, size - done);
        buffer_add(out, bytes + done, plain - done);
        done = plain < size ? plain + add_character(out, style, bytes + plain, size - plain) : size;
    }
}

void escape_json_string(struct buffer *out, const void *data, size_t size)
{
    buffer_add_char(out, '"');
    escape_bytes(out, ESCAPE_JSON, data, size);
    buffer_add_char(out, '"');
}

void escape_shortened(struct buffer *out, enum escape_style style, const char *text, size_t limit,
                      const char *mark)
{
    size_t end = out->size + limit;
    /* Escaping never shortens, and a character has at most four bytes. */
    escape_bytes(out, style, text, strnlen(text, limit + 4));
    if (out->size <= end)
        return;
    while ((out->data[end] & 0xc0) == 0x80)
        end--;
    out->size = end;
    buffer_add_text(out, mark);
}

void escape_format(struct buffer *out, const char *format, ...)
{
    va_list texts;
    va_start(texts, format);
    for (const char *mark; (mark = strstr(format, "%s")); format = mark + strlen("%s")) {
        buffer_add(out, format, (size_t)(mark - format));
        escape_text(out, ESCAPE_LINE, va_arg(texts, const char *));
    }
    va_end(texts);
    buffer_add_text(out, format);
}
