#include "daemon/walker/last_words.h"

#include "daemon/walker/files.h"
#include "daemon/walker/symbols.h"
#include "lib/base/file.h"

/* glibc keeps it for debuggers: a pointer to a size and then the text. */
static void add_abort_message(struct modules modules, struct report *report)
{
    struct walked_module *libc = modules_at(modules, modules.target->entry);
    for (size_t i = 0; i < modules.count; i++) {
        struct span name = span_of(file_base_name(modules.items[i].file->path));
        if (span_starts(name, "libc.so.") || span_starts(name, "libc-2."))
            libc = &modules.items[i];
    }
    uint64_t variable = libc ? symbols_address_of(libc, "__abort_msg") : 0, message;
    char text[LAST_WORDS_SIZE];
    if (!variable || !target_read(modules.target, variable, &message, sizeof message) || !message ||
        !files_read_text(modules, message + sizeof(unsigned), text, sizeof text))
        return;
    for (size_t size = strlen(text); size && text[size - 1] == '\n';)
        text[--size] = '\0';
    note_add(report, "message", text);
}

void last_words_add(struct modules modules, struct report *report)
{
    add_abort_message(modules, report);
    if (signal_is_raised(&modules.target->signal))
        exception_add(modules, report);
}
