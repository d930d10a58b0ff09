#include "daemon/server/set_aside.h"

#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/log.h"
#include "lib/store/sync.h"

/* `path` is that of the folder, and becomes that of the file. */
static int save(struct buffer *path, struct bytes bytes)
{
    AUTO_CLOSE int folder = path->failed ? -ENOMEM : file_make_directory(buffer_text(path));
    if (folder < 0)
        return folder;
    /* Named after its content, so that doing this again after a crash makes no second copy. */
    buffer_printf(path, "/%016" PRIx64, hash_bytes(bytes.data, bytes.size));
    if (path->failed)
        return -ENOMEM;
    int error = file_save(AT_FDCWD, buffer_text(path), bytes.data, bytes.size);
    if (error < 0 || (error = sync_path(AT_FDCWD, buffer_text(path))) < 0)
        return error;
    return sync_folder_and_parents(folder);
}

int set_aside_bytes(struct server *server, struct bytes bytes, const char *why)
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/" STORE_SET_ASIDE_NAME, server->paths->state);
    int error = save(&path, bytes);
    if (error < 0)
        return log_error(error, "cannot set aside a report (%s)", why);
    server->statistics.set_aside++;
    log_message("set aside %s: %s", buffer_text(&path), why);
    return 0;
}
