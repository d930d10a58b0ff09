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
	Stop. Every acknowledged report is stored. One that still waits for an index
	after 5 s stays in the journal for the next start.

# JOURNALD

Each stored report gets one entry of priority err, under its own uid, with the
identifier symd and MESSAGE_ID=5b1f0c7e9a3d4e62b8c4d17f20e6a953. Its fields are
these, where they are not empty:

*MESSAGE*
	The program, the title, the top frame and the short id.

*SYMD_ID*, *SYMD_SIGNATURE*, *SYMD_TITLE*, *SYMD_KIND*, *SYMD_TOOL*, *SYMD_PROGRAM*, *SYMD_RUN*, *SYMD_FUNCTION*, *SYMD_POSITION*, *SYMD_TEST*, *SYMD_INPUT*
	As in *symctl list --format json*.

*SYMD_TEXT*
	The first 16 KiB of the report.

Reports past *journald_per_minute* are stored all the same. At the end of the
minute, one entry with MESSAGE_ID=c83e6d0241b74f5a9d27e8b3f65a10c4 counts them in
*SYMD_SUPPRESSED*.

# ENVIRONMENT

*SYMD_DIR*
	Keep everything under this folder: _symd.sock_, _symd.conf_, _reports_,
	_cache_ and _spool_.

*SYMD_SOCKET*
	The socket alone. If that lies in a running daemon's *SYMD_DIR*, *symctl*(1)
	reads the reports there.

*SYMD_DEBUG_DIRS*
	More folders laid out like _/usr/lib/debug_, with colons between them.

*DEBUGINFOD_URLS*
	Servers from which to download missing debug files.

# FILES

Each pair is for a user's own daemon, which follows the XDG variables, and for
the system service.

_$XDG_RUNTIME_DIR/symd/symd.sock_, _/run/symd/symd.sock_
	The socket. Without that variable, a user's is under _/run/user/UID_.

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
