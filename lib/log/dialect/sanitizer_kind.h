/* What sort of finding a sanitizer's header announces. */
#pragma once

#include "lib/log/dialect/line.h"

/* Takes a header whose title is all of its message. Cuts from that what is no title, and sets the
 * kind, and the form where that depends on the kind. */
void sanitizer_classify(struct header_line *header);
