symctl(1) "symd" "symd Manual"

# NAME

symctl - run programs under symd, and read their reports

# SYNOPSIS

*symctl* _command_ [_option_...] [_argument_...]

# DESCRIPTION

symd symbolizes crash and sanitizer reports outside the process that failed.
*symctl* runs programs under it, reads the stored reports, and symbolizes logs
and addresses. Only *status* needs a daemon: *run* and *submit* start a private
one when none listens, and the others use the files directly.

Each report has an id, and a signature that is the same for all reports of one
bug. The start of either is enough.

# OPTIONS

Every command takes these.

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

Root can put these after a command, to act on the system service's stores.

*--user* _user_
	Act as that user, given by name or uid. For *list*, *show*, *groups*,
	*runs*, *gate*, *status*, *export*, *watch*, *resolve* and *prune*.

*--all-users*
	Act as each user in turn. Text starts each line with the user's name, and JSON
	gains *uid* and *user*. For *list*, *show*, *groups*, *runs* and *status*.

A file that you name, such as a baseline, is then opened with that user's rights.

# COMMANDS

## run

*symctl run* [_option_...] *--* _command_ [_argument_...]

Run a command, and all that it starts, under symd. Print their sanitizer and
crash reports on standard error, then a summary by bug, and exit as the command
did.

*--error-exitcode* _n_
	Exit with _n_ if the command succeeded but there were reports, and with 125
	if a process could not be heard or a report could not be stored.

*--baseline* _file_
	The same, with 1 by default, but only for bugs whose signatures are not in
	_file_. Each of its lines starts with a signature, as those of *groups* do.

*--linger* _duration_
	How long those two wait for sanitized processes that outlive the command;
	*10s* by default. Those that are left are named, and the status is 125.

*--defer* _when_
	When a sanitized process goes on without waiting for names: *auto*, the
	default, for a fatal report that nobody else reads; *always*, so that
	suppressions by name stop matching and other readers get raw frames; or *never*.

*--keep-libraries*
	Make *dlclose*(3) do nothing, so that frames in unloaded libraries have
	names.

*-q*, *--quiet*
	Store the reports, but do not print them.

*--no-summary*
	Leave out the summary, and the line with which a clean gate says how many
	sanitized processes it watched.

*--hang-after* _duration_
	Report every thread of each process that makes no progress for this long,
	such as *90s*: it neither reads nor writes, and is not waiting for a child or
	for its pipeline. It is reported once, with the kind *hang*, and goes on.

## stack

*symctl stack* [_option_...] _pid_

Store and print the stack of every thread of a live process, which goes on. A
thread that waits for a mutex says which, and who holds it. You need the right to
trace the process.

*-f*, *--format* _format_
	*text*, the default, or *json*.

## core

*symctl core* [_option_...] _file_|*-*

The same from a core file, the kernel's or gcore's, or from standard input. It may
be compressed with zstd, xz, gzip, lz4 or bzip2, and is then unpacked in *TMPDIR*
or _/var/tmp_. The program and its libraries are found at their paths, beside the
core, or by build-id. A truncated core gives the threads that it has, and says
what is missing. A crash counts once, however often its core is read.

*-f*, *--format* _format_
	*text*, the default, or *json*.

*--sysroot* _dir_
	Look for the program, its libraries and their debug files under _dir_ first,
	such as the unpacked image of a container.

*--trust-files*
	Where the core has no build-id for a module, take the names of the file at
	its path. They are wrong if that has been rebuilt.

## catch

*symctl catch* *on*|*off*|*status*

*on* has the kernel hand every crash on the machine to *symd-catcher*(8), with nothing
preloaded. Whatever took cores before still gets them. *off* puts the kernel's
settings back. Only root can do either, and _symd-catch.service_ turns catching
on at boot. *status* says whether it is on, and where cores go. See
_docs/catching.md_.

## status

*symctl status* [_option_...]

Show the daemon's health, queue, cache and counters, and whether a debuginfod server
fails. With no daemon, show the store and the cache. Counters start at zero with
each server, except that under the system service those of reports go on. See also
*JSON AND METRICS*.

*-f*, *--format* _format_
	*text*, the default; *json*; or *prometheus*.

## list

*symctl list* [_option_...]

List the stored reports, oldest first. See also *CHOOSING REPORTS*.

*-f*, *--format* _format_
	*text*, the default, or *json* for one object a line.

*-n*, *--limit* _count_
	Only the newest _count_ reports.

*-w*, *--wait*
	First wait for the reports that are pending or spooled.

## show

