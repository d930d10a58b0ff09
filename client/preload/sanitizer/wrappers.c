/* The libc calls that the hooks must see coming. Only the preload has this file. A wrapper ends
 * in a jump, so it leaves no frame in a sanitizer's stacks. */
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/preload/next.h"
#include "client/preload/sanitizer/capture.h"
#include "client/preload/sanitizer/hooks.h"
#include "client/preload/sanitizer/options.h"
#include "client/preload/sanitizer/runtime.h"

EXPORTED const struct hooks *const symd_preloaded_hooks_1 = &hooks;

/* clang-format off */
#define WRAPPED(X) \
    X(_exit) X(_Exit) X(close) X(closefrom) X(close_range) X(dup2) X(dup3) X(chroot) X(setuid) \
    X(seteuid) X(setreuid) X(setresuid) X(setfsuid) X(unshare) X(setns) X(prctl) X(dlclose) \
    X(setrlimit) X(setrlimit64) X(dl_iterate_phdr) OPENERS(X)
#define OPENERS(X) \
    X(open) X(open64) X(openat) X(openat64) X(fopen) X(fopen64) X(opendir) X(dup) X(pipe) \
    X(pipe2) X(socket) X(socketpair) X(accept) X(accept4)
/* clang-format on */

#define DECLARE_NEXT(name) static void *next_##name;
WRAPPED(DECLARE_NEXT)

#define NEXT(name) ((__typeof__(&(name)))next_definition(&next_##name, #name))
#define FIND_NEXT(name) next_definition(&next_##name, #name);

/* Signal handlers and vfork children call these, and must not call dlsym. */
__attribute__((constructor)) static void find_all(void)
{
    WRAPPED(FIND_NEXT);
}

EXPORTED void _exit(int status)
{
    hooks_before_exit();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
    hooks_before_exit();
    NEXT(_Exit)(status);
    __builtin_unreachable();
}

EXPORTED int close(int fd)
{
    hooks_before_close((unsigned)fd, (unsigned)fd);
    return NEXT(close)(fd);
}

EXPORTED void closefrom(int lowfd)
{
    hooks_before_close(lowfd < 0 ? 0 : (unsigned)lowfd, UINT_MAX);
    NEXT(closefrom)(lowfd);
}

EXPORTED int close_range(unsigned fd, unsigned max_fd, int flags)
{
    hooks_before_close(fd, max_fd);
    return NEXT(close_range)(fd, max_fd, flags);
}

EXPORTED int dup2(int fd, int fd2)
{
    hooks_before_close((unsigned)fd2, (unsigned)fd2);
    return NEXT(dup2)(fd, fd2);
}

EXPORTED int dup3(int fd, int fd2, int flags)
{
    hooks_before_close((unsigned)fd2, (unsigned)fd2);
    return NEXT(dup3)(fd, fd2, flags);
}

EXPORTED int chroot(const char *path)
{
    hooks_before_confinement();
    return NEXT(chroot)(path);
}

/* A private /tmp or a new root usually follows. */
EXPORTED int unshare(int flags)
{
    if (flags & CLONE_NEWNS)
        hooks_before_confinement();
    return NEXT(unshare)(flags);
}

EXPORTED int setns(int fd, int nstype)
{
    if (!nstype || nstype & CLONE_NEWNS)
        hooks_before_confinement();
    return NEXT(setns)(fd, nstype);
}

/* libc's declarations of these do not suit a wrapper: one is variadic, and the others share a name.
 */
#define DECLARE_AS(name, ...) EXPORTED int wrapped_##name(__VA_ARGS__) __asm__(#name)
#define NEXT_OF(name) ((__typeof__(&wrapped_##name))next_definition(&next_##name, #name))

DECLARE_AS(prctl, int option, long a, long b, long c, long d);

/* Both seccomp and Landlock are announced by the first of these options. A process that is not
 * dumpable gives nothing to symd. */
int wrapped_prctl(int option, long a, long b, long c, long d)
{
    if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP ||
        (option == PR_SET_DUMPABLE && !a))
        hooks_before_confinement();
    return NEXT_OF(prctl)(option, a, b, c, d);
}

/* `limits` starts with the soft one. */
#define WRAP_LIMIT_SETTER(name, type)                                                              \
    DECLARE_AS(name, int resource, const type *limits);                                            \
    int wrapped_##name(int resource, const type *limits)                                           \
    {                                                                                              \
        if (limits && capture_is_hindered_by(resource, *limits))                                   \
            hooks_before_confinement();                                                            \
        return NEXT_OF(name)(resource, limits);                                                    \
    }

WRAP_LIMIT_SETTER(setrlimit, unsigned long)
WRAP_LIMIT_SETTER(setrlimit64, uint64_t)

/* None has more than four arguments, and each argument and result fits a register. */
#define WRAP_OPENER(name)                                                                          \
    EXPORTED long wrapped_##name(long a, long b, long c, long d) __asm__(#name);                   \
    long wrapped_##name(long a, long b, long c, long d)                                            \
    {                                                                                              \
        hooks_before_open();                                                                       \
        return NEXT_OF(name)(a, b, c, d);                                                          \
    }

OPENERS(WRAP_OPENER)

static void before_becoming(uid_t user)
{
    if (user != (uid_t)-1 && user != geteuid())
        hooks_before_confinement();
}

EXPORTED int setuid(uid_t uid)
{
    before_becoming(uid);
    return NEXT(setuid)(uid);
}

EXPORTED int seteuid(uid_t uid)
{
    before_becoming(uid);
    return NEXT(seteuid)(uid);
}

EXPORTED int setfsuid(uid_t uid)
{
    before_becoming(uid);
    return NEXT(setfsuid)(uid);
}

EXPORTED int setreuid(uid_t ruid, uid_t euid)
{
    before_becoming(euid);
    return NEXT(setreuid)(ruid, euid);
}

EXPORTED int setresuid(uid_t ruid, uid_t euid, uid_t suid)
{
    before_becoming(euid);
    return NEXT(setresuid)(ruid, euid, suid);
}

EXPORTED int dlclose(void *handle)
{
    return *options_variable(ENV_KEEP_LIBRARIES) == '1' ? 0 : NEXT(dlclose)(handle);
}

struct visitor {
    int (*visit)(struct dl_phdr_info *module, size_t size, void *argument);
    void *argument;
};

static int visit_unless_preload(struct dl_phdr_info *module, size_t size, void *argument)
{
    extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
    const struct visitor *visitor = argument;
    return module->dlpi_addr == (uintptr_t)&__ehdr_start
               ? 0
               : visitor->visit(module, size, visitor->argument);
}

/* A shared ASan begins by checking that it is the first library, lest another replace malloc. This
 * one does not, so it stays out of that first walk. verify_asan_link_order=0 would be lost whenever
 * a test sets ASAN_OPTIONS. */
EXPORTED int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data)
{
    if (next_dl_iterate_phdr || !calls.asan_report_present)
        return NEXT(dl_iterate_phdr)(callback, data);
    static struct visitor first; /* not on the stack, so that both calls are jumps */
    first = (struct visitor){callback, data};
    return NEXT(dl_iterate_phdr)(visit_unless_preload, &first);
}
