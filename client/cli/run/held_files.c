#include "client/cli/run/held_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "client/preload/sanitizer/run_folder.h"
#include "daemon/base/cleanup.h"

struct held_file {
    uint8_t image[WIRE_ID_SIZE];
    int fd;
    uint64_t device, inode;
    struct held_file *next; /* of the same image */
};

int held_files_listen(struct held_files *held, int folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" RUN_SOCKET_NAME,
             folder);
    held->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (held->listener < 0 ||
        bind(held->listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(held->listener, SOMAXCONN) < 0)
        return negative_errno();
    return 0;
}

static void free_list(struct held_file *file)
{
    for (struct held_file *next; file; file = next) {
        next = file->next;
        close(file->fd);
        free(file);
    }
}

void held_files_deinit(struct held_files *held)
{
    cleanup_close(&held->listener);
    while (held->waiting_count)
        close(held->waiting[--held->waiting_count]);
    size_t position = 0;
    for (struct held_file *first; (first = table_next(&held->images, &position));)
        free_list(first);
    table_deinit(&held->images);
}

static const struct held_file *find(const struct held_files *held, const uint8_t *image,
                                    const struct file_stamp *stamp)
{
    const struct held_file *file = table_get(&held->images, image, WIRE_ID_SIZE);
    while (file && (file->device != stamp->device || file->inode != stamp->inode))
        file = file->next;
    return file;
}

/* A file that cannot be kept is still tried by its path. */
static void keep(struct held_files *held, const uint8_t *image, int *fd)
{
    struct stat status;
    if (fstat(*fd, &status) < 0)
        return;
    struct file_stamp stamp = file_stamp_of(&status);
    struct held_file *file = find(held, image, &stamp) ? NULL : malloc(sizeof *file);
    if (!file)
        return;
    *file = (struct held_file){.fd = take_fd(fd), .device = stamp.device, .inode = stamp.inode};
    memcpy(file->image, image, WIRE_ID_SIZE);
    struct held_file *first = table_get(&held->images, image, WIRE_ID_SIZE);
    if (first) {
        file->next = first->next;
        first->next = file;
    } else if (table_put(&held->images, file->image, WIRE_ID_SIZE, file) < 0) {
        free_list(file);
    }
}

/* False if the message has not come yet. */
static bool receive_one(struct held_files *held, int connection)
{
    uint8_t data[WIRE_HEADER_SIZE];
    union {
        struct cmsghdr header;
        uint8_t space[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){data, sizeof data},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t size = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0)
        return errno != EAGAIN;
    AUTO_CLOSE int fd = -1;
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    struct wire_header header;
    if (fd >= 0 && wire_get_header((struct bytes){data, (size_t)size}, &header))
        keep(held, header.id, &fd);
    return true;
}

static void receive_or_wait(struct held_files *held, int connection)
{
    if (!receive_one(held, connection) && held->waiting_count < HELD_WAITING_MAX)
        held->waiting[held->waiting_count++] = connection;
    else
        close(connection);
}

void held_files_receive(struct held_files *held)
{
    size_t count = held->waiting_count;
    held->waiting_count = 0;
    for (size_t i = 0; i < count; i++)
        receive_or_wait(held, held->waiting[i]);
    for (int connection; held->listener >= 0 &&
                         (connection = accept4(held->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        receive_or_wait(held, connection);
}

int held_files_get(const struct held_files *held, const uint8_t image[WIRE_ID_SIZE],
                   const struct file_stamp *stamp)
{
    const struct held_file *file = find(held, image, stamp);
    return file ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

void held_files_release(struct held_files *held, const uint8_t image[WIRE_ID_SIZE])
{
    struct held_file *first = table_get(&held->images, image, WIRE_ID_SIZE);
    if (first)
        table_remove(&held->images, image, WIRE_ID_SIZE);
    free_list(first);
}
