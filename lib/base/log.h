/* Messages on standard error: one write each, after the program's name, escaped. */
#pragma once

/* Prints a message as one line. */
void log_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints a message followed by the text of `error`, a negative errno, and returns `error`. */
int log_error(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same without that text, for a message that has the whole cause. Returns `result`. */
int log_failure(int result, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Has `observer` called with each later message, escaped and without the program's name. */
void log_observe(void (*observer)(void *context, const char *message), void *context);
