/* The few words of a runtime that the process itself must know. Under `symctl run` they only say
 * when to describe the process anew, and whether it will need names. The run finds the reports. */
#pragma once

#include "client/preload/sanitizer/runtime.h"

enum cue {
    CUE_NONE,
    CUE_FATAL, /* the runtime ends the process after this finding */
    CUE_RACE,
    CUE_UNDEFINED,
    CUE_MINIMAL, /* all that UBSan's minimal runtime prints */
    CUE_OTHER,
};

/* The start of a stack. */
#define FIRST_FRAME "    #0 "

/* The sort of finding that this piece of text announces. */
enum cue cue_find(const struct runtime *runtime, const char *piece);
