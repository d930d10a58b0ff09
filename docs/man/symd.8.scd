symd(8) "symd" "symd Manual"

# NAME

symd - symbolize and store the reports of a user's processes

# SYNOPSIS

*symd* [_option_...]

# DESCRIPTION

A failing process sends *symd* raw addresses over a Unix socket, and carries on
or exits. *symd* journals the report on the disk, acknowledges it, finds the
names, and stores it as text and JSON for *symctl*(1). Each module's debug info is read
once, by *symd-indexer*(8), into a cache that outlasts the daemon.

*symd* serves one user, and stays in the foreground. There are three ways to run
it:

- by hand, or through the user units: *systemctl --user enable --now symd.socket*
- for all users, as the system service, in which *symd-broker*(8) starts one
  *symd* for each: *systemctl enable --now symd.socket symd.service*
- not at all: *symctl run* starts a private one when none listens

A client tries its user's own socket, then the system's. A report that no daemon
acknowledges goes to a spool, which the next daemon takes in.

# OPTIONS

*-c*, *--config* _file_
	Read this configuration file.

*--check-config*
	Check the configuration file, and exit.

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

# SIGNALS

*SIGHUP*
	Read the configuration again. A file with an error is not applied.

*SIGTERM*, *SIGINT*
	Stop. Every acknowledged report is stored, or stays in the journal for the
	next start.

# ENVIRONMENT

*SYMD_DIR*
	Keep everything under this folder: _symd.sock_, _symd.conf_, _reports_,
	_cache_ and _spool_.

*SYMD_SOCKET*
	The socket alone.

*SYMD_DEBUG_DIRS*
	More folders laid out like _/usr/lib/debug_, with colons between them.

*DEBUGINFOD_URLS*
	Servers from which to download missing debug files.

# FILES

Each pair is for a user's own daemon, which follows the XDG variables, and for
the system service.

_$XDG_RUNTIME_DIR/symd/symd.sock_, _/run/symd/symd.sock_
	The socket.

_~/.local/state/symd_, _/var/lib/symd/UID_
	Reports and the journal.

_~/.cache/symd_, _/var/cache/symd/UID_
	Indexes.

_~/.local/state/symd/spool_, _/var/spool/symd/UID_
	Reports made while no daemon answered.

_~/.config/symd/symd.conf_, _/etc/symd.conf_
	The configuration.

# SEE ALSO

*symctl*(1), *symd.conf*(5), *symd-broker*(8), and _docs/operation.md_ in
_share/doc/symd_ under the prefix.
