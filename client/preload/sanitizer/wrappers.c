/* The libc calls that the hooks must see coming. Only the preload has this file. A wrapper ends
 * in a jump, so it leaves no frame in a sanitizer's stacks. */
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "client/preload/next.h"
#include "client/preload/sanitizer/capture.h"
#include "client/preload/sanitizer/hooks.h"
#include "client/preload/sanitizer/options.h"
#include "client/preload/sanitizer/runtime.h"
#include "client/shim/system_call.h"

EXPORTED const struct hooks *const symd_preloaded_hooks_1 = &hooks;

static void confine_if(bool is_confining)
{
    if (is_confining)
        hooks_before_confinement();
}

static bool is_another_user(long user)
{
    return (uid_t)user != (uid_t)-1 && (uid_t)user != geteuid();
}

/* Landlock, too, is announced by no_new_privs. A process that is not dumpable gives nothing to
 * symd. */
static bool is_confining_option(long option, long value)
{
    return (int)option == PR_SET_NO_NEW_PRIVS || (int)option == PR_SET_SECCOMP ||
           ((int)option == PR_SET_DUMPABLE && !(int)value);
}

#define LIMIT(pid, resource, type, limits)                                                         \
    hooks_before_limit((pid_t)(pid), (int)(resource), (uintptr_t)(limits), sizeof(type))

/* Each is a name and what to do before the call, whose first arguments are a, b and c. The first
 * list is seen through syscall() as well. A private /tmp or a new root usually follows a new mount
 * namespace. */
/* clang-format off */
#define SYSTEM_CALLS(X) \
    X(close, hooks_before_close((unsigned)a, (unsigned)a)) \
    X(close_range, hooks_before_close((unsigned)a, (unsigned)b)) \
    X(dup3, hooks_before_close((unsigned)b, (unsigned)b)) \
    X(chroot, hooks_before_confinement()) \
    X(pivot_root, hooks_before_confinement()) \
    X(unshare, confine_if(a & CLONE_NEWNS)) \
    X(setns, confine_if(!(int)b || b & CLONE_NEWNS)) \
    X(setuid, confine_if(is_another_user(a))) \
    X(setfsuid, confine_if(is_another_user(a))) \
    X(setreuid, confine_if(is_another_user(b))) \
    X(setresuid, confine_if(is_another_user(b))) \
    X(prctl, confine_if(is_confining_option(a, b))) \
    X(prlimit64, LIMIT(a, b, uint64_t, c)) \
    OPENER(X, openat) OPENER(X, dup) OPENER(X, pipe2) OPENER(X, socket) OPENER(X, socketpair) \
    OPENER(X, accept4) OPENER(X, epoll_create1) OPENER(X, timerfd_create) \
    OPENER(X, memfd_create) OPENER(X, inotify_init1)
#define FUNCTIONS(X) \
    X(_exit, hooks_before_exit()) \
    X(_Exit, hooks_before_exit()) \
    X(__cxa_finalize, hooks_before_finalize((uintptr_t)a)) \
    X(closefrom, hooks_before_close((int)a < 0 ? 0 : (unsigned)a, UINT_MAX)) \
    X(dup2, hooks_before_close((unsigned)b, (unsigned)b)) \
    X(seteuid, confine_if(is_another_user(a))) \
    X(setrlimit, LIMIT(0, a, unsigned long, b)) \
    X(setrlimit64, LIMIT(0, a, uint64_t, b)) \
    X(prlimit, LIMIT(a, b, unsigned long, c)) \
    OPENER(X, open) OPENER(X, open64) OPENER(X, openat64) OPENER(X, fopen) OPENER(X, fopen64) \
    OPENER(X, opendir) OPENER(X, pipe) OPENER(X, accept) OPENER(X, eventfd)
#define OPENER(X, name) X(name, hooks_before_open())
/* clang-format on */

#define NEXT(name, type) ((type *)next_definition(&next_##name, #name))

/* None has more than five arguments, and each argument and result fits a register. */
typedef long any_call(long a, long b, long c, long d, long e);

#define WRAP(name, action)                                                                         \
    static void *next_##name;                                                                      \
    EXPORTED any_call wrapped_##name __asm__(#name);                                               \
    long wrapped_##name(long a, long b, long c, long d, long e)                                    \
    {                                                                                              \
        action;                                                                                    \
        return NEXT(name, any_call)(a, b, c, d, e);                                                \
    }

SYSTEM_CALLS(WRAP)
FUNCTIONS(WRAP)

static void *next_syscall, *next_dlclose, *next_dl_iterate_phdr;

#define FIND_NEXT(name, ...) next_definition(&next_##name, #name);

/* Signal handlers and vfork children call these, and must not call dlsym. */
__attribute__((constructor)) static void find_all(void)
{
    SYSTEM_CALLS(FIND_NEXT);
    FUNCTIONS(FIND_NEXT);
    FIND_NEXT(syscall);
    FIND_NEXT(dlclose);
    FIND_NEXT(dl_iterate_phdr);
}

#define IF_CALLED(name, action)                                                                    \
    if (number == SYS_##name)                                                                      \
        (action);

/* Returns the next syscall(). */
void *wrappers_before_syscall(long number, long a, long b, long c);

__attribute__((used)) void *wrappers_before_syscall(long number, long a, long b, long c)
{
    SYSTEM_CALLS(IF_CALLED);
    IF_CALLED(seccomp, hooks_before_confinement());
    IF_CALLED(exit_group, hooks_before_exit());
    return NEXT(syscall, void);
}

#if NATIVE_X86_64
/* The seventh argument is on the stack. C would store it again before the jump, and where the
 * caller passed fewer, that word is a variable that another thread may be changing. */
/* clang-format off */
__asm__(".pushsection .text; .globl syscall; .type syscall, @function; syscall:"
        ".cfi_startproc; endbr64\n"
        ".irp saved, rdi, rsi, rdx, rcx, r8, r9, rax\n"
        "push %\\saved; .cfi_adjust_cfa_offset 8\n"
        ".endr\n"
        "call wrappers_before_syscall; mov %rax, %r11\n"
        ".irp saved, rax, r9, r8, rcx, rdx, rsi, rdi\n"
        "pop %\\saved; .cfi_adjust_cfa_offset -8\n"
        ".endr\n"
        "jmp *%r11; .cfi_endproc; .size syscall, . - syscall; .popsection");
/* clang-format on */
#elif NATIVE_AARCH64
typedef long system_call(long number, long a, long b, long c, long d, long e, long f);
EXPORTED system_call wrapped_syscall __asm__("syscall");

long wrapped_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    return ((system_call *)wrappers_before_syscall(number, a, b, c))(number, a, b, c, d, e, f);
}
#endif

EXPORTED int dlclose(void *handle)
{
    return *options_variable(ENV_KEEP_LIBRARIES) == '1'
               ? 0
               : NEXT(dlclose, __typeof__(dlclose))(handle);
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
        return NEXT(dl_iterate_phdr, __typeof__(dl_iterate_phdr))(callback, data);
    static struct visitor first; /* not on the stack, so that both calls are jumps */
    first = (struct visitor){callback, data};
    return NEXT(dl_iterate_phdr, __typeof__(dl_iterate_phdr))(visit_unless_preload, &first);
}
