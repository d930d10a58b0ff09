/* libsymd: builds a report of raw addresses and hands it to the symd daemon, which finds the names.
 *
 *     char memory[16384];
 *     struct symd_report *report = symd_begin(memory, sizeof memory, "queue overrun", "overrun");
 *     symd_add_current_stack(report, "Pushed here", SYMD_NO_THREAD, 0);
 *     symd_submit(report, SYMD_DEFAULT_DEADLINE);
 *
 * Every function is async-signal-safe. None allocates, takes a lock, is a cancellation point,
 * raises a signal, changes errno or leaves a descriptor open. Each needs at most 12 KB of stack.
 * One thread at a time may use a report; separate reports are independent.
 *
 * Strings are copied, and NULL stands for "". The symd_add functions return 0, -EINVAL for a bad
 * argument (a NULL report too), or -ENOSPC if something was left out for lack of memory or at a
 * limit. The report is then marked as truncated, and can still be added to and submitted, so
 * callers are free to check nothing but symd_submit.
 *
 * The module that holds an address is recorded when the address is added, so it may be unloaded
 * before the report is submitted. It must not be unloaded during the call that adds it. */
#ifndef SYMD_H
#define SYMD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The least memory that symd_begin takes. A frame needs 11 bytes, and a module about 200. The
 * command line takes what is left at the end, and is cut to fit. */
#define SYMD_MEMORY_MIN 2048

/* The most frames that are captured. A deeper stack is marked as truncated. */
#define SYMD_CAPTURE_MAX 256

/* The least room that symd_get_text takes. */
#define SYMD_TEXT_MIN 256

/* In place of a thread's id, which is otherwise any number that the caller likes. */
#define SYMD_NO_THREAD (~(uint64_t)0)

/* The variable SYMD_DEADLINE_MS, or else two seconds. */
#define SYMD_DEFAULT_DEADLINE (-1)

enum symd_frame_kind {
    SYMD_FRAME_RETURN = 0,  /* a return address: the daemon moves it back into the call */
    SYMD_FRAME_EXACT = 1,   /* a faulting or interrupted instruction */
    SYMD_FRAME_ADJUSTED = 2 /* moved back already */
};

enum symd_location_kind {
    SYMD_LOCATION_HEAP = 1,
    SYMD_LOCATION_STACK = 2,
    SYMD_LOCATION_TLS = 3,
    SYMD_LOCATION_GLOBAL = 5
};

enum symd_outcome {
    SYMD_SENT = 0,   /* the daemon has acknowledged it */
    SYMD_SPOOLED = 1 /* it is on disk, and a daemon will take it in later */
};

struct symd_report;

/* Starts a report in `memory`, which needs no alignment, and must stay in place while the report is
 * used. There is nothing to release. `title` is its first line. `kind` names the sort of failure,
 * for grouping, and should hold nothing that varies between runs.
 *
 * Returns NULL if `memory` is NULL or `size` is less than SYMD_MEMORY_MIN. */
struct symd_report *symd_begin(void *memory, size_t size, const char *title, const char *kind);

/* The report's id, as `symctl show` takes it: 32 hex digits, kept in the report's memory. */
const char *symd_id(const struct symd_report *report);

/* Adds the calling thread's stack, from the caller of this function outward, less its first `skip`
 * frames. A damaged stack gives the frames up to the damage, and is marked as truncated. */
int symd_add_current_stack(struct symd_report *report, const char *title, uint64_t thread,
                           unsigned skip);

/* The same from `context`, the ucontext_t that an SA_SIGINFO handler gets as its third argument.
 * The first frame is the interrupted instruction. */
int symd_add_context_stack(struct symd_report *report, const char *title, uint64_t thread,
                           const void *context);

/* Adds a stack of `count` addresses, innermost first. `kinds` has a symd_frame_kind for each, or is
 * NULL if all are return addresses. */
int symd_add_stack(struct symd_report *report, const char *title, uint64_t thread,
                   const uint64_t *pcs, const uint8_t *kinds, size_t count);

/* Adds further addresses, given in the same way, to the outer end of the stack that was added last.
 */
int symd_add_frames(struct symd_report *report, const uint64_t *pcs, const uint8_t *kinds,
                    size_t count);

/* Adds there a frame that has no address, such as an interpreter's. `line` is 0 if unknown. A stack
 * that starts with one is begun by symd_add_stack with a count of 0. */
int symd_add_named_frame(struct symd_report *report, const char *function, const char *file,
                         unsigned line);

/* Captures the calling thread's stack as symd_add_current_stack does, but with no report, for a
 * later symd_add_stack. Returns how many addresses it put in `pcs`, at most `capacity`. `kinds` can
 * be NULL, and must then be so for symd_add_stack too. */
size_t symd_capture(uint64_t *pcs, uint8_t *kinds, size_t capacity, unsigned skip);

/* Describes an ELF file that the dynamic loader does not know, such as a device's code object.
 * Addresses from `start` up to `end` that are added after this belong to it; where such modules
 * overlap, the latest wins. `bias` is a run-time address minus its address in the file's headers.
 * With a build-id (at most 64 bytes; the size can be 0), only a file that has it is used. */
int symd_add_module(struct symd_report *report, const char *path, uint64_t bias, uint64_t start,
                    uint64_t end, const void *build_id, size_t build_id_size);

/* The next three add locations, which come out in the order of adding. */

/* An address that may lie in a global variable. The daemon fills in which, or marks it as
 * unresolved. */
int symd_add_placeholder(struct symd_report *report, uint64_t address);

/* A region that the caller knows already. `kind` is a symd_location_kind. */
int symd_add_location(struct symd_report *report, int kind, uint64_t address, uint64_t size,
                      uint64_t thread, const char *name);

/* A file descriptor, as a number to show. It is not used or passed. */
int symd_add_descriptor(struct symd_report *report, int descriptor, uint64_t thread,
                        const char *name);

/* Gives a thread its name and its parent, which can be SYMD_NO_THREAD. */
int symd_add_thread(struct symd_report *report, uint64_t thread, uint64_t parent, const char *name);

int symd_add_note(struct symd_report *report, const char *key, const char *value);

/* Sends the report, and waits at most `deadline_ms` for the acknowledgement; names are never waited
 * for. With no daemon, or one that is stuck or full, it writes the report to the spool. A negative
 * deadline means the default. A report that is submitted again is still stored once.
 *
 * Returns a symd_outcome, or a negative errno value: -EPERM in a program that is setuid, setgid or
 * not dumpable; -EBADMSG or -E2BIG if the daemon refused the report for good; or why the spool
 * could not be written. */
int symd_submit(struct symd_report *report, int deadline_ms);

/* Has the daemon find the names, and puts the finished report in `text`, as `symctl show` prints
 * it. It waits at most `deadline_ms`. This stores nothing, and can come before or after
 * symd_submit.
 *
 * Returns the text's length, or a negative errno value: -ENOSPC if `text` has only its first lines;
 * -ETIMEDOUT; -E2BIG for a report of 256 KiB or more; -EPERM as above; or why no daemon answered.
 * `text` always ends with a NUL. */
int symd_get_text(struct symd_report *report, char *text, size_t size, int deadline_ms);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
