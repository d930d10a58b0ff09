/* Which part of the sanitizers' interface the program called, going by the present stack. */
#pragma once

enum caller {
    CALLER_NONE,
    CALLER_WANTS_NAMES, /* for its own use, as libFuzzer does for its coverage */
    CALLER_PRINTS_STACK,
};

enum caller caller_find(void);
