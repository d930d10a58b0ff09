#include "daemon/catcher/crash.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/snapshot/task_status.h"

enum {
    STATUS_SIZE_MAX = 1 << 20,
    ID_KINDS = 4, /* real, effective, saved, and for files */
};

/* SIGKILL ends a dying process at once, and another can then take its pid. But the kernel keeps the
 * first until the catcher has started, so the other is younger than the catcher. Ages are known to
 * a tick, in which it would also have to start dumping its own core. The folder stays that of one
 * process, and the last step fails if that has gone. */
static bool is_the_dying_one(struct crash *crash, int thread)
{
    struct task_status own, its;
    return task_status_read(getpid(), &own) && task_status_read(thread, &its) &&
           its.start_ms <= own.start_ms &&
           file_load(crash->process, "status", STATUS_SIZE_MAX, &crash->status) == 0 &&
           span_find(buffer_span(&crash->status), "\nCoreDumping:\t1");
}

void crash_init(struct crash *crash, char **arguments)
{
    *crash = (struct crash){0};
    for (; *arguments; arguments++)
        if (**arguments)
            crash->values[(unsigned char)**arguments] = *arguments + 1;
    /* The first thread may have ended long ago, and then its folder shows no memory. */
    int thread = (int)crash_number(crash, 'I');
    crash->process = task_open(thread, "", O_PATH | O_DIRECTORY);
    if (crash->process < 0 || !is_the_dying_one(crash, thread)) {
        cleanup_close(&crash->process);
        buffer_clear(&crash->status);
    }
}

void crash_deinit(struct crash *crash)
{
    cleanup_close(&crash->process);
    buffer_deinit(&crash->status);
}

const char *crash_text(const struct crash *crash, char specifier)
{
    return crash->values[(unsigned char)specifier] ?: "";
}

uint64_t crash_number(const struct crash *crash, char specifier)
{
    return strtoull(crash_text(crash, specifier), NULL, 10);
}

size_t crash_ids(const struct crash *crash, const char *key, unsigned *ids, size_t room)
{
    return task_status_numbers(buffer_span(&crash->status), key, ids, room);
}

static bool has_only_id(const struct crash *crash, const char *key, uint64_t id)
{
    unsigned ids[ID_KINDS];
    for (size_t count = crash_ids(crash, key, ids, ID_KINDS); count; count--)
        if (ids[count - 1] != id)
            return false;
    return true;
}

uid_t crash_owner(const struct crash *crash)
{
    uint64_t uid = crash_number(crash, 'u');
    bool is_users = crash_number(crash, 'd') == DUMPS_AS_USER &&
                    has_only_id(crash, "\nUid:", uid) &&
                    has_only_id(crash, "\nGid:", crash_number(crash, 'g'));
    return is_users ? (uid_t)uid : 0;
}
