#include "client/preload/crash/other_threads.h"

#include <sys/wait.h>

#include "client/preload/common/helper.h"
#include "client/shim/libc_direct.h"
#include "lib/raw/installation.h"
#include "lib/raw/system_call.h"

enum {
    LINKS_OF_ONE_THREAD = 3,
    ROOM_FOR_PROCESS = 4096,
};

bool threads_are_several(void)
{
    struct stat status;
    return system_stat(AT_FDCWD, "/proc/self/task", &status) == 0 &&
           status.st_nlink > LINKS_OF_ONE_THREAD;
}

static bool run_symctl(int file)
{
    char program[PATH_MAX];
    if (!installation_find(CRASHED_PROGRAM, program))
        return false;
    int status = -1;
    int pid = helper_start((const char *[]){program, CRASHED_OPTION, NULL}, NULL, file);
    return pid > 0 && SYSTEM_CALL(wait4, pid, &status, __WALL, NULL) == pid && status == 0;
}

bool threads_add_others(struct symd_report *report, const struct crashed *crashed)
{
    struct wire_writer *message = &report->message;
    wire_end_message(message);
    /* The program may ignore SIGCHLD, and then there would be no status to wait for. */
    __sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    int file = system_avoid_standard(SYSTEM_CALL(memfd_create, "symd-crash", 0));
    struct stat status;
    if (SYSTEM_CALL(write, file, crashed, sizeof *crashed) != sizeof *crashed ||
        SYSTEM_CALL(write, file, message->data, message->size) != (long)message->size)
        return false;
    if (!run_symctl(file) || system_stat(file, "", &status) < 0 ||
        (size_t)status.st_size + ROOM_FOR_PROCESS > message->capacity)
        return false;
    message->size = (size_t)SYSTEM_CALL(pread64, file, message->data, status.st_size, 0);
    return true;
}
