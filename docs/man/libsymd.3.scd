libsymd(3) "symd" "symd Manual"

# NAME

libsymd - build a report of raw addresses, and hand it to symd

# SYNOPSIS

```
#include <symd.h>

struct symd_report *symd_begin(void *memory, size_t size,
        const char *title, const char *kind);
const char *symd_id(const struct symd_report *report);

int symd_add_current_stack(struct symd_report *report,
        const char *title, uint64_t thread, unsigned skip);
int symd_add_context_stack(struct symd_report *report,
        const char *title, uint64_t thread, const void *context);
int symd_add_stack(struct symd_report *report, const char *title,
        uint64_t thread, const uint64_t *pcs, const uint8_t *kinds,
        size_t count);
int symd_add_frames(struct symd_report *report, const uint64_t *pcs,
        const uint8_t *kinds, size_t count);
int symd_add_named_frame(struct symd_report *report,
        const char *function, const char *file, unsigned line);
size_t symd_capture(uint64_t *pcs, uint8_t *kinds, size_t capacity,
        unsigned skip);
int symd_add_module(struct symd_report *report, const char *path,
        uint64_t bias, uint64_t start, uint64_t end,
        const void *build_id, size_t build_id_size);

int symd_add_placeholder(struct symd_report *report,
        uint64_t address);
int symd_add_location(struct symd_report *report, int kind,
        uint64_t address, uint64_t size, uint64_t thread,
        const char *name);
int symd_add_descriptor(struct symd_report *report, int descriptor,
        uint64_t thread, const char *name);

int symd_add_thread(struct symd_report *report, uint64_t thread,
        uint64_t parent, const char *name);
int symd_add_note(struct symd_report *report, const char *key,
        const char *value);

int symd_submit(struct symd_report *report, int deadline_ms);
int symd_get_text(struct symd_report *report, char *text,
        size_t size, int deadline_ms);
```

Compile and link with *pkg-config --cflags --libs symd*.

# DESCRIPTION

Every function is async-signal-safe. None allocates, takes a lock, raises a
signal, changes _errno_ or leaves a descriptor open. Each needs at most 12 KB of
stack. One thread at a time may use a report.

Strings are copied, and NULL stands for "". A _thread_ is any number, or
*SYMD_NO_THREAD*. The module that holds an address is recorded when the address
is added, so it may be unloaded before the report is submitted. Never subtract from
a return address: give its kind instead.

The soname is libsymd.so.0, and the functions have the versions SYMD_0 and SYMD_1.
No structure is public, and the values of the constants do not change. The code is
under 31 KB, and needs glibc 2.35 or later.

*symd_begin*()
	Starts a report in _memory_, which has at least *SYMD_MEMORY_MIN* bytes and
	stays in place while the report is used. A frame needs 11 bytes, and a module
	about 200. There is nothing to release. _kind_ names the sort of failure, for
	grouping, and should not vary between runs.

*symd_id*()
	Gives the report's id, as *symctl show* takes it.

*symd_add_current_stack*()
	Adds the calling thread's stack, less its first _skip_ frames, to a depth of
	*SYMD_CAPTURE_MAX*. Stacks are captured on x86-64 and AArch64.

*symd_add_context_stack*()
	The same from the third argument of an *SA_SIGINFO* handler.

*symd_add_stack*()
	Adds _count_ addresses, innermost first. _kinds_ is NULL if all are return
	addresses. Otherwise it has for each *SYMD_FRAME_RETURN*, which the daemon
	moves back into its call; *SYMD_FRAME_EXACT*, for a faulting or interrupted
	instruction; or *SYMD_FRAME_ADJUSTED*, if it has been moved already.

*symd_add_frames*(), *symd_add_named_frame*()
	Add to the outer end of the last stack: further addresses, or a frame that
	has a name and no address, such as an interpreter's.

*symd_capture*()
	Puts at most _capacity_ addresses of the calling thread's stack in _pcs_, and
	returns how many. It needs no report. _kinds_ can be NULL, and must then be
	so for *symd_add_stack*() too.

*symd_add_module*()
	Describes an ELF file that the loader does not know, such as a device's code
	object. Addresses from _start_ up to _end_ that are added later belong to it.
	_bias_ is a run-time address minus its address in the file's headers. With a
	build-id, of at most 64 bytes, only a file that has it is used.

*symd_add_placeholder*()
	Adds an address that may lie in a global variable. The daemon fills in which,
	or marks it as unresolved. Locations come out in the order of adding.

*symd_add_location*()
	Adds a known region. _kind_ is *SYMD_LOCATION_HEAP*, *SYMD_LOCATION_STACK*,
	*SYMD_LOCATION_TLS* or *SYMD_LOCATION_GLOBAL*.

*symd_add_descriptor*()
	Adds a file descriptor, as a number to show.

*symd_add_thread*(), *symd_add_note*()
	Add a thread's name and parent, and a key with a value.

*symd_submit*()
	Sends the report, and waits at most _deadline_ms_ for the acknowledgement;
	*SYMD_DEFAULT_DEADLINE* stands for the default. With no daemon, or one that
	is stuck or full, it writes the report to the spool. A report that is
	submitted again is still stored once.

	A library that has been replaced on disk is read from memory, and must not be
	unloaded during this call. With too few free descriptors, the work is done in a
	short-lived child, which sends no *SIGCHLD*. A process that has changed its root
	does not spool.

*symd_get_text*()
	Has the daemon find the names, and puts the finished report in _text_, which
	has at least *SYMD_TEXT_MIN* bytes. It waits at most _deadline_ms_, and stores
	nothing.

# RETURN VALUE

*symd_begin*() returns NULL if _memory_ is NULL or too small.

The functions that add return 0; *-EINVAL* for a bad argument, a NULL report too;
or *-ENOSPC* if something was left out. The report is then marked as truncated,
and can still be submitted.

*symd_submit*() returns *SYMD_SENT*, *SYMD_SPOOLED* or a negative errno value:
*-EPERM* in a program that is setuid, setgid or not dumpable; *-EBADMSG* or
*-E2BIG* if the daemon refused the report for good; or why the spool could not be
written.

*symd_get_text*() returns the text's length or a negative errno value: *-ENOSPC*
if _text_ has only its first lines; *-ETIMEDOUT*; *-E2BIG* for a report of 256 KiB
or more; *-EPERM* as above; or why no daemon answered.

# ENVIRONMENT

*SYMD_RELEASE*
	Any tag of the program's build. Each report has it as *release*.

*SYMD_DIR*
	The folder of the socket and the spool. Without it, the user's own daemon is
	tried, and then the system's.

*SYMD_SOCKET*
	The socket alone.

*SYMD_DEADLINE_MS*
	The default deadline, which is otherwise 2000.

# EXAMPLES

```
char memory[16384];
struct symd_report *report =
    symd_begin(memory, sizeof memory, "queue overrun", "overrun");
symd_add_current_stack(report, "Pushed here", SYMD_NO_THREAD, 0);
symd_submit(report, SYMD_DEFAULT_DEADLINE);
```

# SEE ALSO

*symctl*(1), *symd*(8), *libsymd-preload*(7), and _docs/c-api.md_ in
_share/doc/symd_ under the prefix.
