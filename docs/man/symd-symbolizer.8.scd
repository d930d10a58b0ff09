symd-symbolizer(8) "symd" "symd Manual"

# NAME

symd-symbolizer - name the frames of one process that cannot ask symd

# SYNOPSIS

_prefix_*/libexec/symd/symd-symbolizer* [_option_...] _pid_

# DESCRIPTION

*libsymd-preload*(7) starts *symd-symbolizer* when a sanitizer needs names and no
daemon answers, so that suppressions still match. Its standard input is a
listening socket, on which it answers look-ups from the same user. It ends with
the process _pid_, or after a minute without a request.

# OPTIONS

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

# SEE ALSO

*symd*(8), *libsymd-preload*(7)
