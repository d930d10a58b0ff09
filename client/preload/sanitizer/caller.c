#include "client/preload/sanitizer/caller.h"

#include "client/preload/sanitizer/interface.h"
#include "client/shim/frame_rules.h"
#include "client/shim/unwind.h"

enum {
    DEPTH_MAX = 24
};

bool caller_wants_names(void)
{
    struct unwinder unwinder = {0};
    unwind_start_here(&unwinder);
    struct frame_rules rules;
    enum frame_kind kind;
    for (int depth = 0; depth < DEPTH_MAX && unwind_step(&unwinder, &kind) == UNWIND_MOVED &&
                        frame_rules_find(unwinder.registers[REGISTER_PC] - 1, &rules);
         depth++) {
        if (rules.function == (uintptr_t)__sanitizer_symbolize_pc ||
            rules.function == (uintptr_t)__sanitizer_symbolize_global)
            return true;
    }
    return false;
}