*symctl show* [_option_...] [_id_|_signature_]

Show one report: the latest, the one with this id, or the latest of this bug.
If it is still pending, wait for it. Its test, its input and the command that
runs it again follow, and for a signature the bug's other tests. That command
quotes a word with a control character as $'...', which dash does not read. The id
of a report that was only counted shows its bug's latest.

On a terminal it prints the source around the top frame of your own code, for up
to three stacks, from files of up to 64 MiB. With no daemon, it first stores what
waits in the spool or in a dead daemon's journal, as *list --wait* does.

*-f*, *--format* _format_
	*text*, the default; *json*; or *raw*, which *submit* takes.

*--resolve*
	Symbolize again, with the debug info that is here now. The stored report
	stays as it is. With more names, the signature can differ.

*-C*, *--context* _lines_
	Show the source of the top frames, with so many lines around it. On a
	terminal the default is 2, and 0 shows none.

*--color* _when_
	*auto*, the default; *always*; or *never*.

## groups

*symctl groups* [_option_...]

List the bugs, the gravest first and then the most frequent.
A row has the signature, the number of
stored reports, the first and last time, the program, the kind, the top frame,
the first release, three hosts, about 200 bytes of the tests, and the smallest input. See also *CHOOSING REPORTS*.

*--baseline* _file_
	Mark each bug as *new* or *known*, and add those of _file_ that were not seen
	as *fixed*.

*--new-in* _pattern_
	Only the bugs that came with this release: they were seen in it first, and in
	no lower version since.

*--by* _what_
	*signature*, the default, or *frame* for one row for all bugs with the same
	top function.

*-f*, *--format* _format_
	*text*, the default, or *json* for one object a line.

*-n*, *--limit* _count_
	Only the first _count_ bugs.

*-w*, *--wait*
	First wait for the reports that are pending or spooled.

## runs

*symctl runs* [_option_...]

List the runs, oldest first, clean ones too. A row has the id, the start, the
command's exit status, how many sanitized processes were heard, how many reports
they made, the command, and why the run may have missed a finding.

*-f*, *--format* _format_
	*text*, the default, or *json* for one object a line, which *import* takes.

*-n*, *--limit* _count_
	Only the newest _count_ runs.

*--since* _time_, *--until* _time_
	Only the runs that went on then.

*--run* _id_
	Only this run, or *last*, and the runs inside it.

## gate

*symctl gate* [_option_...]

Give one verdict on the store, as a merge job needs it. Print each new bug, each
run that is in doubt, and a last line. Exit with 1 for a new bug, even if its
reports have been pruned. Otherwise exit with 125 if a run was blind or did not
finish, if runs are missing, or if the store cannot be read whole.

*--baseline* _file_
	Let the bugs in _file_ pass.

*--runs* _n_
	Expect at least _n_ runs, not counting those inside others. By default it is
	enough that there is a run or a report.

*--since* _time_, *--until* _time_
	Only the runs that went on then, and the reports of that time.

*--run* _id_
	Only this run, or *last*, and the runs inside it.

## baseline

*symctl baseline* [_option_...] _file_

Bring a baseline up to date from the store, in place and in one step. A line with
an older signature of a stored bug, such as one that starts with v1-, gets its
present one. Comments and the order of lines stay. Older signatures are looked for
in the newest 50 stored reports of each bug and test.

*--add*
	Also append the bugs that _file_ does not have, and another line for a known
	leak that has new allocations. Make the file if there is none.

*--drop-fixed*
	Also remove the bugs that were not seen. If a run was blind or did not finish,
	or there is none, change nothing and exit with 1.

*--since* _time_, *--until* _time_
	Only the runs that went on then, and the reports of that time.

*--run* _id_
	Only this run, or *last*, and the runs inside it.

## watch

*symctl watch* [_option_...]

Print each report that arrives, also one that is imported or only counted. With
*--since*, start with those stored before. See also *CHOOSING REPORTS*.

*-f*, *--format* _format_
	*text*, the default, or *json* for one object a line.

*--full*
	Print each stored report whole, as *show* does.

*-n*, *--limit* _count_
	Exit after _count_ reports.

## export

*symctl export* [_option_...]

Write the reports to standard output in a format that CI systems or people read.
Pending and spooled reports are waited for. Each format says so if a run was
blind or unfinished. If a report cannot be read, the rest is written and the exit
status is 1. See also *CHOOSING REPORTS* and *EXPORTS*.

*-f*, *--format* _format_
	*jsonl*, the default, for each report; or *sarif*, *junit* or *suppressions*
	for each bug. *github* has an annotation for each new bug, *markdown* is a
	job's summary, and *html* is one page with no outside parts.

