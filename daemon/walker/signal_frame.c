#include "daemon/walker/signal_frame.h"

#include <elf.h>
#include <signal.h>

#include "lib/base/cleanup.h"

/* Places are counted in words. */
enum {
    X86_64_WORDS = 41,
    AARCH64_WORDS = 142,
    X86_64_REGISTERS = 5,
    X86_64_ERROR = 24,
    X86_64_TRAP = 25,
    X86_64_FAULT_ADDRESS = 27,
    X86_64_INFO = 38,
    AARCH64_INFO = 0,
    AARCH64_FAULT_ADDRESS = 38,
    AARCH64_REGISTERS = 39,
    AARCH64_SYNDROME = 140, /* the record that follows that of the vector registers */
    SYNDROME_MAGIC = 0x45535201,
    TRAP_INVALID_OPCODE = 6,
    TRAP_PROTECTION = 13,
    TRAP_PAGE_FAULT = 14,
};

/* The kernel writes a siginfo only for a handler that asked for one, so it must fit the rest. */
static struct fatal_signal fault_in_info(const uint64_t *info, uint64_t address, uint64_t pc)
{
    struct fatal_signal fault = {(int)info[0], (int)info[1], .address = info[2]};
    bool is_of_memory = fault.number == SIGSEGV || fault.number == SIGBUS;
    bool is_of_code = fault.number == SIGILL || fault.number == SIGFPE;
    bool fits = (is_of_memory && fault.address == address) || (is_of_code && fault.address == pc);
    return fits && signal_is_fault(&fault) ? fault : (struct fatal_signal){0};
}

static struct fatal_signal fault_of_trap(const uint64_t *words, uint64_t pc)
{
    if (words[X86_64_TRAP] == TRAP_PAGE_FAULT)
        return (struct fatal_signal){SIGSEGV, words[X86_64_ERROR] & 1 ? SEGV_ACCERR : SEGV_MAPERR,
                                     .address = words[X86_64_FAULT_ADDRESS]};
    if (words[X86_64_TRAP] == TRAP_PROTECTION)
        return (struct fatal_signal){SIGSEGV, .code = SI_KERNEL};
    if (words[X86_64_TRAP] == TRAP_INVALID_OPCODE)
        return (struct fatal_signal){SIGILL, ILL_ILLOPN, .address = pc};
    return (struct fatal_signal){0};
}

static struct fatal_signal fault_of_syndrome(const uint64_t *words)
{
    uint64_t syndrome = words[AARCH64_SYNDROME + 1];
    bool is_abort = (syndrome >> 26 & 0x3b) == 0x20; /* in fetching code or data */
    bool is_forbidden = (syndrome & 0x3c) == 0x0c;
    if ((uint32_t)words[AARCH64_SYNDROME] != SYNDROME_MAGIC || !is_abort)
        return (struct fatal_signal){0};
    return (struct fatal_signal){SIGSEGV, is_forbidden ? SEGV_ACCERR : SEGV_MAPERR,
                                 .address = words[AARCH64_FAULT_ADDRESS]};
}

bool signal_frame_read(const struct architecture *architecture, memory_reader *read, void *context,
                       uint64_t address, struct signal_frame *frame)
{
    static const uint8_t x86_64_places[] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                            1,  2,  3,  4,  5, 6, 7,  16};
    uint64_t words[AARCH64_WORDS], *registers = frame->state.registers;
    *frame = (struct signal_frame){0};
    size_t count = architecture->machine == EM_AARCH64 ? AARCH64_WORDS : X86_64_WORDS;
    if (!read(context, address, words, count * sizeof *words))
        return false;
    size_t pc = architecture->register_count - 1U;
    if (architecture->machine == EM_AARCH64) {
        for (size_t i = 0; i <= pc; i++)
            registers[i] = words[AARCH64_REGISTERS + i];
        frame->fault =
            fault_in_info(words + AARCH64_INFO, words[AARCH64_FAULT_ADDRESS], registers[pc]);
        if (!frame->fault.number)
            frame->fault = fault_of_syndrome(words);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(x86_64_places); i++)
        registers[i] = words[X86_64_REGISTERS + x86_64_places[i]];
    frame->fault = fault_in_info(words + X86_64_INFO, words[X86_64_FAULT_ADDRESS], registers[pc]);
    if (!frame->fault.number)
        frame->fault = fault_of_trap(words, registers[pc]);
    return true;
}
