/* The words by which the report of a fatal signal is known, whether it comes from the crash handler
 * or from a core. */
#pragma once

#define OWN_TOOL "symd"

/* Its value is a name such as "SIGSEGV". The first stack is that of the thread that got it. */
#define SIGNAL_NOTE "signal"
#define SIGNALLED_STATE "signalled"
#define CAUSE_NOTE "cause"
#define REGISTERS_NOTE "registers"

/* In the title of a signal that the program did not cause. */
#define SENT_BY_PROCESS " sent by process "

/* With this note, the first stack starts in a handler of the program's. Its value ends with the pc
 * of the frame that has the fault. */
#define HANDLER_NOTE "handler"
#define HANDLER_NOTE_START "the program's own handler raised this signal after a fault at 0x"
