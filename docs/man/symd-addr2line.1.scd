symd-addr2line(1) "symd" "symd Manual"

# NAME

symd-addr2line - a drop-in for addr2line, with symd's cache

# SYNOPSIS

_prefix_*/libexec/symd/addr2line* [_option_...] [_address_...]

# DESCRIPTION

symd's *addr2line* gives the file and line at each hexadecimal address, as
*addr2line*(1) does. With no address it answers each line of standard input. It
needs no daemon, and reads a module's debug info once for all its runs.

_symbol_[*+*_offset_] can stand for an address, with a mangled name or a readable
one. If several have it, an exported one is taken, or else the lowest. An argument *@*_file_ stands for the arguments in _file_.

Its callers insist on the name, so it lies in a folder of its own, which you put
first in *PATH*.

# OPTIONS

*-e*, *--exe* _module_
	The executable, library, object file or kernel module. The default is
	_a.out_.

*-j*, *--section* _name_
	Take addresses as offsets in this section.

*-a*, *--addresses*
	Print each address.

*-f*, *--functions*
	Print function names.

*-i*, *--inlines*
	Print the frames of inlined calls.

*-C*, *--demangle*[=_style_]
	Demangle names. C++, Rust and D are told from the name; Ada's need the
	style *gnat*.

*-p*, *--pretty-print*
	Print each frame on one line.

*-s*, *--basenames*
	Print file names without their folders.

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

The flags *-r*, *-R*, and *-b* with an ELF format, are accepted with no effect.

# ENVIRONMENT

*SYMD_DIR*, *SYMD_DEBUG_DIRS* and *DEBUGINFOD_URLS*, as in *symctl*(1).

# EXAMPLES

```
PATH=/usr/libexec/symd:$PATH perf report --sort srcline
```

# SEE ALSO

*symctl*(1), *llvm-symbolizer-symd*(1)
