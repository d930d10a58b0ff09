/* System calls that bypass libc, and so the sanitizers' interceptors, thread cancellation and
 * errno. Each returns its result or a negative errno. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__) && defined(__LP64__)
#define NATIVE_X86_64 1
#elif defined(__aarch64__)
#define NATIVE_AARCH64 1
#endif

static inline long system_call_anyway(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__clang_analyzer__)
    /* The analyzer cannot see what the kernel writes, unless this is an opaque call. */
    return syscall(number, a, b, c, d, e, f);
#elif NATIVE_X86_64
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif NATIVE_AARCH64
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#else
    int saved = errno;
    long result = syscall(number, a, b, c, d, e, f);
    if (result == -1)
        result = -errno;
    errno = saved;
    return result;
#endif
}

/* Set once the process is under a seccomp filter that may kill it for a call: see confinement.h.
 * SYSTEM_CALL then fails with -EPERM and never reaches the kernel, so every caller does without. */
extern bool system_calls_are_barred __attribute__((visibility("hidden")));

/* SYSTEM_CALL(read, fd, buffer, size). The arguments that are left out are 0. */
#define SYSTEM_CALL(name, ...)                                                                     \
    SYSTEM_CALL_PADDED(system_call, SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)
/* For a call that the loader, the runtime or the program makes at this point too. */
#define SYSTEM_CALL_ANYWAY(name, ...)                                                              \
    SYSTEM_CALL_PADDED(system_call_anyway, SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_PADDED(function, number, a, b, c, d, e, f, ...)                                \
    function(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* The time that the kernel's calls take, whatever libc's time_t is. */
struct kernel_time {
    long seconds, fraction;
};

/* A set of signals as the kernel takes it. */
typedef unsigned long kernel_signals[_NSIG / 8 / sizeof(long)];

/* Calls to these then need no table, which keeps the shim small. */
#pragma GCC visibility push(hidden)

long system_call_3(long a, long b, long c, long number);
long system_call_6(long a, long b, long c, long d, long e, long f, long number);

/* The shorter form keeps the shim small. */
static inline __attribute__((always_inline)) long system_call(long number, long a, long b, long c,
                                                              long d, long e, long f)
{
    if (__builtin_constant_p(d | e | f) && !(d | e | f))
        return system_call_3(a, b, c, number);
    return system_call_6(a, b, c, d, e, f, number);
}

/* The kernel reads the new signal mask before it finds that the request makes no sense. So this
 * tests an address, and changes nothing. It is false if calls are barred. */
bool system_is_readable(uintptr_t address);

void system_close(int fd);

/* Moves a new descriptor off 0, 1 and 2, where a host that has closed them might write to it.
 * Passes an error through. */
int system_avoid_standard(long fd);

/* Never blocks on a FIFO. A file that it creates is private. */
int system_open(int directory, const char *path, int flags);

/* An empty `path` stands for `directory` itself, which can then be any descriptor. */
int system_stat(int directory, const char *path, struct stat *status);

/* The start of a file, or NULL. This and the next are never barred: every runtime maps memory. */
void *system_map_file(int fd, size_t size, int access, int flags);

/* Fresh zeroed memory, or NULL. */
void *system_map(size_t size);

#pragma GCC visibility pop
