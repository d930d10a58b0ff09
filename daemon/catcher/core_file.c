#include "daemon/catcher/core_file.h"

#include <grp.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/resource.h>

#include "lib/base/account.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"

enum {
    BLOCK_SIZE = 4096,
    CHUNK_SIZE = 256 * BLOCK_SIZE,
    ID_FOR_FILES = 3, /* its place on a line of `status` */
};

/* Those that a process has in a user namespace of its own do not count outside it. */
static uint32_t capabilities_of(const struct crash *crash)
{
    struct stat own, its;
    struct span rest = buffer_span(&crash->status);
    uint64_t capabilities = 0;
    if (stat("/proc/self/ns/user", &own) == 0 && fstatat(crash->process, "ns/user", &its, 0) == 0 &&
        own.st_ino == its.st_ino && span_skip_past(&rest, "\nCapEff:\t"))
        span_take_hex_digits(&rest, &capabilities);
    return (uint32_t)capabilities;
}

static bool enter_folders(const struct crash *crash)
{
    AUTO_CLOSE int root = openat(crash->process, "root", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int directory = openat(crash->process, "cwd", O_PATH | O_CLOEXEC);
    return fchdir(root) == 0 && chroot(".") == 0 && fchdir(directory) == 0;
}

/* Only the ids for files change, so the user can neither signal nor trace this process. A core of
 * root's goes under the machine's own root, since a user can choose any other. */
static bool stand_in(const struct crash *crash, bool is_roots, uid_t *uid)
{
    static gid_t groups[NGROUPS_MAX];
    unsigned uids[ID_FOR_FILES + 1], gids[ID_FOR_FILES + 1];
    struct rlimit size;
    if (crash_ids(crash, "\nUid:", uids, COUNT_OF(uids)) < COUNT_OF(uids) ||
        crash_ids(crash, "\nGid:", gids, COUNT_OF(gids)) < COUNT_OF(gids))
        return false;
    if (prlimit((pid_t)crash_number(crash, 'P'), RLIMIT_FSIZE, NULL, &size) < 0 ||
        setrlimit(RLIMIT_FSIZE, &size) < 0)
        return false;
    uint32_t capabilities = capabilities_of(crash);
    if (!is_roots && !enter_folders(crash))
        return false;
    if (setgroups(crash_ids(crash, "\nGroups:", groups, NGROUPS_MAX), groups) < 0)
        return false;
    *uid = is_roots ? 0 : uids[ID_FOR_FILES];
    setfsgid(gids[ID_FOR_FILES]);
    setfsuid(*uid);
    /* These calls report no errors, but each returns the id that it found. */
    return (gid_t)setfsgid((gid_t)-1) == gids[ID_FOR_FILES] && (uid_t)setfsuid((uid_t)-1) == *uid &&
           account_limit_capabilities(capabilities);
}

/* Some file systems give a new file another owner or mode. */
static bool is_private(int file, uid_t uid)
{
    struct stat status;
    return fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
           status.st_uid == uid && (status.st_mode & 0677) == 0600;
}

static size_t read_chunk(char *chunk)
{
    size_t size = 0;
    for (ssize_t got; (got = read(STDIN_FILENO, chunk + size, CHUNK_SIZE - size)) > 0;)
        size += (size_t)got;
    return size;
}

/* Memory that was never used comes as zeros. As with the kernel, it becomes holes in the file, and
 * does not count towards the limit. */
static int copy(int file, uint64_t limit)
{
    static char chunk[CHUNK_SIZE];
    static const char zeros[BLOCK_SIZE];
    uint64_t offset = 0, written = 0;
    for (size_t size; (size = read_chunk(chunk)); offset += size) {
        for (size_t at = 0; at < size; at += BLOCK_SIZE) {
            size_t step = size - at < BLOCK_SIZE ? size - at : BLOCK_SIZE;
            if (memcmp(chunk + at, zeros, step) == 0)
                continue;
            if ((written += step) > limit)
                return ftruncate(file, (off_t)limit) < 0 ? negative_errno() : 0;
            if (pwrite(file, chunk + at, step, (off_t)(offset + at)) != (ssize_t)step)
                return negative_errno();
        }
    }
    return ftruncate(file, (off_t)offset) < 0 ? negative_errno() : 0;
}

int core_file_write(const struct crash *crash, const char *path)
{
    uint64_t limit = crash_number(crash, 'c');
    bool is_roots = crash_number(crash, 'd') == DUMPS_AS_ROOT;
    if (limit < (uint64_t)getpagesize() || (is_roots && *path != '/'))
        return 0;
    uid_t uid;
    if (!stand_in(crash, is_roots, &uid))
        return -EPERM;
    signal(SIGXFSZ, SIG_IGN);
    if (!is_roots)
        unlink(path);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0)
        return negative_errno();
    return is_private(file, uid) ? copy(file, limit) : -EPERM;
}
