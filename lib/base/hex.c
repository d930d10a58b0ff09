#include "lib/base/hex.h"
#include "lib/base/span.h"

char *hex_encode(const void *data, size_t size, char *text)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = digits[bytes[i] >> 4];
        text[2 * i + 1] = digits[bytes[i] & 15];
    }
    text[2 * size] = '\0';
    return text;
}

static bool parse_digits(struct span digits, uint64_t *value)
{
    return span_take_hex_digits(&digits, value) && span_is_empty(digits);
}

bool hex_decode(const char *text, size_t length, uint8_t *bytes)
{
    for (size_t i = 0; i < length / 2; i++) {
        uint64_t value;
        if (!parse_digits(span_between(text + 2 * i, text + 2 * i + 2), &value))
            return false;
        bytes[i] = (uint8_t)value;
    }
    return length % 2 == 0;
}

bool hex_parse_build_id(const char *text, size_t length, struct build_id *id)
{
    bool valid = length / 2 <= BUILD_ID_MAX && hex_decode(text, length, id->bytes);
    id->size = valid ? (uint8_t)(length / 2) : 0;
    return valid;
}

bool hex_parse_address(const char *text, uint64_t *address)
{
    if (text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
        text += 2;
    *address = 0;
    return parse_digits(span_of(text), address);
}
