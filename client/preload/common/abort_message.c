#include "client/preload/common/abort_message.h"

#include "client/preload/common/dynamic.h"
#include "lib/raw/module.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

struct abort_message {
    unsigned mapping_size;
    char text[];
};

/* The search starts at the program, since the hooks can be linked into a library after libc. */
static const struct abort_message *find_message(void)
{
    struct loaded_module program;
    if (!module_find(startup_value(STARTUP_ENTRY), &program))
        return NULL;
    for (const struct link_map *map = program.link_map; map; map = map->l_next) {
        if (!phrase_find(map->l_name, "/libc.so."))
            continue;
        struct dynamic dynamic;
        dynamic_init(&dynamic, map);
        uintptr_t variable = dynamic_address(&dynamic, "__abort_msg");
        if (variable)
            return *(const struct abort_message *const *)variable;
    }
    return NULL;
}

void abort_message_add(struct phrase *text)
{
    const struct abort_message *message = find_message();
    if (message && system_is_readable((uintptr_t)message))
        phrase_add(text, message->text);
    while (text->size && text->text[text->size - 1] == '\n')
        text->text[--text->size] = '\0';
}
