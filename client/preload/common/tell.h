/* The one line that the preload may write to the program's stderr. Async-signal-safe. */
#pragma once

/* Looks at what stderr is now. The first call is at the start, and the last before a seccomp
 * filter. A program that has closed its stderr can have a data file or a connection in that place,
 * and then no line is written. */
void tell_look_at_stderr(void);

/* Writes "symd: SUBJECT: WORDS MORE". */
void tell(const char *subject, const char *words, const char *more);

/* Says why there is no report of `subject`: to the run if there is one, and else in a line. `error`
 * is what deliver_report returned. */
void tell_loss(const char *subject, int error);
