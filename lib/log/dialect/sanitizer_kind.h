/* What a report is about, in the words of the runtimes' own SUMMARY lines. */
#pragma once

#include "lib/log/dialect/line.h"

/* The header's message without registers and process id. */
struct span kind_title(const struct header_line *header);

/* The same for every run and compiler. It needs no SUMMARY, which can be turned off, and which
 * UBSan fills with "undefined-behavior". */
struct span kind_of(const struct header_line *header);

/* Whether the message names no kind, so that kind_of takes its first words. */
bool kind_is_sentence(const struct header_line *header);
