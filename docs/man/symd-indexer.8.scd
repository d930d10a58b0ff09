symd-indexer(8) "symd" "symd Manual"

# NAME

symd-indexer - index one module's debug info in a sandbox

# SYNOPSIS

_prefix_*/libexec/symd/symd-indexer* [_option_...] *--output* _file_ _module_

# DESCRIPTION

*symd-indexer* flattens the DWARF and the symbols of an ELF file into one index.
It can read files, but has no network and cannot run programs. symd runs it by
itself, for one module after another, and for parts of them. To fill the cache, use *symctl index*.

# OPTIONS

*-o*, *--output* _file_
	Write the index to _file_.

*--debug-root* _folder_
	Search _folder_ for debug files. May be repeated. The default is
	_/usr/lib/debug_.

*--dwp* _file_
	Try this DWARF package first.

*--locals*
	Also index local variables.

*--threads* _n_
	Use _n_ threads. The default is one a core, and at most 8.

*--memory-limit* _bytes_, *--time-limit* _seconds_
	Fail rather than take more. The defaults are 16 GiB and 300.

*--reverse*
	Visit units and symbols backwards. The index must come out the same.

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

# SEE ALSO

*symctl*(1), *symd*(8)
