#include "lib/raw/system_call.h"

bool system_calls_are_barred;

long system_call_6(long a, long b, long c, long d, long e, long f, long number)
{
    return system_calls_are_barred ? -EPERM : system_call_anyway(number, a, b, c, d, e, f);
}

long system_call_3(long a, long b, long c, long number)
{
    return system_call_6(a, b, c, 0, 0, 0, number);
}

bool system_is_readable(uintptr_t address)
{
    uintptr_t word = address & ~(sizeof(kernel_signals) - 1);
    return word && SYSTEM_CALL(rt_sigprocmask, -1, word, NULL, sizeof(kernel_signals)) == -EINVAL;
}

void system_close(int fd)
{
    if (fd >= 0)
        SYSTEM_CALL(close, fd);
}

int system_avoid_standard(long fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return (int)fd;
    int moved = (int)SYSTEM_CALL(fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    system_close((int)fd);
    return moved == -EINVAL ? -EMFILE : moved;
}

int system_open(int directory, const char *path, int flags)
{
    flags |= O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_LARGEFILE;
    return system_avoid_standard(SYSTEM_CALL(openat, directory, path, flags, 0600));
}

int system_stat(int directory, const char *path, struct stat *status)
{
#if (NATIVE_X86_64 || NATIVE_AARCH64) && !defined(__clang_analyzer__)
    return (int)SYSTEM_CALL(newfstatat, directory, path, status, AT_EMPTY_PATH);
#else
    int saved = errno;
    int result = fstatat(directory, path, status, AT_EMPTY_PATH) < 0 ? -errno : 0;
    errno = saved;
    return result;
#endif
}

void *system_map_file(int fd, size_t size, int access, int flags)
{
#if NATIVE_X86_64 || NATIVE_AARCH64
    long address = SYSTEM_CALL_ANYWAY(mmap, NULL, size, access, flags, fd, 0);
    return address < 0 ? NULL : (void *)address;
#else
    int saved = errno;
    void *address = mmap(NULL, size, access, flags, fd, 0);
    errno = saved;
    return address == MAP_FAILED ? NULL : address;
#endif
}

void *system_map(size_t size)
{
    return system_map_file(-1, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
}
