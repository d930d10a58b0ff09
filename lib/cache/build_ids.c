#include "lib/cache/build_ids.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"

#define LINKS_VERSION UINT64_C(0x32736469646d7973) /* "symdids2" in little-endian order */

static struct folder_path path_of(const char *folder, const struct build_id *id)
{
    char digits[BUILD_ID_TEXT_SIZE];
    return folder_path(folder, hex_encode(id->bytes, id->size, digits), SUFFIX_BUILD_ID);
}

static bool is_valid(const struct build_id_links *links)
{
    if (links->version != LINKS_VERSION || links->count > BUILD_ID_LINKS_MAX)
        return false;
    for (size_t i = 0; i < links->count; i++) {
        const char *key = links->links[i].key.text;
        uint8_t digest[HASH_WIDE_SIZE];
        if (key[KEY_TEXT_SIZE - 1] || !hex_decode(key, KEY_TEXT_SIZE - 1, digest))
            return false;
    }
    return true;
}

static void clear_if_unusable(struct build_id_links *links, bool is_whole)
{
    if (!is_whole || !is_valid(links)) {
        memset(links, 0, sizeof *links);
        links->version = LINKS_VERSION;
    }
}

void build_id_links_read(const char *folder, const struct build_id *id,
                         struct build_id_links *links)
{
    struct folder_path path = path_of(folder, id);
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path.text, O_NOFOLLOW);
    clear_if_unusable(links, fd >= 0 && pread(fd, links, sizeof *links, 0) == sizeof *links);
}

static void put_first(struct build_id_links *links, const struct build_id_link *link)
{
    size_t place = 0;
    while (place < links->count && strcmp(links->links[place].key.text, link->key.text) != 0)
        place++;
    if (place == BUILD_ID_LINKS_MAX)
        place--;
    else if (place == links->count)
        links->count++;
    memmove(links->links + 1, links->links, place * sizeof *link);
    links->links[0].key = link->key;
    links->links[0].kind = link->kind;
    links->links[0].stamp = link->stamp;
}

/* The first checksum to be seen is kept. */
static bool differs(uint64_t *known, uint64_t seen)
{
    *known = *known ?: seen;
    return seen && seen != *known;
}

void build_id_links_add(const char *folder, const struct index_info *info,
                        const struct build_id_link *link)
{
    if (!info->build_id.size)
        return;
    struct folder_path path = path_of(folder, &info->build_id);
    struct build_id_links links;
    bool is_whole;
    AUTO_CLOSE int fd = folder_open_locked(path.text, &links, sizeof links, &is_whole);
    if (fd < 0)
        return;
    clear_if_unusable(&links, is_whole);
    links.ambiguous |= differs(&links.code_sample, info->code_sample);
    links.ambiguous |= differs(&links.code_checksum, info->code_checksum);
    put_first(&links, link);
    file_write_all(fd, &links, sizeof links);
}
