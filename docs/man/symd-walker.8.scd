symd-walker(8) "symd" "symd Manual"

# NAME

symd-walker - walk the stacks of a process or a core, in a sandbox

# SYNOPSIS

_prefix_*/libexec/symd/symd-walker* [_option_...]

# DESCRIPTION

*symctl*(1) starts *symd-walker* for *stack*, *core*, *run --hang-after* and a crash's other threads, with
the user's own rights. It finds the return addresses of each thread with libdw,
and leaves the names to *symd*(8).

It runs under a seccomp filter that lets it read files, and neither write one nor
trace a process. It gets at most 8 GiB of memory and two minutes.

# OPTIONS

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

# SEE ALSO

*symctl*(1), and _docs/crash-handler.md_ in _share/doc/symd_ under the prefix.
