#include "client/cli/run/lent.h"

#include <stdio.h>
#include <sys/resource.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/snapshot/process_facts.h"

enum {
    OWN_DESCRIPTORS = 32, /* for the daemon, the catalog and the door */
    PATH_SIZE = 64,
};

static uint64_t pid_namespace_of(const char *process)
{
    char path[PATH_SIZE + NAME_MAX];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%s/ns/pid", process);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

pid_t lent_find_process(const struct run_part *part)
{
    static uint64_t own;
    if (!own)
        own = pid_namespace_of("self");
    if (!part->pid_namespace || part->pid_namespace == own)
        return part->pid <= INT_MAX ? (pid_t)part->pid : 0;
    AUTO_DIRECTORY DIR *folder = NULL;
    file_list_directory(AT_FDCWD, "/proc", &folder);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct process_facts facts;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid && pid_namespace_of(entry->d_name) == part->pid_namespace &&
            process_facts_read(pid, &facts) && (uint32_t)facts.inner_id == part->pid)
            return pid;
    }
    return 0;
}

/* The kernel gives the lowest free number, so a high one shows that few are left. */
static bool leaves_enough(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd + OWN_DESCRIPTORS < limit.rlim_cur;
}

size_t lent_open(const struct run_part *part, pid_t pid, int *fds, size_t capacity)
{
    size_t count = 0;
    for (struct cursor rest = cursor_over(part->lent); cursor_left(&rest) && count < capacity;
         count++) {
        char path[PATH_SIZE];
        snprintf(path, sizeof path, "/proc/%d/fd/%u", pid, cursor_u32(&rest));
        AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
        fds[count] = fd >= 0 && leaves_enough(fd) ? take_fd(&fd) : -1;
    }
    return count;
}

/* Of a file with no stamp, the daemon compares the build-id. */
static bool is_right(const struct module_file *file)
{
    struct stat status;
    if (fstat(file->fd, &status) < 0)
        return false;
    struct file_stamp stamp = file_stamp_of(&status);
    if ((status.st_mode & ALLPERMS) == WIRE_COPY_MODE)
        return true;
    return file->stamp.inode ? file_stamp_same_contents(&stamp, &file->stamp) : file->build_id.size;
}

void lent_check(struct report *report)
{
    for (size_t i = 0; i < report->module_count; i++)
        if (!is_right(&report->modules[i].file))
            cleanup_close(&report->modules[i].file.fd);
}
