/* The two functions through which a program sets a seccomp filter. Seeing the request is the only
 * way to know of the filter without a system call. Both end in a jump. */
#include <linux/seccomp.h>

#include "client/preload/common/next.h"
#include "client/preload/common/tell.h"
#include "client/preload/crash/dispositions.h"
#include "lib/raw/confinement.h"
#include "lib/raw/module.h"
#include "lib/raw/process.h"
#include "lib/raw/run_link.h"
#include "lib/raw/system_call.h"

enum {
    SET_SECCOMP = 22 /* <sys/prctl.h> would declare prctl with other parameters */
};

/* Takes note of all that cannot be asked later. */
static __attribute__((noinline)) void before_filter(void)
{
    if (system_calls_are_barred)
        return;
    confinement_pid();
    process_is_private();
    module_note_program();
    tell_look_at_stderr();
    dispositions_confine();
    if (run_mailbox) {
        __atomic_store_n(&run_mailbox->must_poll, 1, __ATOMIC_SEQ_CST);
        mailbox_wake(run_mailbox);
    }
    system_calls_are_barred = true;
}

/* A request with no filter only probes for what the kernel has. */
static bool is_request(long option, long mode, long filter)
{
    return (int)option == SET_SECCOMP && (filter || (int)mode == SECCOMP_MODE_STRICT);
}

EXPORTED int control(long option, long a, long b, long c, long d) __asm__("prctl");
EXPORTED long call_kernel(long number, long a, long b, long c, long d, long e,
                          long f) __asm__("syscall");

int control(long option, long a, long b, long c, long d)
{
    if (is_request(option, a, b))
        before_filter();
    return NEXT_NAMED(control, "prctl")(option, a, b, c, d);
}

long call_kernel(long number, long a, long b, long c, long d, long e, long f)
{
    /* libc's functions for these two only make the call, and their wrappers follow the program. */
    if (number == SYS_execve)
        return execve((const char *)a, (char **)b, (char **)c);
    if (number == SYS_execveat)
        return execveat((int)a, (const char *)b, (char **)c, (char **)d, (int)e);
    bool is_strict = (int)a == SECCOMP_SET_MODE_STRICT && !(int)b;
    bool is_filter = (int)a == SECCOMP_SET_MODE_FILTER && c;
    if ((number == SYS_seccomp && (is_strict || is_filter)) ||
        (number == SYS_prctl && is_request(a, b, c)))
        before_filter();
    return NEXT_NAMED(call_kernel, "syscall")(number, a, b, c, d, e, f);
}
