#include "client/cli/stack/core_file.h"

#include <elf.h>
#include <signal.h>
#include <zlib.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/input/input.h"

#define COPY_SIZE_MAX (INT64_C(1) << 40)

enum {
    BLOCK_SIZE = 64 << 10
};

/* /tmp is often in memory. */
static const char *find_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    if (folder && *folder)
        return folder;
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static int create_nameless_file(const char *folder)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/symd-core.XXXXXX", folder);
    int fd = mkostemp((char *)buffer_text(&path), O_CLOEXEC);
    if (fd < 0)
        return negative_errno();
    unlink(path.data);
    return fd;
}

/* Returns how much it read. That is less than a block only at the end, or with an `error`. */
static size_t read_block(struct input *input, char *block, int *error)
{
    size_t size = 0;
    ssize_t count = 0;
    while (size < BLOCK_SIZE &&
           (count = input->read(input, block + size, BLOCK_SIZE - size, INPUT_NO_TIMEOUT)) > 0)
        size += (size_t)count;
    *error = count < 0 ? (int)count : 0;
    return size;
}

/* Most of a large core is zeros, which become holes. */
static int write_block(int fd, const char *block, size_t size)
{
    if (size < BLOCK_SIZE || *block || memcmp(block, block + 1, size - 1) != 0)
        return file_write_all(fd, block, size);
    return lseek(fd, BLOCK_SIZE, SEEK_CUR) < 0 ? negative_errno() : 0;
}

/* Of what is no ELF file it copies one block, for the walker to refuse. */
static int copy(struct input *input, int fd, int *read_error)
{
    char block[BLOCK_SIZE];
    off_t total = 0;
    for (bool goes_on = true; goes_on;) {
        size_t size = read_block(input, block, read_error);
        goes_on = size == BLOCK_SIZE && (total || memcmp(block, ELFMAG, SELFMAG) == 0);
        total += (off_t)size;
        int error = total > COPY_SIZE_MAX ? -EFBIG : write_block(fd, block, size);
        if (error < 0)
            return error;
    }
    return ftruncate(fd, total) < 0 ? negative_errno() : 0;
}

/* Remembers how the packed bytes start and end. */
struct watched_input {
    struct input input;
    struct file_input file;
    uint64_t size;
    uint8_t start[2], end[8];
};

static ssize_t read_and_watch(struct input *input, char *data, size_t size, int timeout)
{
    (void)timeout;
    struct watched_input *watched = (struct watched_input *)input;
    ssize_t count = watched->file.input.read(&watched->file.input, data, size, INPUT_NO_TIMEOUT);
    size_t taken = count < 0 ? 0 : (size_t)count;
    for (size_t i = 0; i < taken && watched->size + i < sizeof watched->start; i++)
        watched->start[watched->size + i] = (uint8_t)data[i];
    size_t fresh = taken < sizeof watched->end ? taken : sizeof watched->end;
    memmove(watched->end, watched->end + fresh, sizeof watched->end - fresh);
    memcpy(watched->end + sizeof watched->end - fresh, data + taken - fresh, fresh);
    watched->size += taken;
    return count;
}

/* libarchive verifies the checksum of every format but gzip. That ends with the checksum and the
 * size, modulo 4 GiB, of its last member, which is usually the only one. */
static bool has_wrong_checksum(const struct watched_input *packed, int fd)
{
    char block[BLOCK_SIZE];
    if (memcmp(packed->start, "\x1f\x8b", sizeof packed->start) != 0 ||
        pread(fd, block, SELFMAG, 0) != SELFMAG || memcmp(block, ELFMAG, SELFMAG) != 0)
        return false;
    struct cursor end = cursor_over((struct bytes){packed->end, sizeof packed->end});
    uint32_t expected = cursor_u32(&end), size = cursor_u32(&end);
    off_t total = lseek(fd, 0, SEEK_END), at = (uint32_t)total == size ? 0 : total - size;
    uLong checksum = 0;
    for (ssize_t count; (count = pread(fd, block, sizeof block, at)) > 0; at += count)
        checksum = crc32_z(checksum, (const uint8_t *)block, (size_t)count);
    return checksum != expected;
}

static int unpack(int source, struct core_file *core)
{
    const char *name = core->name;
    struct watched_input packed = {{name, .read = read_and_watch},
                                   .file = input_from_file(name, source)};
    AUTO_INPUT struct input *input = &packed.input;
    if (input_unpack(&input) < 0)
        return -ENOMEM;
    const char *folder = find_temporary_folder();
    AUTO_CLOSE int fd = create_nameless_file(folder);
    signal(SIGXFSZ, SIG_IGN);
    int read_error = 0, error = fd < 0 ? fd : copy(input, fd, &read_error);
    if (error < 0)
        return log_failure(
            error, "cannot copy %s to %s: %s; set TMPDIR to a folder with room for the whole core",
            name, folder, strerror(-error));
    if (read_error < 0 && lseek(fd, 0, SEEK_END) <= 0)
        return read_error;
    if (read_error == 0 && has_wrong_checksum(&packed, fd)) {
        log_message("%s is damaged: its gzip checksum does not match", name);
        read_error = -EBADMSG;
    }
    core->is_damaged = read_error < 0;
    core->fd = take_fd(&fd);
    return 0;
}

int core_file_open(const char *path, struct core_file *core)
{
    const char *name;
    AUTO_CLOSE int fd = file_open_argument(path, &name);
    if (fd < 0)
        return fd;
    struct stat status;
    if (fstat(fd, &status) < 0)
        return log_error(negative_errno(), "cannot read %s", name);
    if (isatty(fd))
        return log_failure(-EINVAL, "%s is a terminal: name a core file, or pipe one in", name);
    *core = (struct core_file){name, -1, .owner = status.st_uid};
    char start[SELFMAG];
    if (lseek(fd, 0, SEEK_CUR) == 0 && pread(fd, start, SELFMAG, 0) == SELFMAG &&
        memcmp(start, ELFMAG, SELFMAG) == 0) {
        core->fd = take_fd(&fd);
        return 0;
    }
    int error = unpack(fd, core);
    /* The walker trusts no file without a build-id that is newer than the core. */
    if (error == 0 && S_ISREG(status.st_mode))
        futimens(core->fd, (struct timespec[]){status.st_atim, status.st_mtim});
    return error;
}
