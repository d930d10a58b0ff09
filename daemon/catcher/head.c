#include "daemon/catcher/head.h"

#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

enum {
    HEAD_SIZE_MAX = 256 << 20,
    PIPE_SIZE_MIN = 64 << 10,
    NAP_MILLISECONDS = 1,
};

/* No call waits for a pipe to hold so many bytes. The size is set each time, because some kernels
 * miss waking the writer of a pipe that has grown. */
static int wait_for_bytes(int size, int capacity, uint64_t deadline)
{
    for (bool has_ended = false; !has_ended;) {
        int held;
        if (ioctl(STDIN_FILENO, FIONREAD, &held) < 0)
            return negative_errno();
        if (held >= size)
            break;
        if (fcntl(STDIN_FILENO, F_SETPIPE_SZ, capacity) < 0)
            return negative_errno();
        if (clock_monotonic() > deadline)
            return -ETIMEDOUT;
        has_ended = poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, NAP_MILLISECONDS) > 0;
    }
    return 0;
}

/* Returns a pipe with a copy of the first `size` bytes, or of all if the core is shorter. Small
 * writes can leave half of each page of a pipe empty. */
static int peek(int size, uint64_t deadline)
{
    int capacity = 2 * size + PIPE_SIZE_MIN, ends[2];
    int error = wait_for_bytes(size, capacity, deadline);
    if (error < 0)
        return error;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return negative_errno();
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    if (fcntl(writer, F_SETPIPE_SZ, capacity) < 0 ||
        tee(STDIN_FILENO, writer, (size_t)size, SPLICE_F_NONBLOCK) < 0)
        return negative_errno();
    return take_fd(&reader);
}

/* The kernel lists the notes first. Their place is all that root reads of a core, and the process
 * has no say in it. */
static int find_size(uint64_t deadline)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr notes;
    } start;
    AUTO_CLOSE int copy = peek(sizeof start, deadline);
    if (copy < 0)
        return copy;
    if (read(copy, &start, sizeof start) != sizeof start)
        return -ENODATA;
    if (start.file.e_ident[EI_CLASS] != ELFCLASS64)
        return sizeof start;
    uint64_t size = start.notes.p_offset + start.notes.p_filesz;
    return size < HEAD_SIZE_MAX ? (int)size : HEAD_SIZE_MAX;
}

int head_copy(uint64_t deadline)
{
    int size = find_size(deadline);
    if (size < 0)
        return size;
    AUTO_CLOSE int copy = peek(size, deadline);
    if (copy < 0)
        return copy;
    AUTO_CLOSE int file = memfd_create("symd-core-head", MFD_CLOEXEC);
    if (file < 0)
        return negative_errno();
    ssize_t moved;
    while ((moved = splice(copy, NULL, file, NULL, (size_t)size, 0)) > 0)
        continue;
    return moved < 0 || lseek(file, 0, SEEK_SET) < 0 ? negative_errno() : take_fd(&file);
}
