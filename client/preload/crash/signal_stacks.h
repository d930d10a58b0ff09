/* Gives each thread an alternate signal stack, without which a stack overflow runs no handler. */
#pragma once

/* Covers the calling thread. Later ones are covered as they are created. */
void signal_stacks_start(void);
