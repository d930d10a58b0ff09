/* What /proc says of a live process, beside its threads' stacks. */
#pragma once

#include "lib/report/report.h"

struct process_facts {
    int pid, inner_id, tracer; /* `inner_id` is this thread's, in its own pid namespace */
    uid_t uid;
    bool is_in_namespace;
};

/* Appends /proc/ID/NAME. */
int process_read_file(int id, const char *name, struct buffer *out);

/* `id` is that of any thread. False if there is none. */
bool process_facts_read(int id, struct process_facts *facts);

/* Sets the program, its folder and its arguments, the host and the release. */
void process_describe(int id, struct report *report);

/* Takes NAME=VALUE into the report, if it is the release, the test or one that reports keep. */
void process_take_variable(const char *variable, struct report *report);

/* Logs why the process could not be traced, and what to do about it. */
void process_explain_refusal(int pid, int error);