*--baseline* _file_
	Mark the bugs in _file_ as known. *jsonl* leaves their reports out, and
	*suppressions* has only them.

*--with-runs*
	Add the records of the runs to *jsonl*, for *import* and *gate*.

*--sanitizer* _name_
	Whose suppressions to write, if there are bugs of several: *address*, *leak*,
	*thread* or *undefined*.

*--source-root* _folder_
	The checkout, which paths are relative to. By default it is the Git work tree
	around the current folder, or for SARIF that folder itself.

*--runs* _n_
	Say so if there are fewer than _n_ runs, as *gate* does.

## import

*symctl import* [_option_...] _path_...

Take in the reports and runs of other stores or exports. A _path_ is a *SYMD_DIR*, a
folder of those, JSON Lines from *export* (plain or compressed), or *-* for
standard input. Each counts once, however often it comes. A damaged one is
named and skipped, as are those that still wait in the source's spool or journal,
and the exit status is then 1.

A folder may also hold files of JSON Lines. The source is only read, and no link
to a report is followed. Ids are remembered within *store_history*, and
*store_reports_per_bug* applies. A report that you have pruned is stored again. The
text of a report from JSON Lines is made anew from its JSON, whose times may be in
any spelling of RFC 3339.

Each report is looked up as by *resolve* before it is stored. Of two copies of a
report, the one with more names stays.

*--no-resolve*
	Look nothing up.

## resolve

*symctl resolve* [_option_...]

Look the stored reports up again, and replace each one that gains a name or a line.
It keeps its id and every name that it had, and is signed again. Debug files are
found by build-id, so the programs need not be there, and downloads that failed are
tried again at once. Up to ten builds that still lack debug info are named. After an
interruption, run it again. See also *CHOOSING REPORTS*.

*-w*, *--wait*
	First wait for the reports that are pending or spooled.

## forward

*symctl forward* [*--follow*] [*--all-users*]

Send each report that has not been sent yet to the Sentry in *SYMD_SENTRY_DSN*.
The exit status is 1 if one was refused or is still to send. *symd-forwarder*(8)
has the variables and the unit.

*--follow*
	Go on as reports come, and retry without end.

*--all-users*
	For root: forward every store of the system service, each as its user.

## triage

*symctl triage* [_option_...] _folder_ *--* _command_ [_argument_...]

Run a command on each file of a folder, store the reports, and give each bug its
count and its smallest input. Then list the inputs that hung, failed without a
report, or did not fail. *@@* in an argument stands for the file's path. Without
it, the file is standard input. _folder_ can be the output folder of AFL++.

It takes up to 1,000,000 files, and skips hidden ones and _README.txt_. The
command's output is dropped. The exit status is 0 whatever was found, or 125 if the
command cannot be run, or if nothing was found and a process could not be checked.

*-j*, *--jobs* _n_
	Run _n_ inputs at once. The default is one for each core.

*-t*, *--timeout* _duration_
	After this long an input has hung, and its processes are killed. The default
	is *10s*, and *0* is never.

*-f*, *--format* _format_
	*text*, the default, or *json* for one object a line.

## prune

*symctl prune* [_option_...]

Remove reports and cached indexes. With no option, apply the limits of
*symd.conf*(5) to both. With the options of *CHOOSING REPORTS*, the limits below
apply to those reports alone, and with no limit they all go. The record of a run
outlasts its reports, even with *--all*, and goes only by *--run* or by time.

*--older-than* _duration_
	Remove older reports.

*--keep* _count_, *--max-size* _size_
	Keep at most so many reports, or so much, as in *500M*. Each bug gives up its
	older reports before any gives up its newest.

*--cache-size* _size_
	Shrink the cache to _size_; 0 empties it.

*--all*
	Remove all reports, and empty the cache.

*--dry-run*
	Only say what would be removed.

## submit

*symctl submit* _file_

Push a raw report in JSON, and print its id once it is acknowledged. _file_ is
*-* for standard input. A report that the daemon does not take is spooled.
One from *show* or *export* keeps its *id*, and so counts once: if it is stored
already, it is only looked up as by *resolve*. Remove the *id* to make a new report.

## filter

*symctl filter* [_option_...] [_file_...]

Symbolize logs or standard input: sanitizer reports made with *symbolize=0*,
symbolizer markup, and the traces of glibc, glog, Abseil, Ceph, Seastar, the
kernel, Android, systemd-coredump and the JVM. All else is copied as it is. A
file that does not fit a trace, such as a rebuilt one, gives it no names.

