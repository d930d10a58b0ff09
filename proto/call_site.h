/* The rule that moves a return address back into its call instruction. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The values are those on the wire and in the C API. */
enum frame_kind {
    FRAME_RETURN = 0,   /* a return address: moved back before the look-up */
    FRAME_EXACT = 1,    /* a faulting or interrupted instruction */
    FRAME_ADJUSTED = 2, /* moved back already by its producer */
    FRAME_KIND_COUNT,
};

/* The address to look up for `pc`. `machine` is the module's ELF e_machine. */
uint64_t call_site(uint16_t machine, enum frame_kind kind, uint64_t pc);

/* A return address without the signature that AArch64 can put in its top bits. */
uint64_t call_site_unsigned(uint16_t machine, uint64_t address);

/* Whether an address can be a return address, given the eight bytes before it as a little-endian
 * number. It is true on machines whose calls are not known. */
bool call_site_ends_in_call(uint16_t machine, uint64_t code);

/* Whether the eight bytes at an address, likewise, are the code that a signal handler returns to.
 */
bool call_site_is_signal_return(uint16_t machine, uint64_t code);

/* The ELF e_machine that this code was compiled for. */
uint16_t native_machine(void);
