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

A server has the groups that the user database gives its uid, all as supplementary
ones. Its own group is 65534, so that its user cannot trace it, and so cannot run
code on the service's limits.

# SERVERS

- A uid's server starts when that uid connects, or within 3 s of a change in its
  spool. It also runs for a moment when the broker starts or reloads, and once a day.
- When *servers* are running, the least recently used is stopped for a new one. If
  as many again are still stopping, the client is refused.
- A server that dies is replaced. After ten quick deaths, or a failure to start, its
  uid is refused for 2 s.
- A server that leaves a connection untaken for one to two *client_timeout* is
  killed and replaced.

A refused client spools its report.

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