A log may be compressed with gzip, zstd, xz, bzip2 or lz4, and may be the output of
*journalctl --all -o json* or Docker's JSON lines. The output is always text. A
module that is not found is no failure.

*-d*, *--search-dir* _folder_
	Look for modules by name in _folder_ and below, and for debug files by
	build-id. May be repeated.

*-e*, *--exe* _file_
	The program, for frames that name no module or only its base name.

*--load-address* _hex_
	Where that program was loaded, if the log does not show it.

*--sysroot* _folder_
	Look for the log's paths, and for _usr/lib/debug_, under _folder_.

*--strip-path-prefix* _text_
	Print source paths from the end of _text_ on.

*--store*
	Also store each report, for *list*, *show* and *groups*.

## lookup

*symctl lookup* [_option_...] _module_ _address_...

Give the function, file and line, or the variable, at each address. Addresses
are in hexadecimal, as the module was linked: the offsets in a sanitizer's
(module+0x...). An unknown address prints ??, and is no failure.

*-r*, *--return*
	The addresses are return addresses: look up their calls.

*-d*, *--data*
	Look for variables only.

*--build-id* _hex_
	Use only this build, from the cache or a debug root if _module_ is another or
	is gone.

*--no-demangle*
	Print names as they are stored.

*--format* _format_
	*text*, the default, or *json* for one object a line.

## explain

*symctl explain* _module_

Say where debug info for a module was looked for, what was found or rejected,
and what to do.

## index

*symctl index* [_option_...] _path_...

Put modules in the cache before any report needs them. Folders are searched for
executables and shared libraries, without following the links in them.

*-j*, *--jobs* _n_
	Index _n_ modules at once. The default is one a core, and at most 8.

# CHOOSING REPORTS

Each option can be given once. A report must fit all of them.

*--since* _time_, *--until* _time_
	Received at that time or later, and before that time. A time is a duration
	before now (*90s*, *15m*, *2h*, *30d*, *1w*), a local date (*2026-01-31*,
	*'2026-01-31 14:30'*), one with a zone as *list* prints it, or *@*_seconds_.

*--program* _pattern_
	Of a program that has this name or path, or was started under it, as through a
	symbolic link. Patterns are those of *glob*(7).

*--kind* _pattern_
	Of this kind, such as *heap-use-after-free*.

*--release* _pattern_
	Of this release: the process's *SYMD_RELEASE*, or else the version in the
	package note of its program, or of your own library at the top of the stack.

*--host* _pattern_
	From this host.

*--group* _signature_
	Of this bug.

*--run* _id_
	Of this *symctl run*, and of the runs inside it. *last* is the last run, clean
	or not. After an *import*, it is the last run of each store that has been
	imported since a run was made here.

# JSON AND METRICS

*--format json* gives one object a line. _docs/formats.md_ has the keys of a report
and of a run. The others are these.

*list*, *watch*
	id, received, signature, run, kind, tool, program, title, function, position,
	test, input, release, host, started_as, formerly and allocations. function and position are
	those of the top frame of your own code. started_as is a script's path, or the
	first word of the command line unless that is the program's path.

*groups*
	signature, count, total, first_seen, last_seen, program_count, tests, input
	(the smallest), latest (an id), that report's program, kind, tool and title, and
	the function and position of the bug's location. count is of the chosen reports
	that are stored, and total of all that the bug ever had. first_seen, tests and
	input also cover chosen reports that were only counted or have been pruned.
	releases and hosts are those of all its reports, chosen or not: up to 100 of each,
	in the order first seen. A leak has allocations, as in a baseline.
	*--baseline* adds state, and *--by frame* adds signatures.

*triage*
	A line of *groups* for each bug. Then, for each other input: input, outcome
	(hung, failed or passed) and cause.

*lookup*
	pc, lookup_pc and source, as in a report's frame; and global or reason if source
	is empty.

*status* has these keys:

```
running, socket, version, pid, uid, uptime_seconds, connections, lookups
queue      pending, bytes, writing, stalled (for lack of disk or memory)
indexing   a list of path, running, seconds
cache      directory, bytes, indexes, hits, misses, hit_rate, built, failed
store      directory, reports, bytes
reports    received, written, counted, refused, duplicates, spooled,
           recovered, set_aside, evicted
journald   written, suppressed
latency_microseconds   acknowledge, store: count, sum, p50, p90, p99, max
errors     the last eight: time, message
programs   a list of program, kind, count
debuginfod failing; if so, time, build_id, message
```

