/* Which part of the sanitizers' interface the program called, going by the present stack. */
#pragma once

#include <stdbool.h>

/* Whether it asks for names for its own use, as libFuzzer does for its coverage. */
bool caller_wants_names(void);
