symd-broker(8) "symd" "symd Manual"

# NAME

symd-broker - serve all users on the system's symd socket

# SYNOPSIS

_prefix_*/libexec/symd/symd-broker* [_option_...]

# DESCRIPTION

*symd-broker* is the main process of *symd.service*. It accepts on
_/run/symd/symd.sock_, and hands each connection to a *symd*(8) that runs as the
client's uid, with no capabilities. It starts these on demand, and they exit when
idle. It never reads what a client sends.

It needs root. Without systemd it makes its own socket and folders. It reads
_/etc/symd.conf_ if there is one, and again on *SIGHUP*. It stops on *SIGTERM* or
*SIGINT*.

# OPTIONS

*-c*, *--config* _file_
	Read this configuration file.

*--check-config*
	Check the configuration file, and exit.

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

# SEE ALSO

*symd*(8), *symd.conf*(5), and _docs/security.md_ in _share/doc/symd_ under the
prefix.
