symd-catcher(8) "symd" "symd Manual"

# NAME

symd-catcher - report a crash that the kernel hands over, and pass its core on

# SYNOPSIS

_prefix_*/libexec/symd/symd-catcher* [_option_...] _value_...

# DESCRIPTION

After *symctl catch on*, the kernel runs *symd-catcher* as root for each process that
dumps core. Each _value_ is the letter of a specifier of *core*(5), followed by what
the kernel puts in its place.

It opens the process's memory and files, and has *symctl*(1) and *symd-walker*(8) make
the report with its owner's rights. After at most 20 seconds it gives the core to
the program or the file that _kernel.core_pattern_ named before.

Its own errors go to the kernel's log, and those of the report to *syslog*(3).

# OPTIONS

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

# FILES

_/run/symd-catch_
	The link by which the kernel finds this program, and the earlier settings.

# SEE ALSO

*symctl*(1), *core*(5), and _docs/catching.md_ in _share/doc/symd_ under the prefix.
