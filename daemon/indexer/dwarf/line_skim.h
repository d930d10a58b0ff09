/* Finding where a sequence of a line program ends, without making its rows.
 *
 * A part needs the rows of a few sequences, and only the addresses of all others. Which opcode
 * comes next is hard to predict, so running a program costs a wrong guess for every few bytes. Here
 * a state machine takes the same steps for each byte, which is up to twice as fast. */
#pragma once

#include "proto/cursor.h"

struct line_header;

/* What the next byte is. */
enum skim_state {
    SKIM_OPCODE,
    SKIM_OPERAND,      /* one that does not move the address */
    SKIM_ADVANCE_LOW,  /* the first byte of the operand of DW_LNS_advance_pc */
    SKIM_ADVANCE_HIGH, /* its second */
    SKIM_LENGTH,       /* of an extended opcode */
    SKIM_KIND,         /* of an extended opcode that has a byte as its operand */
    SKIM_BYTE,         /* that operand */
    /* The machine stops in these two. */
    SKIM_BARE_KIND, /* of an extended opcode that has no operand */
    SKIM_UNKNOWN,
};

struct line_skim {
    uint64_t next[UINT8_MAX + 1]; /* for each byte, the state that follows each state */
    uint32_t advances[SKIM_BARE_KIND][UINT8_MAX + 1];
};

/* The header must be sound. */
void line_skim_init(struct line_skim *skim, const struct line_header *header);

/* Passes the rest of a sequence, and moves `address` to its end. Returns false, and changes
 * nothing, if that takes a rare opcode, such as any that could move the address back. */
bool line_skim_sequence(const struct line_skim *skim, struct cursor *program, uint64_t *address);
