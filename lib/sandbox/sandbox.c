#include "lib/sandbox/sandbox.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"

/* s390 passes the stack to clone ahead of the flags. */
#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

#define WRITING_FLAGS (O_ACCMODE | O_CREAT | O_TRUNC)

/* libseccomp passes over the calls that an architecture does not have. */
static const int free_calls[] = {
    /* Memory */
    SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mmap2), SCMP_SYS(mremap), SCMP_SYS(munmap),
    SCMP_SYS(mprotect), SCMP_SYS(madvise),
    /* Reading files */
    SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(lseek), SCMP_SYS(_llseek), SCMP_SYS(close),
    SCMP_SYS(fstat), SCMP_SYS(fstat64), SCMP_SYS(stat), SCMP_SYS(lstat), SCMP_SYS(newfstatat),
    SCMP_SYS(fstatat64), SCMP_SYS(statx), SCMP_SYS(readlink), SCMP_SYS(readlinkat),
    SCMP_SYS(access), SCMP_SYS(faccessat), SCMP_SYS(getcwd), SCMP_SYS(dup),
    /* Threads */
    SCMP_SYS(futex), SCMP_SYS(futex_time64), SCMP_SYS(set_robust_list), SCMP_SYS(rseq),
    SCMP_SYS(sched_yield), SCMP_SYS(sched_getaffinity), SCMP_SYS(getpid), SCMP_SYS(gettid),
    SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(sigaltstack),
    SCMP_SYS(restart_syscall), SCMP_SYS(exit), SCMP_SYS(exit_group),
    /* What the C library asks by itself */
    SCMP_SYS(clock_gettime), SCMP_SYS(clock_gettime64), SCMP_SYS(getrandom), SCMP_SYS(sysinfo)};

/* A call is allowed if the bits of `mask` in one of its arguments are `value`. */
struct rule {
    int call;
    unsigned argument;
    uint32_t mask, value;
};

static int allow(scmp_filter_ctx filter, struct rule rule)
{
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, rule.call, 1,
                            SCMP_CMP(rule.argument, SCMP_CMP_MASKED_EQ, rule.mask, rule.value));
}

static int add_rules(scmp_filter_ctx filter, int channel)
{
    const struct rule rules[] = {
        {SCMP_SYS(open), 1, WRITING_FLAGS, O_RDONLY},
        {SCMP_SYS(openat), 2, WRITING_FLAGS, O_RDONLY},
        {SCMP_SYS(clone), CLONE_FLAGS_ARGUMENT, CLONE_THREAD, CLONE_THREAD},
        {SCMP_SYS(recvmsg), 0, UINT32_MAX, (uint32_t)channel},
        {SCMP_SYS(tgkill), 0, UINT32_MAX, (uint32_t)getpid()}, /* for abort */
    };
    int error = 0;
    for (size_t i = 0; i < COUNT_OF(free_calls) && !error; i++)
        error = seccomp_rule_add(filter, SCMP_ACT_ALLOW, free_calls[i], 0);
    /* It can open nothing for writing, so that leaves standard error and what it is sent. */
    error = error
                ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(write), 1,
                                    SCMP_A0(SCMP_CMP_GE, STDERR_FILENO, 0));
    for (size_t i = 0; i < COUNT_OF(rules) && !error; i++)
        error = allow(filter, rules[i]);
    return error;
}

/* ENOSYS makes the C library fall back on older calls. It is needed for clone3, whose flags a
 * filter cannot see. */
static int load_filter(int channel)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    if (!filter)
        return -ENOMEM;
    int error = add_rules(filter, channel) ?: seccomp_load(filter);
    seccomp_release(filter);
    return error;
}

/* The limit on memory is counted from here, as a sanitizer has set terabytes aside by now. */
static uint64_t data_in_use(void)
{
    AUTO_BUFFER struct buffer text = {0};
    if (file_load(AT_FDCWD, "/proc/self/statm", BUFSIZ, &text) < 0)
        return 0;
    char *field = (char *)buffer_text(&text);
    uint64_t pages = 0;
    for (int i = 0; i < 6; i++)
        pages = strtoull(field, &field, 10);
    return pages * (uint64_t)getpagesize();
}

static int lower_limit(int resource, uint64_t most)
{
    struct rlimit limit;
    if (getrlimit((__rlimit_resource_t)resource, &limit) < 0)
        return negative_errno();
    limit.rlim_cur = limit.rlim_max = most < limit.rlim_cur ? most : limit.rlim_cur;
    return setrlimit((__rlimit_resource_t)resource, &limit) < 0 ? negative_errno() : 0;
}

/* Each .dwo file may hold a descriptor. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int sandbox_enter(int channel, uint64_t memory_limit)
{
    return sandbox_enter_keeping(channel, channel, memory_limit);
}

int sandbox_enter_keeping(int channel, int last_fd, uint64_t memory_limit)
{
    for (int fd = STDERR_FILENO + 1; fd < channel; fd++)
        close(fd);
    closefrom(last_fd + 1);
    raise_descriptor_limit();
    uint64_t data_limit;
    if (__builtin_add_overflow(data_in_use(), memory_limit, &data_limit))
        data_limit = UINT64_MAX;
    int error = lower_limit(RLIMIT_DATA, data_limit);
    error = error ?: lower_limit(RLIMIT_FSIZE, SANDBOX_OUTPUT_LIMIT);
    error = error ?: lower_limit(RLIMIT_CORE, 0);
    return error ?: load_filter(channel);
}
