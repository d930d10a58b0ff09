#include "lib/base/hex.h"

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

static int digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

bool hex_decode(const char *text, size_t length, uint8_t *bytes)
{
    for (size_t i = 0; i < length / 2; i++) {
        int high = digit_value(text[2 * i]), low = digit_value(text[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        bytes[i] = (uint8_t)(high << 4 | low);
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
    for (const char *at = text; *at; at++) {
        int value = digit_value(*at);
        if (value < 0 || *address >> 60)
            return false;
        *address = *address << 4 | (unsigned)value;
    }
    return *text != '\0';
}
