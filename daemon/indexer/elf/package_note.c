#include "daemon/indexer/elf/package_note.h"

#include <string.h>

#define OWNER "FDO"
#define TYPE UINT32_C(0xcafe1a7e)

enum {
    NOTE_SIZE_MAX = 4096
};

const char *package_note_find(struct image *image)
{
    struct cursor note = image_cursor(image, image_find_section(image, ".note.package"));
    uint32_t owner_size = cursor_u32(&note);
    uint32_t size = cursor_u32(&note);
    uint32_t type = cursor_u32(&note);
    struct bytes owner = cursor_bytes(&note, sizeof OWNER);
    if (note.failed || owner_size != sizeof OWNER || memcmp(owner.data, OWNER, sizeof OWNER) != 0 ||
        type != TYPE || size > NOTE_SIZE_MAX)
        return NULL;
    /* Some linkers leave the closing NUL out of the size. */
    const char *text = cursor_string(&note);
    return !note.failed && strlen(text) <= size ? text : NULL;
}
