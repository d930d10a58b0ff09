#include "lib/base/file.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>

#include "lib/base/arena.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/raw/phrase.h"

enum {
    READ_SIZE = 16 * 1024
};

static int check_regular(const struct stat *status)
{
    return S_ISREG(status->st_mode) ? 0 : S_ISDIR(status->st_mode) ? -EISDIR : -ENODEV;
}

int file_open_regular(int directory, const char *path, int flags)
{
    struct stat status;
    if (fstatat(directory, path, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) < 0)
        return negative_errno();
    int error = check_regular(&status);
    if (error < 0)
        return error;
    /* The path can change between the two calls, so the open must not block either. */
    AUTO_CLOSE int fd =
        openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
    if (fd < 0 || fstat(fd, &status) < 0)
        return negative_errno();
    error = check_regular(&status);
    return error < 0 ? error : take_fd(&fd);
}

int file_open_stamped(const char *path, struct file_stamp *stamp)
{
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : negative_errno();
    *stamp = file_stamp_of(&status);
    return take_fd(&fd);
}

int file_open_argument(const char *path, const char **name)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *name = is_stdin ? "standard input" : path;
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? log_error(negative_errno(), "cannot read %s", *name) : fd;
}

int file_read_all(int fd, size_t limit, struct buffer *out)
{
    for (size_t start = out->size; out->size - start <= limit;) {
        if (!buffer_reserve(out, READ_SIZE))
            return -ENOMEM;
        ssize_t got = read(fd, out->data + out->size, out->capacity - out->size - 1);
        if (got == 0)
            return 0;
        if (got > 0)
            out->size += (size_t)got;
        else if (errno != EINTR)
            return negative_errno();
    }
    return -EFBIG;
}

int file_load(int directory, const char *path, size_t limit, struct buffer *out)
{
    AUTO_CLOSE int fd = file_open_regular(directory, path, O_NOFOLLOW);
    return fd < 0 ? fd : file_read_all(fd, limit, out);
}

int file_load_line(struct arena *arena, const char *path, const char **line)
{
    AUTO_BUFFER struct buffer text = {0};
    int error = file_load(AT_FDCWD, path, BUFSIZ, &text);
    *line = error < 0 ? NULL : arena_copy_span(arena, span_before(buffer_span(&text), "\n"));
    return error;
}

const char *file_read_link(struct arena *arena, const char *path)
{
    char target[PATH_MAX];
    ssize_t size = readlink(path, target, sizeof target);
    return arena_copy_text(arena, target,
                           size < 0 ? 0 : phrase_without_deleted(target, (size_t)size));
}

int file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN) /* another process made a shared stream non-blocking */
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return negative_errno();
    }
    return 0;
}

int file_save(int directory, const char *path, const void *data, size_t size)
{
    AUTO_CLOSE int fd =
        openat(directory, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    return fd < 0 ? negative_errno() : file_write_all(fd, data, size);
}

int file_publish(const char *path, const void *data, size_t size)
{
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.new", path);
    int error = file_save(AT_FDCWD, draft, data, size);
    if (error == 0 && (chmod(draft, 0644) < 0 || rename(draft, path) < 0))
        error = negative_errno();
    return error < 0 ? log_error(error, "cannot write %s", path) : 0;
}

int file_make_directory(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        AUTO_FREE char *partial = strdup(path);
        if (!partial)
            return -ENOMEM;
        int error = 0; /* the first, which says why a parent is missing */
        for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/'));) {
            *slash = '\0';
            if (mkdir(partial, 0700) < 0 && errno != EEXIST && !error)
                error = negative_errno();
            *slash = '/';
        }
        if (mkdir(path, 0700) < 0 && errno != EEXIST)
            return errno == ENOENT && error ? error : negative_errno();
        fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    return fd < 0 ? negative_errno() : fd;
}

int file_make_temporary_directory(const char *name, struct buffer *path)
{
    const char *parent = secure_getenv("TMPDIR");
    buffer_printf(path, "%s/%s-XXXXXX", parent && *parent == '/' ? parent : "/tmp", name);
    if (!*buffer_text(path))
        return -ENOMEM;
    return mkdtemp(path->data) ? 0 : negative_errno();
}

int file_list_directory(int directory, const char *path, DIR **entries)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!*entries)
        return negative_errno();
    take_fd(&fd);
    return 0;
}

int file_remove_directory(int directory, const char *path)
{
    AUTO_DIRECTORY DIR *entries = NULL;
    int error = file_list_directory(directory, path, &entries);
    if (error < 0)
        return error;
    for (struct dirent *entry; (entry = readdir(entries));)
        if (entry->d_type != DT_DIR)
            unlinkat(dirfd(entries), entry->d_name, 0);
    return unlinkat(directory, path, AT_REMOVEDIR) < 0 ? negative_errno() : 0;
}

struct file_stamp file_stamp_at(const char *path)
{
    struct stat status;
    return stat(path, &status) < 0 ? (struct file_stamp){0} : file_stamp_of(&status);
}

const char *file_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool file_has_suffix(const char *name, const char *suffix)
{
    size_t length = strlen(name), wanted = strlen(suffix);
    return length > wanted && strcmp(name + length - wanted, suffix) == 0;
}

bool file_reserve_standard_streams(const char *path, int flags)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open(path, flags) != fd)
            return false;
    return true;
}

uint64_t file_raise_descriptor_limit(uint64_t wanted)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur < wanted) {
        limit.rlim_cur = limit.rlim_max < wanted ? limit.rlim_max : wanted;
        setrlimit(RLIMIT_NOFILE, &limit);
        getrlimit(RLIMIT_NOFILE, &limit);
    }
    return limit.rlim_cur;
}

int file_find_installed(const char *relative, struct buffer *out)
{
    char program[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", program, sizeof program - 1);
    if (length < 0)
        return negative_errno();
    program[length] = '\0';
    /* Programs lie in PREFIX/bin or in PREFIX/libexec/symd. */
    for (int level = 0; level < 3; level++) {
        char *slash = strrchr(program, '/');
        if (!slash)
            break;
        *slash = '\0';
        if (level == 0)
            continue;
        buffer_clear(out);
        buffer_printf(out, "%s/%s", program, relative);
        if (access(buffer_text(out), F_OK) == 0)
            return 0;
    }
    return out->failed ? -ENOMEM : -ENOENT;
}
