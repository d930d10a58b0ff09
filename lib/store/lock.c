#include "lib/store/lock.h"

#include <signal.h>
#include <sys/file.h>
#include <time.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

enum {
    /* It is ignored by default, so one that comes after the wait does no harm. */
    ALARM_SIGNAL = SIGURG,
    /* The alarm repeats, since one can come just before the call that it is to interrupt. */
    ALARM_NANOSECONDS = 20 * 1000 * 1000,
};

static void interrupt(int number)
{
    (void)number;
}

static int wait_until(int fd, int how, uint64_t deadline)
{
    while (flock(fd, how) < 0) {
        if (errno != EINTR)
            return negative_errno();
        if (clock_monotonic() >= deadline)
            return -EWOULDBLOCK;
    }
    return 0;
}

/* It waits in the kernel. Trying again and again would never find a gap between the turns of a
 * busy daemon. */
int lock_within(int fd, int how, unsigned milliseconds)
{
    if (flock(fd, how | LOCK_NB) == 0)
        return 0;
    if (errno != EWOULDBLOCK || !milliseconds)
        return negative_errno();
    struct sigevent to_this_thread = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = ALARM_SIGNAL};
    to_this_thread._sigev_un._tid = gettid();
    timer_t alarm;
    if (timer_create(CLOCK_MONOTONIC, &to_this_thread, &alarm) < 0)
        return negative_errno();
    struct sigaction earlier_action;
    sigaction(ALARM_SIGNAL, &(struct sigaction){.sa_handler = interrupt}, &earlier_action);
    sigset_t only_alarm, earlier_mask;
    sigemptyset(&only_alarm);
    sigaddset(&only_alarm, ALARM_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &only_alarm, &earlier_mask);
    struct timespec period = {.tv_nsec = ALARM_NANOSECONDS};
    timer_settime(alarm, 0, &(struct itimerspec){period, period}, NULL);

    int error = wait_until(fd, how, clock_monotonic() + milliseconds * UINT64_C(1000));

    timer_delete(alarm);
    pthread_sigmask(SIG_SETMASK, &earlier_mask, NULL);
    sigaction(ALARM_SIGNAL, &earlier_action, NULL);
    return error;
}
