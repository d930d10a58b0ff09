symd.conf(5) "symd" "symd Manual"

# NAME

symd.conf - limits, retention and debug roots for symd

# DESCRIPTION

The file is optional. The system service reads _/etc/symd.conf_. A user's daemon
reads _~/.config/symd/symd.conf_, or _symd.conf_ in *SYMD_DIR* if that is set.

Each line is _name_ *=* _value_, and *#* starts a comment. Sizes take *K*, *M*,
*G* or *T*, in powers of 1024. Times take *s*, *min*, *h*, *d* or *w*.

*systemctl reload symd*, or *SIGHUP*, applies a change. A file with an error is
not applied at all; *symd --config* _file_ *--check-config* names the line.
A daemon does not start with such a file. The private daemon of *symctl run* prints
the errors, uses the defaults, and removes no reports. The file may have 64 KiB.
The settings for indexes take effect once no indexer is at work.

Each setting is shown with its default. Under the service, those of the first
four sections hold for each user.

# REPORTS

Each of the limits can be *unlimited*. A bug gives up its older reports before
any gives up its last.

*store_reports* = 250000
	Reports that are kept.

*store_size* = 4G
	Their size.

*store_age* = unlimited
	Older reports are removed, at start and once a day.

*store_reports_per_bug* = unlimited
	Further reports of a bug that has so many are counted, and not written.

*store_history* = 1000000
	Counted and pruned reports that are remembered one by one. Of older ones a
	bug keeps only the number and the first time. Each takes about 300 bytes. A
	running daemon remembers at least twice *pending_reports*.

*ignore_frames* =
	Functions that are no part of a signature, so that their callers are signed
	instead. They are patterns for a name with its scopes, with commas between
	them. May be repeated. Stored reports keep their signatures.

*secret_names* =
	Options, variables and headers whose values are masked, beside the usual
	names for passwords and tokens. They are patterns with commas between
	them. Case and leading dashes do not matter. May be repeated.

*secret_values* =
	Words that are masked wherever they stand, as patterns with commas between
	them. A word is made of letters, digits, \_, . and -. May be repeated.

# INDEXES

*cache_size* = 4G
	Indexes that are kept. The least recently used go first.

*debug_roots* =
	Folders laid out like _/usr/lib/debug_, with colons between them. May be
	repeated.

*small_module_size* = 256K
	A module with less DWARF and symbols than this is indexed as a whole at
	once. A larger one is at first indexed only where it is asked about.

*indexers* = 8
	Indexers that run at once: this many for parts, and as many for whole
	indexes.

*indexer_memory* = 16G, *indexer_time* = 5min
	What one indexer may take. Past either, the module has no names.

# CLIENTS

A client whose report is refused spools it.

*connections* = 4096
	Open connections. Past it the oldest silent one is closed, or the new one
	refused.

*pending_reports* = 20000, *pending_size* = 512M
	Reports that are acknowledged and not yet stored. More are refused.

*reports_per_second* = 50000
	More are refused.

*client_timeout* = 30s
	How long a client may stay silent, or leave a reply unread.

# JOURNALD

*journald* = auto
	Whether each report gets an entry in systemd's journal: *yes*, *no*, or
	*auto*, which is yes if the daemon's standard error goes there.

*journald_per_minute* = 120
	The most entries a minute. Repeats of a bug stop at half of that.

# THE SYSTEM SERVICE

*servers* = 64
	Servers that run at once. The least recently used makes way for another.

*users* = 4096
	Uids that get folders. Past it a new uid is refused.

*idle_time* = 5min
	How long an idle server stays.

# EXAMPLES

```
store_age = 30d
ignore_frames = util::complain, *::Checker::*
secret_names = pin, *-licence
cache_size = 20G
debug_roots = /srv/debug:/opt/app/debug
```

# SEE ALSO

*symd*(8), *symd-broker*(8), *symctl*(1)
