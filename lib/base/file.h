/* Files and folders. Errors are negative errno values. */
#pragma once

#include <dirent.h>
#include <fcntl.h>

#include "lib/base/arena.h"
#include "lib/base/buffer.h"
#include "proto/identity.h"

/* Opens a regular file for reading. Anything else gives -ENODEV (a folder -EISDIR) and is never
 * opened, so a FIFO cannot block and a device is not disturbed. `flags` is 0 or O_NOFOLLOW. */
int file_open_regular(int directory, const char *path, int flags);

/* The same from the working directory, with the stamp of the file that was opened. */
int file_open_stamped(const char *path, struct file_stamp *stamp);

/* Opens what a user has named as input, of any type, and sets `name` for messages. "-" is standard
 * input. Logs its errors. */
int file_open_argument(const char *path, const char **name);

/* Appends the rest of `fd` to `out`. -EFBIG if that is more than `limit` bytes. */
int file_read_all(int fd, size_t limit, struct buffer *out);

/* Appends a whole regular file, not following a symbolic link at the end of `path`. */
int file_load(int directory, const char *path, size_t limit, struct buffer *out);

/* The first line of a small file, without its end, in the arena. `*line` is NULL after an error. */
int file_load_line(struct arena *arena, const char *path, const char **line);

/* Where a link of /proc leads, without the mark of a deleted file; or "". */
const char *file_read_link(struct arena *arena, const char *path);

int file_write_all(int fd, const void *data, size_t size);

/* Creates or replaces a private file in place. */
int file_save(int directory, const char *path, const void *data, size_t size);

/* Replaces a file that everyone may read, in one step, by way of PATH.new. Logs its errors. */
int file_publish(const char *path, const void *data, size_t size);

/* Makes a private folder and any missing parents, and returns a descriptor for it. */
int file_make_directory(const char *path);

/* Makes a private folder in TMPDIR, named `name` and some random letters. `path` is set even
 * after an error. */
int file_make_temporary_directory(const char *name, struct buffer *path);

/* Opens a folder for readdir. `*entries` is NULL after an error. */
int file_list_directory(int directory, const char *path, DIR **entries);

/* Removes a folder and the files directly in it. */
int file_remove_directory(int directory, const char *path);

/* All zero if there is no such file. */
struct file_stamp file_stamp_at(const char *path);

/* The part of `path` after its last slash. */
const char *file_base_name(const char *path);

bool file_has_suffix(const char *name, const char *suffix);

/* Opens a file in place of each closed one, so that no message is written into a file or a
 * socket that has taken its number. */
bool file_reserve_standard_streams(const char *path, int flags);

/* Raises the limit on descriptors towards `wanted`, and returns what it is then. */
uint64_t file_raise_descriptor_limit(uint64_t wanted);

/* Puts in `out` the path of one of symd's own files, given relative to the prefix, such as
 * "libexec/symd/symd-indexer". The prefix is found from the running program. */
int file_find_installed(const char *relative, struct buffer *out);
