/* Files are stamped by a coarse clock, so one that was written in the present tick can be written
 * again without a change to its stamp. An index must not be made of such a file. */
#pragma once

#include "lib/index/index.h"

/* The time, in nanoseconds, that a file would be stamped with now. */
uint64_t settle_clock(void);

/* After this, any write to the file changes its stamp. */
void settle_wait(const struct file_stamp *stamp);

/* Waits in the same way for each file in the index's search, and says whether all had settled by
 * `build_start`. */
bool settle_side_files(struct index *index, uint64_t build_start);
