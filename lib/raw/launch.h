/* Looks at each program that a process starts under `symctl run`. This is all safe after vfork.
 *
 * The run is told of one that can take no preload, and one whose loader would complain is spared
 * it. Under a gate, one that would lack the preload or the run's variables gets them at the end of
 * its environment, after a mark. Its preload takes them out again, so it sees what it was given. */
#pragma once

#include <stdbool.h>

struct launch {
    int directory; /* as for execveat, where an empty `file` stands for the descriptor itself */
    const char *file;
    bool searches_path;
    char *const *environment;
    const char *preload; /* as LD_PRELOAD names it */
    int (*start)(const struct launch *launch, char *const *environment);
};

/* Calls `start` with the environment that the program should get, and returns its result. */
int launch_start(const struct launch *launch);

/* Whether this environment would take a program out of a gate. */
bool launch_needs_additions(char *const *environment, const char *preload);

/* Whether a value of LD_PRELOAD has this item. */
bool launch_lists_preload(const char *list, const char *preload);

/* The first of the additions. */
#define LAUNCH_MARK "SYMD_ADDITIONS=follow"

/* Takes them out of this process's environment. The settings must be frozen first. */
void launch_hide_additions(void);
