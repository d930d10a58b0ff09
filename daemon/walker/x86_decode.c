#include "daemon/walker/x86_decode.h"

#include <string.h>

#include "proto/cursor.h"

/* What follows each opcode. m: a ModRM byte. b: an immediate byte. z: an immediate of 4 bytes, or
 * of 2 after the prefix 0x66. B and Z: ModRM, and then the same. v: as z, but 8 if the instruction
 * is wide. w: 2 bytes. q: 8 bytes. p: it is a prefix. x: it is not known. */
static const char forms[] = "mmmmbzxxmmmmbzxx"
                            "mmmmbzxxmmmmbzxx"
                            "mmmmbzpxmmmmbzpx"
                            "mmmmbzpxmmmmbzpx"
                            "pppppppppppppppp"
                            "................"
                            "xxxmppppzZbB...."
                            "bbbbbbbbbbbbbbbb"
                            "BZxBmmmmmmmmmmmm"
                            "..........x....."
                            "qqqq....bz......"
                            "bbbbbbbbvvvvvvvv"
                            "BBw.xxBZx.xxxbxx"
                            "mmmmxxx.mmmmmmmm"
                            "bbbbbbbbzzxb...."
                            "pxppx.mm......mm"
                            /* After 0x0f. */
                            "mmmmx.xxxxxxxmxx"
                            "mmmmmmmmmmmmmmmm"
                            "xxxxxxxxmmmmmmmm"
                            "x.x.xxxxmxBxxxxx"
                            "mmmmmmmmmmmmmmmm"
                            "mmmmmmmmmmmmmmmm"
                            "mmmmmmmmmmmmmmmm"
                            "BBBBmmm.mmxxmmmm"
                            "zzzzzzzzzzzzzzzz"
                            "mmmmmmmmmmmmmmmm"
                            "xx.mBmxxxxxmBmmm"
                            "mmmmmmmmmxBmmmmm"
                            "mmBmBBBm........"
                            "mmmmmmmmmmmmmmmm"
                            "mmmmmmmmmmmmmmmm"
                            "mmmmmmmmmmmmmmmx";

_Static_assert(sizeof forms == 2 * X86_ESCAPED + 1, "each opcode has a form");

enum {
    REX_BASE = 1,
    REX_INDEX = 2,
    REX_OTHER = 4,
    REX_WIDE = 8,
};

static int64_t read_signed(struct cursor *code, size_t size)
{
    if (size == 1)
        return (int8_t)cursor_u8(code);
    if (size == 2)
        return (int16_t)cursor_u16(code);
    if (size == 4)
        return (int32_t)cursor_u32(code);
    return size ? (int64_t)cursor_u64(code) : 0;
}

static void read_operands(struct cursor *code, unsigned rex, struct x86_instruction *instruction)
{
    unsigned byte = cursor_u8(code), mode = byte >> 6, base = byte & 7;
    bool has_second_byte = mode != 3 && base == X86_SP, has_index = false;
    instruction->other = (byte >> 3 & 7) | (rex & REX_OTHER ? 8 : 0);
    instruction->is_in_memory = mode != 3;
    if (has_second_byte) {
        byte = cursor_u8(code);
        base = byte & 7;
        has_index = (byte >> 3 & 7) != X86_SP || rex & REX_INDEX;
    }
    bool has_no_base = mode == 0 && base == X86_BP;
    instruction->base = base | (rex & REX_BASE ? 8 : 0);
    if (has_no_base || has_index)
        instruction->base = has_second_byte ? X86_NO_REGISTER : X86_RIP;
    instruction->displacement = read_signed(code, mode == 2 || has_no_base ? 4 : mode == 1);
}

/* Reads the rest of an opcode whose first byte has been read, and returns its form. */
static char read_opcode(struct cursor *code, unsigned *opcode)
{
    unsigned map = 1;
    if (*opcode == 0xc4 || *opcode == 0x62) { /* the long VEX prefix, and EVEX */
        map = cursor_u8(code) & 7;
        cursor_bytes(code, *opcode == 0x62 ? 2 : 1);
    } else if (*opcode == 0xc5) {
        cursor_u8(code);
    } else if (*opcode != 0x0f) {
        return forms[*opcode];
    }
    bool is_plain = *opcode == 0x0f;
    unsigned last = X86_ESCAPED + cursor_u8(code);
    if (is_plain && (last == X86_ESCAPED + 0x38 || last == X86_ESCAPED + 0x3a)) {
        cursor_u8(code);
        is_plain = false;
    }
    *opcode = is_plain ? last : X86_VECTOR;
    if (map == 1)
        return forms[last];
    return map == 3 ? 'B' : 'm';
}

static size_t immediate_size(char form, const struct x86_instruction *instruction, bool is_short)
{
    /* Of the group with `not` and `div`, only `test` has one. */
    if ((instruction->opcode | 1) == 0xf7 && (instruction->other & 7) < 2)
        form = instruction->opcode == 0xf6 ? 'b' : 'z';
    if (form == 'q' || (form == 'v' && instruction->is_wide))
        return 8;
    if (strchr("zZv", form))
        return is_short && !instruction->is_wide ? 2 : 4;
    return form == 'w' ? 2 : form == 'b' || form == 'B';
}

bool x86_decode(const uint8_t code[X86_SIZE_MAX], struct x86_instruction *instruction)
{
    struct cursor rest = cursor_over((struct bytes){code, X86_SIZE_MAX});
    unsigned opcode, rex = 0;
    bool is_short = false;
    while (forms[opcode = cursor_u8(&rest)] == 'p') {
        rex = (opcode & 0xf0) == 0x40 ? opcode : 0;
        is_short |= opcode == 0x66;
    }
    char form = read_opcode(&rest, &opcode);
    *instruction = (struct x86_instruction){.opcode = opcode,
                                            .is_wide = rex & REX_WIDE,
                                            .other = X86_NO_REGISTER,
                                            .base = (opcode & 7) | (rex & REX_BASE ? 8 : 0)};
    if (strchr("mBZ", form))
        read_operands(&rest, rex, instruction);
    instruction->immediate = read_signed(&rest, immediate_size(form, instruction, is_short));
    instruction->size = (unsigned)(rest.at - code);
    return form != 'x' && !rest.failed;
}
