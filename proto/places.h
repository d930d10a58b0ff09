/* The places and variables on which clients and the daemon agree. */
#pragma once

#define SYMD_VERSION "0.2.0"

#define ENV_DIR "SYMD_DIR"
#define ENV_SOCKET "SYMD_SOCKET"
#define ENV_DEBUG_DIRS "SYMD_DEBUG_DIRS"
#define ENV_RELEASE "SYMD_RELEASE" /* any tag of the program's build, copied into each report */
#define ENV_TEST "SYMD_TEST"
#define ENV_INPUT "SYMD_INPUT"
#define ENV_RUN "SYMD_RUN" /* set by `symctl run`, and copied into each report */

/* Under SYMD_DIR. The socket is also under $XDG_RUNTIME_DIR/symd (by default /run/user/UID/symd)
 * and SYSTEM_RUN_DIR; the spool also under $XDG_STATE_HOME/symd (by default ~/.local/state/symd).
 */
#define SOCKET_NAME "symd.sock"
#define SPOOL_NAME "spool"

/* A spool file is one SUBMIT message, named after its id in hex with this suffix. It gets that
 * name, by rename, only when it is whole. */
#define SPOOL_SUFFIX ".symd"

/* The service's folders. All but the first hold a folder per uid. Clients make their own folder
 * in the spool, and use it only if it is theirs. */
#define SYSTEM_RUN_DIR "/run/symd"
#define SYSTEM_STATE_DIR "/var/lib/symd"
#define SYSTEM_CACHE_DIR "/var/cache/symd"
#define SYSTEM_SPOOL_DIR "/var/spool/symd"

/* What a deferring sanitizer hook gives as the name of a function or a global, followed by the
 * run-time address in lower-case hex. That address is never adjusted again. */
#define PLACEHOLDER_CODE "__symd_code_0x"
#define PLACEHOLDER_DATA "__symd_data_0x"

/* A note on a sanitizer's report tells whose runtime printed it. */
#define RUNTIME_NOTE "runtime"
#define RUNTIME_CLANG "clang"
#define RUNTIME_GCC "gcc"
#define RUNTIME_NEWER_GCC "gcc 15 or later"

/* Under the prefix: what a sanitized process starts when it cannot ask a daemon. Its standard input
 * is a listening socket, and its argument is the pid with which it ends. */
#define SYMBOLIZER_PATH "libexec/symd/symd-symbolizer"
