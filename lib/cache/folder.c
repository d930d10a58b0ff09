#include "lib/cache/folder.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"

enum {
    KEY_TIME_START = KEY_TEXT_SIZE - sizeof "ffffffff"
};

struct cache_key cache_key_of(const void *data, size_t size)
{
    uint8_t digest[HASH_WIDE_SIZE];
    hash_bytes_wide(data, size, digest);
    struct cache_key key;
    hex_encode(digest, sizeof digest, key.text);
    return key;
}

void cache_key_set_time(struct cache_key *key, uint64_t modified_ns)
{
    snprintf(key->text + KEY_TIME_START, sizeof key->text - KEY_TIME_START, "%08x",
             (uint32_t)(modified_ns / 1000000000));
}

uint32_t cache_key_time(const char *name)
{
    return strlen(name) > KEY_TIME_START ? (uint32_t)strtoul(name + KEY_TIME_START, NULL, 16) : 0;
}

struct folder_path folder_path(const char *folder, const char *name, const char *suffix)
{
    struct folder_path path;
    path.text[0] = '\0';
    if (strlen(folder) + 1 + strlen(name) + strlen(suffix) < sizeof path.text)
        stpcpy(stpcpy(stpcpy(stpcpy(path.text, folder), "/"), name), suffix);
    return path;
}

struct folder_path folder_debug_path(const char *root, const struct build_id *id)
{
    char digits[BUILD_ID_TEXT_SIZE] = {0}, name[BUILD_ID_TEXT_SIZE + sizeof ".build-id//"];
    hex_encode(id->bytes, id->size, digits);
    snprintf(name, sizeof name, ".build-id/%.2s/%s", digits, digits + 2);
    return folder_path(root, name, SUFFIX_DEBUG);
}

struct folder_path folder_of_label(const char *label)
{
    struct folder_path written, resolved;
    _Static_assert(sizeof resolved.text >= PATH_MAX, "realpath needs the room");
    int length = (int)(file_base_name(label) - label);
    snprintf(written.text, sizeof written.text, "%.*s", length > 1 ? length - 1 : 1,
             length ? label : ".");
    if (!*label)
        written.text[0] = '\0';
    return realpath(written.text, resolved.text) ? resolved : written;
}

int folder_lock(const char *folder, const char *name, bool wait)
{
    struct folder_path path = folder_path(folder, name, SUFFIX_LOCK);
    for (;;) {
        AUTO_CLOSE int lock = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        struct stat status;
        if (lock < 0 || flock(lock, LOCK_EX | (wait ? 0 : LOCK_NB)) < 0 || fstat(lock, &status) < 0)
            return negative_errno();
        /* The last holder removed the file, and a lock on a removed file excludes nobody. */
        if (file_stamp_at(path.text).inode == status.st_ino)
            return take_fd(&lock);
    }
}

void folder_unlock(const char *folder, const char *name, int lock)
{
    if (lock < 0)
        return;
    struct folder_path path = folder_path(folder, name, SUFFIX_LOCK);
    /* The lock may have been taken from a holder that was suspended. */
    struct stat status;
    if (fstat(lock, &status) == 0 && file_stamp_at(path.text).inode == status.st_ino)
        unlink(path.text);
    close(lock);
}

int folder_open_locked(const char *path, void *content, size_t size, bool *is_whole)
{
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
    *is_whole = false;
    AUTO_CLOSE int fd = open(path, flags, 0600);
    if (fd < 0)
        return negative_errno();
    int error = flock(fd, LOCK_EX) < 0 ? negative_errno() : 0;
    *is_whole = pread(fd, content, size, 0) == (ssize_t)size;
    if (error != -EINTR)
        return error < 0 ? error : take_fd(&fd);
    cleanup_close(&fd);
    unlink(path);
    if ((fd = open(path, flags, 0600)) < 0 || flock(fd, LOCK_EX) < 0)
        return negative_errno();
    return take_fd(&fd);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static bool is_under(const char *path, const char *root)
{
    size_t length = root ? strlen(root) : 0;
    return root && strncmp(path, root, length) == 0 && path[length] == '/';
}

int folder_count_current(const struct parts *parts, const char *fetched_root)
{
    int count = 0, found = 0;
    for (size_t part = 0; part < parts->count && found == 0; part++) {
        struct index_search search;
        for (size_t i = 0; (found = index_get_search(parts->items[part], i, &search)) > 0; i++) {
            struct file_stamp now = file_stamp_at(search.path);
            bool evicted = !now.inode && is_under(search.path, fetched_root);
            if (!evicted && !file_stamp_equal(&now, &search.stamp))
                return -1;
            count++;
        }
    }
    return found < 0 ? -1 : count;
}

static bool was_found_elsewhere(struct index *index, const struct build_id *id)
{
    const struct index_info *info = index_info(index);
    if (build_id_equal(id, &info->build_id))
        return info->has_lines;
    struct index_search search;
    for (size_t i = 0; index_get_search(index, i, &search) > 0; i++)
        if (search.outcome == SEARCH_USED && build_id_equal(&search.wanted, id))
            return true;
    return false;
}

bool folder_index_wants(struct index *index, const char *fetched_root, size_t *number,
                        struct index_search *search)
{
    while (fetched_root && index_get_search(index, (*number)++, search) > 0)
        if (search->outcome != SEARCH_USED && search->wanted.size &&
            is_under(search->path, fetched_root) && !was_found_elsewhere(index, &search->wanted))
            return true;
    return false;
}
