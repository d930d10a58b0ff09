#include "lib/base/service_folders.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"
#include "proto/places.h"

enum {
    PATH_SIZE = 64,
    ATTEMPTS_MAX = 100,
};

static int make_shared(const char *path, mode_t mode)
{
    if (mkdir(path, 0700) == 0 ? chmod(path, mode) == 0 : errno == EEXIST)
        return 0;
    return log_error(negative_errno(), "cannot make %s", path);
}

int service_folders_make_shared(void)
{
    /* Without the spool, clients keep their reports in their homes. */
    make_shared(SYSTEM_SPOOL_DIR, 01733);
    return make_shared(SYSTEM_RUN_DIR, 0755)
               ?: make_shared(SYSTEM_STATE_DIR, 0755)
               ?: make_shared(SYSTEM_CACHE_DIR, 0755);
}

static bool is_private(const struct stat *status, uid_t uid)
{
    return S_ISDIR(status->st_mode) && status->st_uid == uid &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static int hand_over(const char *path, uid_t uid)
{
    return lchown(path, uid, (gid_t)-1) < 0 ? negative_errno() : 0;
}

/* A folder of root's is one that a broker was killed before handing over. */
static int make_own(const char *parent, uid_t uid)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s/%u", parent, uid);
    struct stat status;
    int error = (mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &status) < 0
                    ? negative_errno()
                : status.st_uid == uid   ? 0
                : is_private(&status, 0) ? hand_over(path, uid)
                                         : -EPERM;
    return error < 0 ? log_error(error, "cannot make %s a folder of uid %u", path, uid) : 0;
}

/* Another user may have taken the name, to read the uid's reports or to plant some. Once it is
 * ours, the parent's sticky bit keeps it so. */
static int make_spool(uid_t uid)
{
    char path[PATH_SIZE], aside[2 * PATH_SIZE];
    snprintf(path, sizeof path, SYSTEM_SPOOL_DIR "/%u", uid);
    for (int i = 0; i < ATTEMPTS_MAX; i++) {
        if (mkdir(path, 0700) == 0)
            return hand_over(path, uid);
        if (errno != EEXIST)
            return 0; /* the server says that it has no spool */
        struct stat status;
        if (lstat(path, &status) == 0 && is_private(&status, uid))
            return 0;
        uint64_t suffix = 0;
        if (getrandom(&suffix, sizeof suffix, 0) < 0)
            return negative_errno();
        snprintf(aside, sizeof aside, "%s.foreign-%" PRIx64, path, suffix);
        if (rename(path, aside) == 0)
            log_message("%s was not private to uid %u, and is now %s", path, uid, aside);
    }
    return -EEXIST;
}

int service_folders_list(struct arena *arena, uid_t **uids, size_t *count)
{
    AUTO_FREE struct dirent **entries = NULL;
    int entry_count = scandir(SYSTEM_STATE_DIR, &entries, NULL, versionsort);
    *uids = NULL;
    *count = 0;
    for (int i = 0; i < entry_count; free(entries[i++])) {
        uid_t uid;
        if (paths_parse_uid(entries[i]->d_name, &uid))
            arena_append_copy(arena, uids, count, &uid, sizeof uid);
    }
    if (entry_count < 0)
        return negative_errno();
    return arena->failed ? -ENOMEM : 0;
}

static bool has_room_for(uid_t uid, uint64_t users_max)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, SYSTEM_STATE_DIR "/%u", uid);
    if (uid == 0 || access(path, F_OK) == 0)
        return true;
    AUTO_ARENA struct arena arena = {0};
    uid_t *uids;
    size_t count;
    service_folders_list(&arena, &uids, &count);
    return count < users_max;
}

int service_folders_make_for(uid_t uid, uint64_t users_max)
{
    if (!has_room_for(uid, users_max))
        return log_failure(-EUSERS,
                           "uid %u gets no folder: " SYSTEM_STATE_DIR " has %" PRIu64
                           " already. Remove some, or raise `users`.",
                           uid, users_max);
    int error = make_own(SYSTEM_STATE_DIR, uid) ?: make_own(SYSTEM_CACHE_DIR, uid);
    if (error == 0 && (error = make_spool(uid)) < 0)
        log_error(error, "cannot make a spool for uid %u", uid);
    return error;
}
