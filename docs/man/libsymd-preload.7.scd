libsymd-preload(7) "symd" "symd Manual"

# NAME

libsymd-preload - report the crashes and sanitizer findings of unmodified programs

# SYNOPSIS

*symctl run --* _command_

*LD_PRELOAD=*_prefix_*/lib/libsymd-preload.so* _command_

# DESCRIPTION

The library reports *SIGSEGV*, *SIGBUS*, *SIGILL*, *SIGFPE*, *SIGABRT*, *SIGTRAP*
and *SIGSYS* to
*symd*(8), also on a stack overflow or with a damaged stack or heap. It writes the
report's id to standard error, and the program then dies as it would have. It
stands in for the default action only: a program's own handlers win. The report has
every thread, the registers of the fault, and what an abort was for.

In a program built with a sanitizer, it has symd find the names in the runtime's
reports, and stores a copy of each. If no daemon answers, it starts
*symd-symbolizer*(8). A program can be linked with _lib/symd-sanitizer.o_ instead.

A program that is static, setuid or setgid reports nothing. One that is not
dumpable, has changed its root or has set a seccomp filter writes one line about
a report that it cannot make.

# ENVIRONMENT

*SYMD_DIR*, *SYMD_SOCKET*, *SYMD_DEADLINE_MS*, *SYMD_RELEASE*
	As in *libsymd*(3). They are read when the program starts.

*SYMD_KEEP_LIBRARIES*
	If 1, *dlclose*(3) does nothing, so that frames in unloaded libraries have
	names.

# SEE ALSO

*symctl*(1), *symd*(8), and _docs/preload.md_, _docs/crash-handler.md_ and
_docs/sanitizers.md_ in _share/doc/symd_ under the prefix.
