#include "lib/base/socket.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "proto/wire.h"

enum {
    CLAIM_ATTEMPTS = 100,
    CLAIM_PAUSE_MICROSECONDS = 20000,
};

static int open_folder_of(const char *path)
{
    AUTO_FREE char *folder = strndup(path, (size_t)(file_base_name(path) - path));
    return folder ? file_make_directory(folder) : -ENOMEM;
}

/* A path that is too long is reached through the descriptor of its folder. */
static bool make_address(const char *path, int folder, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const size_t room = sizeof address->sun_path;
    return (size_t)snprintf(address->sun_path, room, "%s", path) < room ||
           (size_t)snprintf(address->sun_path, room, "/proc/self/fd/%d/%s", folder,
                            file_base_name(path)) < room;
}

static bool has_listener(const char *path, int folder)
{
    struct sockaddr_un address;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && make_address(path, folder, &address) &&
           (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN);
}

bool socket_is_listening(const char *path)
{
    return has_listener(path, -1);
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
    if (lock < 0)
        return negative_errno();
    for (int i = 0; i < CLAIM_ATTEMPTS; i++) {
        bool locked = flock(lock, LOCK_EX | LOCK_NB) == 0;
        if (!locked && errno != EAGAIN)
            return negative_errno();
        if (locked && !has_listener(path, folder))
            return take_fd(&lock);
        usleep(CLAIM_PAUSE_MICROSECONDS);
    }
    return -EADDRINUSE;
}

int socket_listen(const char *path)
{
    AUTO_CLOSE int folder = open_folder_of(path);
    if (folder < 0)
        return folder;
    const char *name = file_base_name(path);
    struct sockaddr_un address;
    if (!make_address(path, folder, &address))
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

int socket_accept(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    return fd < 0 ? negative_errno() : fd;
}

uid_t socket_peer(int connection)
{
    struct ucred peer = {.uid = SOCKET_NO_PEER};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.uid;
}

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(WIRE_DESCRIPTORS_MAX * sizeof(int))];
};

int socket_send(int channel, const void *data, size_t size, const int *fds, size_t count, int flags)
{
    union control control = {.room = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};
    if (count) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof *fds);
        control.header.cmsg_len = CMSG_LEN(count * sizeof *fds);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), fds, count * sizeof *fds);
    }
    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(channel, &message, flags | MSG_NOSIGNAL));
    return sent < 0 ? negative_errno() : 0;
}

ssize_t socket_receive_packet(int channel, void *data, size_t capacity,
                              struct received_fds *received, int flags)
{
    union control control;
    struct msghdr message = {.msg_iov = &(struct iovec){data, capacity},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(received->capacity * sizeof(int))};
    ssize_t size =
        TEMP_FAILURE_RETRY(recvmsg(channel, &message, flags | MSG_CMSG_CLOEXEC | MSG_TRUNC));
    if (size < 0)
        return negative_errno();
    /* The kernel joins all of a packet's descriptors in one control message. */
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        received->count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(received->fds, CMSG_DATA(rights), received->count * sizeof(int));
    }
    received->some_lost = message.msg_flags & MSG_CTRUNC;
    return size ?: -ESHUTDOWN;
}

int socket_receive(int channel, void *data, size_t size, int *fds, size_t count, int flags)
{
    for (size_t i = 0; i < count; i++)
        fds[i] = -1;
    struct received_fds received = {.fds = fds, .capacity = count};
    ssize_t got = socket_receive_packet(channel, data, size, &received, flags);
    int error = got < 0 ? (int)got : (size_t)got != size ? -EBADMSG : 0;
    for (size_t i = 0; i < count && error < 0; i++)
        cleanup_close(&fds[i]);
    return error;
}

int socket_send_descriptor(int channel, int fd)
{
    return socket_send(channel, "", 1, &fd, 1, MSG_DONTWAIT);
}

int socket_receive_descriptor(int channel)
{
    char byte;
    int fd;
    return socket_receive(channel, &byte, 1, &fd, 1, MSG_DONTWAIT) ?: fd < 0 ? -EMFILE : fd;
}