*status --format prometheus* suits node_exporter's textfile collector. With no
daemon, symd_up is 0. With *--all-users*, each series has the label user. Each name starts with symd\_:

```
gauges     up, uptime_seconds, connections, indexing_modules,
           queue_pending_reports, queue_stalled_reports, queue_bytes,
           cache_indexes, cache_bytes, store_reports, store_bytes,
           debuginfod_failing
counters   cache_hits_total, cache_misses_total, indexes_built_total,
           indexes_failed_total, lookups_total, and reports_X_total for
           received, written, counted, refused, duplicate, spooled,
           recovered, set_aside, evicted;
           program_reports_total, with program and kind
summary    latency_seconds, with step acknowledge or store
```

program_reports_total counts all that the store has taken in. It has at most 201
series for a user: after 200 pairs, new ones count as program and kind (other). A
label has the first 128 bytes. A debuginfod server counts as failing for an hour
after a download failed, or until that build gets an answer.

# EXPORTS

An export stays within what its readers accept. New bugs get room before known
ones, and what is left out is counted in the file and on standard error.

*jsonl*
	It is never cut.

*sarif*
	At most 25,000 results and 10 MB in gzip, for GitHub. When room gets short,
	results lose their stacks, their command and all tests but one. A result has
	up to 100 stacks, which share 1,000 frames, a command of 16 KiB and names of
	2 KiB. Its rule is the bug's kind, and it has occurrenceCount, and tests, input,
	command and leftOut in its properties. With no source file, its location is the
	module or the program. Columns count characters, and are given only if the
	source can be read. A run in doubt makes executionSuccessful false.

*junit*
	Failures share 16 MB of text, up to 1 MB each, for GitLab and libxml2. Past
	28 MB, one test case stands for the remaining bugs. A run in doubt is a test
	case with an error.

*github*
	An annotation has up to 4,096 characters, 3 tests, 10 frames and a command of
	2,000 bytes. GitHub shows ten for a step, so the tenth says how many follow in
	the log. A run in doubt is the first.

*markdown*
	At most 1 MiB. New bugs get 600 kB of rows, and the first 50 also their commands
	and 8 kB of their reports. Up to 100 runs are listed.

*html*
	A bug has up to 10 stacks of 64 frames. Past 2 MB bugs lose their reports'
	texts, past 24 MB their stacks and commands, and past 40 MB the rest are left
	out. Up to 200 runs are listed. Hidden files are not quoted, and secrets in the
	source are masked. All but the verdict needs JavaScript.

*suppressions*
	At most 64 MiB. Name the file in the sanitizer's options, as in
	TSAN_OPTIONS=suppressions=FILE. A bug that no rule can hide is named on
	standard error.

# EXIT STATUS

0 for success, 1 for a failure and 2 for a usage error. *status* exits with 3 if
the daemon does not answer, and *submit*, *stack* and *core* if the report was
spooled.

*run* ends as its command did. It exits with 125 if it cannot start, or cannot
see the reports that it was asked to check.

# ENVIRONMENT

*SYMD_DIR*
	Keep the socket, reports, cache, spool and configuration under this folder.

*SYMD_SOCKET*
	The socket alone, as for a container.

*SYMD_TEST*, *SYMD_INPUT*
	In the process that reports: the name of its test, and the path of its input.

*SYMD_DEBUG_DIRS*
	More folders laid out like _/usr/lib/debug_, with colons between them.

*DEBUGINFOD_URLS*
	Servers from which to download missing debug files.

*SYMD_DEADLINE_MS*
	How long the daemon may be silent; 2000 by default.

*SYMD_DEFER*
	The default of *--defer*.

*SYMD_SENTRY_DSN*
	Where *forward* sends reports. It is a secret.

*NO_COLOR*
	Turns colour off.

# EXAMPLES

Run a test suite, see its bugs, and read one:

```
symctl run --quiet -- ctest -j8
symctl groups --run last
symctl show v2-b567
```

Fail a CI job only on new bugs:

```
symctl groups > known-bugs.txt
symctl run --baseline known-bugs.txt -- ctest -j8
```

Merge the stores of a job's shards, and see what is new:

```
symctl import shard-*
symctl groups --baseline known-bugs.txt
```

Symbolize on a machine that has the debug files:

```
symctl show --format raw | ssh builder symctl submit -
```

# SEE ALSO

*symd*(8), *symd.conf*(5), *libsymd*(3), *libsymd-preload*(7),
*llvm-symbolizer-symd*(1), and the manual in _share/doc/symd_ under the prefix.
