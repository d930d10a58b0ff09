symd-addr2line(1) "symd" "symd Manual"

# NAME

symd-addr2line - a drop-in for addr2line, with symd's cache

# SYNOPSIS

_prefix_*/libexec/symd/addr2line* [_option_...] [_address_...]

# DESCRIPTION

symd's *addr2line* gives the file and line at each hexadecimal address, as
*addr2line*(1) does. With no address it answers each line of standard input. It
needs no daemon, and reads a module's debug info once for all its runs.

Its callers insist on the name, so it lies in a folder of its own, which you put
first in *PATH*.

# OPTIONS

*-e*, *--exe* _module_
	The executable or library. The default is _a.out_.

*-a*, *--addresses*
	Print each address.

*-f*, *--functions*
	Print function names.

*-i*, *--inlines*
	Print the frames of inlined calls.

*-C*, *--demangle*[=_style_]
	Demangle names. The style is detected.

*-p*, *--pretty-print*
	Print each frame on one line.

*-s*, *--basenames*
	Print file names without their folders.

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

# ENVIRONMENT

*SYMD_DIR*, *SYMD_DEBUG_DIRS* and *DEBUGINFOD_URLS*, as in *symctl*(1).

# EXAMPLES

```
PATH=/usr/libexec/symd:$PATH perf report --sort srcline
```

# SEE ALSO

*symctl*(1), *llvm-symbolizer-symd*(1)
