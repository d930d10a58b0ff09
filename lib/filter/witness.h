/* What one frame of a log says about the file that was found for its module. */
#pragma once

#include "lib/filter/machine_code.h"
#include "lib/log/dialect/line.h"

enum testimony {
    WITNESS_SILENT,        /* it is no return address, or nothing can be seen there */
    WITNESS_CONFIRMS,      /* a call precedes its address */
    WITNESS_SIGNAL_RETURN, /* the next frame was interrupted */
    WITNESS_LACKS_CALL,
    WITNESS_STRAYS,   /* its address is outside the code */
    WITNESS_MISNAMED, /* the symbol that the log names is not there */
};

struct witness {
    enum testimony testimony;
    struct verdict *verdict; /* NULL if no file was found for it */
    uint64_t offset;         /* its link-time address, as the log has it */
    uint64_t address;        /* the same, or the return address if the log has moved that back */
    uint64_t prefix_hash;
    bool starts_stack;
    bool is_fault;        /* it is the faulting instruction, and the next frame is its caller's */
    bool is_aligned;      /* as a signal handler's return is on x86 */
    uint64_t module_hash; /* the same for the frames of one module */
};

/* Sets the address and the testimony of a frame at `offset` in a module that has symbols. */
void witness_hear(struct found_module *module, const struct log_line *line, uint64_t offset,
                  struct witness *witness);
