llvm-symbolizer-symd(1) "symd" "symd Manual"

# NAME

llvm-symbolizer-symd - a drop-in for llvm-symbolizer, with symd's cache

# SYNOPSIS

*llvm-symbolizer-symd* [_option_...] [_request_...]

# DESCRIPTION

*llvm-symbolizer-symd* answers as *llvm-symbolizer*(1) does. It needs no daemon,
and reads a module's debug info once for all its runs. A request is an argument,
or with none a line of standard input:

	\[*CODE*|*DATA*|*FRAME*] [[*FILE:*]_path_|*BUILDID:*_hex_] _address_

An address without *0x* is decimal, and _symbol_[*+*_offset_] can stand for one.
In an object file it is an offset in the first section that is long enough. An
argument *@*_file_ stands for the arguments in _file_. Each line is answered before the next is
waited for. A bad line or a missing module gets the reply for "unknown". A module
named with *-e* that cannot be read ends the program with status 1.

Quote a path that has spaces. A _symbol_ may be mangled or readable, and if several
have the name, each is listed. A running drop-in keeps to the build of a module
that it first saw.

# OPTIONS

*-e*, *--obj* _module_, *--build-id* _hex_
	The module of all requests, by its path or its build-id.

*--adjust-vma* _offset_
	Subtract _offset_ from each address.

*--debug-file-directory* _folder_
	Search _folder_ for debug files. *--fallback-debug-path* does the same.

*--dwp* _file_
	Try this DWARF package first.

*--no-debuginfod*
	Ignore *DEBUGINFOD_URLS*.

*--functions*[=_kind_]
	Print *linkage* names, the default; *short* ones; or *none*.

*--no-demangle*
	Print names as they are stored.

*--skip-line-zero*
	For code that has line 0, print the last line before it.

*--no-inlines*
	Print one frame for each address.

*--output-style* _style_
	*LLVM*, the default; *GNU*; or *JSON*.

*-a*, *--addresses*
	Print each address.

*-p*, *--pretty-print*
	Print each frame on one line.

*-s*, *--basenames*
	Print file names without their folders.

*--relativenames*
	Leave out the compilation directory.

*--verbose*
	Also print where each function starts: its file, line and address.

*--print-source-context-lines* _count_
	Print so many lines of source around each frame.

*--filter-markup*
	Symbolize the markup in standard input.

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

Flags that ask for a default, such as *--inlines* and *--demangle*, are accepted,
and these have no effect: *--default-arch*, *--cache-size*, *--color*, *--debuginfod*,
*--dia*, *--disable-gsym*, *--dsym-hint*, *--gsym-file-directory*, *--relative-address*,
*--untag-addresses*, *--no-untag-addresses* and *--use-symbol-table*. Any other flag is
refused by name.

# ENVIRONMENT

*SYMD_DIR*, *SYMD_DEBUG_DIRS* and *DEBUGINFOD_URLS*, as in *symctl*(1).

*LLVM_SYMBOLIZER_OPTS* holds options that come before those of the command line.

# EXAMPLES

```
llvm-symbolizer-symd -e ./app 0x11e7 'DATA 0x4090'
ASAN_SYMBOLIZER_PATH=$(command -v llvm-symbolizer-symd) ./app
```

# SEE ALSO

*symctl*(1), *symd-addr2line*(1), and for the differences from the original,
_docs/symbolizers.md_ in _share/doc/symd_ under the prefix.
