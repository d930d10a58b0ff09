#include "lib/raw/secret_records.h"

/* The fields of each record, up to its last that can hold a secret. A digit is the size of an
 * integer and `-` is a string that stays. The letters are strings of words, a command and prose. */
static const char layouts[][9] = {
    [WIRE_TITLE] = "pp",   [WIRE_PROCESS] = "42p-w-cw", [WIRE_STACK] = "81p",
    [WIRE_THREAD] = "88p", [WIRE_NOTE] = "-p",
};

static enum secret_syntax syntax_of(char letter)
{
    if (letter == 'p')
        return SECRETS_IN_PROSE;
    return letter == 'w' ? SECRETS_IN_WORDS : SECRETS_IN_COMMAND;
}

void secrets_overwrite_records(uint8_t *records, size_t size, secret_patterns *is_listed)
{
    struct cursor rest = cursor_over((struct bytes){records, size}), fields;
    for (uint16_t type; wire_next_record(&rest, &type, &fields);) {
        if (type == WIRE_LOG)
            secrets_overwrite((char *)records + (fields.at - records), cursor_left(&fields),
                              SECRETS_IN_PROSE, is_listed);
        if (type >= sizeof layouts / sizeof *layouts)
            continue;
        for (const char *field = layouts[type]; *field; field++) {
            if (*field >= '1' && *field <= '8') {
                cursor_bytes(&fields, (size_t)(*field - '0'));
                continue;
            }
            struct bytes text = wire_get_string(&fields);
            if (text.size && *field != '-')
                secrets_overwrite((char *)records + (text.data - records), text.size,
                                  syntax_of(*field), is_listed);
        }
    }
}
