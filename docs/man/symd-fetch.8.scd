symd-fetch(8) "symd" "symd Manual"

# NAME

symd-fetch - download a debug file for symd

# SYNOPSIS

_prefix_*/libexec/symd/symd-fetch* [_option_...] _build-id_ _destination_

# DESCRIPTION

*symd-fetch* downloads a debug file from the servers in *DEBUGINFOD_URLS*. symd
runs it by itself, outside the sandbox of *symd-indexer*(8). Its exit status is 0
or an errno value.

# OPTIONS

*-l*, *--size-limit* _bytes_
	Refuse a larger file.

*-p*, *--program*
	Download the program or library itself, for its unwind tables.

*-s*, *--scratch* _folder_
	Work in this folder, which must be on the destination's file system.

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

# SEE ALSO

*symd*(8), *debuginfod*(8)
