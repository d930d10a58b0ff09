symd-forwarder(8) "symd" "symd Manual"

# NAME

symd-forwarder - send symd's reports to Sentry

# SYNOPSIS

*symctl forward* [_option_...]

_prefix_*/libexec/symd/symd-forwarder* [_option_...]

# DESCRIPTION

*symd-forwarder* sends each report that it has not sent yet to Sentry, or to
another server that takes Sentry's envelopes. The event has the report's id, and
its signature as the fingerprint. It has no secrets and no source text.

The unit *symd-forward.service* runs it with both options, and with the variables
in _/etc/symd-forward.env_.

# OPTIONS

*--follow*
	Go on as reports come, and retry without end, until SIGTERM or SIGINT.

*--all-users*
	For root: forward every store of the system service, each as its user.

*-?*, *--help*, *--usage*
	Print the options and examples, or the options alone.

*-V*, *--version*
	Print the version.

# ENVIRONMENT

*SYMD_SENTRY_DSN*
	The project's DSN, as in _https://KEY@HOST/PROJECT_. It is a secret, so no
	option takes it and no message shows it.

*CURL_CA_BUNDLE*, *SSL_CERT_FILE*
	A file of certificate authorities to trust, in place of the system's.

*https_proxy*, *http_proxy*, *no_proxy*
	As for *curl*(1).

*SYMD_DIR*
	The store, as for *symctl*(1).

# FILES

_forwarded.db_
	In the store: what has been sent. Remove it to send all stored reports again.

# EXIT STATUS

0 if nothing is left to send, 1 if a report was refused, is unreadable or is still
to send, and 2 for a usage error or a missing or malformed DSN. With *--follow* it
is 0 after a signal to stop.

# SEE ALSO

*symctl*(1), *symd-broker*(8), and the page on Sentry in _share/doc/symd_ under the
prefix.
