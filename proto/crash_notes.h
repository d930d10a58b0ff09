/* The words by which the report of a fatal signal is known, whether it comes from the crash handler
 * or from a core. */
#pragma once

#define OWN_TOOL "symd"

/* Its value is a name such as "SIGSEGV". The first stack is that of the thread that got it. */
#define SIGNAL_NOTE "signal"

/* In the title of a signal that the program did not cause. */
#define SENT_BY_PROCESS " sent by process "

/* With this note, the first stack starts in a handler of the program's, and the fault is at the
 * last frame that was interrupted. */
#define HANDLER_NOTE "handler"
#define HANDLER_NOTE_TEXT "the program's own handler caught a fault, and raised this signal"
