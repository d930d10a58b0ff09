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
	*runs*, *gate*, *status*, *export*, *watch* and *prune*.

*--all-users*
	Act as each user in turn. For *list*, *show*, *groups*, *runs* and *status*.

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
	suppressions by name stop matching; or *never*.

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

*symctl core* [_option_...] _file_

The same from a core file, the kernel's or gcore's. The program and its libraries
are found at their paths, beside the core, or by build-id. A truncated core gives
the threads that it has, and says what is missing.

*-f*, *--format* _format_
	*text*, the default, or *json*.

*--trust-files*
	Where the core has no build-id for a module, take the names of the file at
	its path. They are wrong if that has been rebuilt.

## status

*symctl status* [_option_...]

Show the daemon's health, queue, cache and counters.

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
runs it again follow, and for a signature the bug's other tests.

*-f*, *--format* _format_
	*text*, the default; *json*; or *raw*, which *submit* takes.

*--resolve*
	Symbolize again, with the debug info that is here now. The stored report
	stays as it is.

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
the tests and the smallest input. See also *CHOOSING REPORTS*.

*--baseline* _file_
	Mark each bug as *new* or *known*, and add those of _file_ that were not seen
	as *fixed*.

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
present one. Comments and the order of lines stay.

*--add*
	Also append the bugs that _file_ does not have. Make it if there is none.

*--drop-fixed*
	Also remove the bugs that were not seen. If a run was blind or did not finish,
	or there is none, change nothing and exit with 1.

*--since* _time_, *--until* _time_
	Only the runs that went on then, and the reports of that time.

*--run* _id_
	Only this run, or *last*, and the runs inside it.

## watch

*symctl watch* [_option_...]

Print each new report as it is stored. With *--since*, start with those stored
before. See also *CHOOSING REPORTS*.

*-f*, *--format* _format_
	*text*, the default, or *json* for one object a line.

*--full*
	Print each report whole, as *show* does.

*-n*, *--limit* _count_
	Exit after _count_ reports.

## export

*symctl export* [_option_...]

Write the reports to standard output in a format that CI systems or people read.
Pending and spooled reports are waited for. Each format says so if a run was
blind or unfinished. See also *CHOOSING REPORTS*.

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

*symctl import* _path_...

Take in the reports and runs of other stores or exports. A _path_ is a *SYMD_DIR*, a
folder of those, JSON Lines from *export* (plain or compressed), or *-* for
standard input. Each counts once, however often it comes. A damaged one is
named and skipped, and the exit status is then 1.

## triage

*symctl triage* [_option_...] _folder_ *--* _command_ [_argument_...]

Run a command on each file of a folder, store the reports, and give each bug its
count and its smallest input. Then list the inputs that hung, failed without a
report, or did not fail. *@@* in an argument stands for the file's path. Without
it, the file is standard input. _folder_ can be the output folder of AFL++.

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
outlasts its reports, and goes only by *--run* or by time.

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

## filter

*symctl filter* [_option_...] [_file_...]

Symbolize logs or standard input: sanitizer reports made with *symbolize=0*,
symbolizer markup, and the traces of glibc, glog, Abseil, Ceph, Seastar, the
kernel, Android, systemd-coredump and the JVM. All else is copied as it is. A
file that does not fit a trace, such as a rebuilt one, gives it no names.

A log may be compressed with gzip, zstd, xz, bzip2 or lz4, and may be the output of
*journalctl --all -o json* or Docker's JSON lines. The output is always text.

*-d*, *--search-dir* _folder_
	Look for modules by name in _folder_ and below, and for debug files by
	build-id. May be repeated.

*-e*, *--exe* _file_
	The program, for frames that name no module or only its base name.

*--load-address* _hex_
	Where that program was loaded, if the log does not show it.

*--sysroot* _folder_
	Look for the log's paths under _folder_.

*--strip-path-prefix* _text_
	Print source paths from the end of _text_ on.

*--store*
	Also store each report, for *list*, *show* and *groups*.

## lookup

*symctl lookup* [_option_...] _module_ _address_...

Give the function, file and line, or the variable, at each address. Addresses
are in hexadecimal, as the module was linked: the offsets in a sanitizer's
(module+0x...).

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
executables and shared libraries.

*-j*, *--jobs* _n_
	Index _n_ modules at once. The default is one a core, and at most 8.

# CHOOSING REPORTS

Each option can be given once. A report must fit all of them.

*--since* _time_, *--until* _time_
	Received at that time or later, and before that time. A time is a duration
	before now (*90s*, *15m*, *2h*, *30d*, *1w*), a local date (*2026-01-31*,
	*'2026-01-31 14:30'*), one with a zone as *list* prints it, or *@*_seconds_.

*--program* _pattern_
	Of a program with this name or path. Patterns are those of *glob*(7).

*--kind* _pattern_
	Of this kind, such as *heap-use-after-free*.

*--group* _signature_
	Of this bug.

*--run* _id_
	Of this *symctl run*, and of the runs inside it. *last* is the last run, clean
	or not. After an *import*, it is the last run of each store that has been
	imported since a run was made here.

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
