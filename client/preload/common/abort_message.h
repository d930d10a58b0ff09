/* The words of a failed assertion or heap check, which glibc leaves for debuggers. */
#pragma once

#include "lib/raw/phrase.h"

/* Adds nothing if there are none. Async-signal-safe. */
void abort_message_add(struct phrase *text);
