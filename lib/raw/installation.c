#include "lib/raw/installation.h"

#include "lib/raw/module.h"
#include "lib/raw/phrase.h"
#include "lib/raw/settings.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

static bool is_beside(struct phrase *folder, const char *relative)
{
    phrase_add(folder, "/../");
    phrase_add(folder, relative);
    return *folder->text == '/' && !folder->cut &&
           SYSTEM_CALL(faccessat, AT_FDCWD, folder->text, X_OK) == 0;
}

bool installation_find(const char *relative, char path[PATH_MAX])
{
    struct loaded_module own;
    if (startup_value(STARTUP_SECURE) || !module_find((uintptr_t)installation_find, &own))
        return false;
    module_identify_file(&own, path);
    struct phrase folder = {path, PATH_MAX, own.wire.path.size, false};
    while (folder.size && path[folder.size] != '/')
        folder.size--;
    if (is_beside(&folder, relative))
        return true;
    for (const char *list = settings_find(environ, "PATH="); phrase_take_item(&list, ":", &folder);)
        if (is_beside(&folder, relative))
            return true;
    return false;
}
