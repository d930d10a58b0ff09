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

/* Reads at most `room` numbers from the line of /proc/ID/status with this key, such as "\nUid:",
 * and returns how many. */
size_t process_status_numbers(struct span status, const char *key, unsigned *numbers, size_t room);

/* The same for the thread's id in its own pid namespace, which is the last of several. */
size_t process_status_inner_id(struct span status, int *id);

/* `id` is that of any thread. False if there is none. */
bool process_facts_read(int id, struct process_facts *facts);

/* Sets the program, its folder and its arguments, the host and the release. */
void process_describe(int id, struct report *report);

/* Takes NAME=VALUE into the report, if it is the release, the test or one that reports keep. */
void process_take_variable(const char *variable, struct report *report);

/* Logs why the process could not be traced, and what to do about it. */
void process_explain_refusal(int pid, int error);
