/* Runs a command on each input, several at a time, as the child of a run. */
#pragma once

#include "client/cli/run/environment.h"
#include "client/cli/triage/inputs.h"

enum {
    POOL_JOBS_MAX = 1024
};

struct pool_result {
    int wait_status;
    int input_error, command_error; /* why it did not start, as a negative errno */
    bool has_hung;
};

struct pool {
    char **command; /* @@ stands for the input's path; without it the input is standard input */
    struct inputs inputs;
    uint64_t jobs;
    uint64_t timeout_seconds;    /* 0 for none */
    struct pool_result *results; /* for each input, in memory that is shared with the parent */
};

/* For run_options, with a struct pool. It ends the process: with 0 once all inputs have been run.
 */
int pool_execute(const struct environment *environment, void *context);
