#include "daemon/base/socket.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "daemon/base/cleanup.h"
#include "daemon/base/file.h"

static int open_folder_of(const char *path)
{
    AUTO_FREE char *folder = strndup(path, (size_t)(file_base_name(path) - path));
    return folder ? file_make_directory(folder) : -ENOMEM;
}

int socket_claim(const char *path)
{
    AUTO_CLOSE int folder = open_folder_of(path);
    if (folder < 0)
        return folder;
    AUTO_BUFFER struct buffer name = {0};
    buffer_printf(&name, "%s.lock", file_base_name(path));
    if (name.failed)
        return -ENOMEM;
    AUTO_CLOSE int lock =
        openat(folder, buffer_text(&name), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
        return errno == EAGAIN ? -EADDRINUSE : negative_errno();
    return take_fd(&lock);
}

int socket_listen(const char *path)
{
    AUTO_CLOSE int folder = open_folder_of(path);
    if (folder < 0)
        return folder;
    const char *name = file_base_name(path);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int room = sizeof address.sun_path;
    if (snprintf(address.sun_path, sizeof address.sun_path, "%s", path) >= room &&
        snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name) >=
            room)
        return -ENAMETOOLONG;

    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISSOCK(status.st_mode))
        unlinkat(folder, name, 0);
    /* The file that bind makes takes its mode from the socket. */
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || fchmod(fd, 0600) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0)
        return negative_errno();
    return take_fd(&fd);
}
