#include <dirent.h>
#include <limits.h>
#include <sys/resource.h>

#include "lib/raw/phrase.h"
#include "lib/raw/secret_records.h"
#include "lib/raw/settings.h"
#include "lib/raw/system_call.h"
#include "lib/raw/transport.h"
#include "proto/places.h"

enum {
    /* Keeps a crash loop from filling the disk where no daemon ever runs. */
    SPOOL_FILES_MAX = 10000,
    NAME_SIZE = 64,
};

static struct stat first_root;

void transport_note_root(void)
{
    system_stat(AT_FDCWD, "/", &first_root);
}

static bool is_in_jail(void)
{
    struct stat root;
    return first_root.st_ino && system_stat(AT_FDCWD, "/", &root) == 0 &&
           (root.st_dev != first_root.st_dev || root.st_ino != first_root.st_ino);
}

static bool is_own(const struct stat *status)
{
    return status->st_uid == (uid_t)SYSTEM_CALL(geteuid);
}

static void make_folders(struct phrase *path)
{
    for (size_t end = 1; end <= path->size; end++) {
        char kept = path->text[end];
        if (kept != '/' && kept != '\0')
            continue;
        path->text[end] = '\0';
        SYSTEM_CALL(mkdirat, AT_FDCWD, path->text, 0700);
        path->text[end] = kept;
    }
}

/* Makes the folder if need be. It must be the user's, and nobody else's to write. */
static int open_own_folder(struct phrase *path)
{
    if (path->cut)
        return -ENAMETOOLONG;
    make_folders(path);
    int folder = system_open(AT_FDCWD, path->text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    struct stat status;
    if (folder < 0 || (system_stat(folder, "", &status) == 0 && is_own(&status) &&
                       !(status.st_mode & (S_IWGRP | S_IWOTH))))
        return folder;
    system_close(folder);
    return -EACCES;
}

static int open_service_spool(struct phrase path)
{
    struct stat status;
    if (system_stat(AT_FDCWD, SYSTEM_SPOOL_DIR, &status) < 0)
        return -ENOENT;
    phrase_add(&path, SYSTEM_SPOOL_DIR "/");
    phrase_add_number(&path, (uint64_t)SYSTEM_CALL(geteuid), 10, 0);
    return open_own_folder(&path);
}

static int open_user_spool(struct phrase path)
{
    const char *base = settings_get(SETTING_STATE_HOME);
    bool in_home = !base || *base != '/';
    if (in_home && !(base = settings_get(SETTING_HOME)))
        return -ENOENT;
    /* After su or sudo the variables can still name another user's home. */
    struct stat status;
    if (system_stat(AT_FDCWD, base, &status) == 0 && !is_own(&status))
        return -EACCES;
    phrase_add(&path, base);
    phrase_add(&path, in_home ? "/.local/state/symd/" SPOOL_NAME : "/symd/" SPOOL_NAME);
    return open_own_folder(&path);
}

static __attribute__((noinline)) int open_spool(void)
{
    char memory[PATH_MAX];
    struct phrase path = phrase_over(memory, sizeof memory);
    const char *chosen = settings_get(SETTING_DIR);
    if (chosen) {
        phrase_add(&path, chosen);
        phrase_add(&path, "/" SPOOL_NAME);
        return open_own_folder(&path);
    }
    int folder = open_service_spool(path);
    return folder >= 0 || folder == -EMFILE ? folder : open_user_spool(path);
}

static __attribute__((noinline)) bool is_full(int folder)
{
    _Alignas(struct dirent64) char entries[2048] = "";
    size_t count = 0;
    long size;
    while (count < SPOOL_FILES_MAX &&
           (size = SYSTEM_CALL(getdents64, folder, entries, sizeof entries)) > 0) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            count += entry->d_type != DT_DIR;
            at += entry->d_reclen;
        }
    }
    return count >= SPOOL_FILES_MAX;
}

/* A write past the limit would raise SIGXFSZ. */
static bool exceeds_size_limit(uint64_t size)
{
    struct rlimit64 limit = {RLIM64_INFINITY, RLIM64_INFINITY};
    SYSTEM_CALL(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    return size > limit.rlim_cur;
}

static int write_pieces(int fd, const struct outgoing *message)
{
    for (size_t i = 0; i < message->piece_count; i++) {
        struct cursor left = cursor_over(message->pieces[i]);
        while (cursor_left(&left)) {
            long written = SYSTEM_CALL(write, fd, left.at, cursor_left(&left));
            if (written > 0)
                left.at += written;
            else if (written != -EINTR)
                return written ? (int)written : -EIO;
        }
    }
    return 0;
}

/* The pieces are not ours to change, so a copy is masked. Without memory for it the report is still
 * kept: its arguments and variables were masked when they were read. */
static int write_masked(int fd, const struct outgoing *message)
{
    size_t size = 0;
    for (size_t i = 0; i < message->piece_count; i++)
        size += message->pieces[i].size;
    struct wire_writer copy = {system_map(size), size, 0};
    if (!copy.data)
        return write_pieces(fd, message);
    for (size_t i = 0; i < message->piece_count; i++)
        wire_put_bytes(&copy, message->pieces[i].data, message->pieces[i].size);
    secrets_overwrite_records(copy.data + WIRE_HEADER_SIZE, size - WIRE_HEADER_SIZE, NULL);
    struct bytes whole = {copy.data, size};
    int error = write_pieces(fd, &(struct outgoing){.pieces = &whole, .piece_count = 1});
    SYSTEM_CALL(munmap, copy.data, size);
    return error;
}

static void name_file(char name[NAME_SIZE], const uint8_t *id, const char *suffix)
{
    struct phrase phrase = phrase_over(name, NAME_SIZE);
    phrase_add_id(&phrase, id);
    phrase_add(&phrase, suffix);
}

static int publish(int folder, const uint8_t *id, const struct outgoing *message)
{
    char partial[NAME_SIZE], whole[NAME_SIZE];
    name_file(partial, id, ".partial");
    name_file(whole, id, SPOOL_SUFFIX);
    int fd = system_open(folder, partial, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
    int error = fd < 0 ? fd : write_masked(fd, message);
    system_close(fd);
    if (error == 0)
        error = (int)SYSTEM_CALL(renameat2, folder, partial, folder, whole, 0);
    if (error < 0)
        SYSTEM_CALL(unlinkat, folder, partial, 0);
    return error;
}

int transport_spool(const struct outgoing *message)
{
    struct wire_header header;
    if (!message->piece_count || !wire_get_header(message->pieces[0], &header))
        return -EINVAL;
    if (is_in_jail())
        return -EXDEV;
    if (exceeds_size_limit((uint64_t)header.size + WIRE_HEADER_SIZE))
        return -EFBIG;
    int folder = open_spool();
    if (folder < 0)
        return folder;
    int error = is_full(folder) ? -EDQUOT : publish(folder, header.id, message);
    system_close(folder);
    return error;
}
