#include "client/preload/sanitizer/description.h"

#include "client/preload/common/abort_message.h"
#include "client/preload/sanitizer/modules.h"
#include "lib/raw/confinement.h"
#include "lib/raw/process.h"
#include "lib/raw/system_call.h"
#include "proto/places.h"
#include "proto/run.h"

enum {
    /* The modules that do not fit go with the next message. Only the pages in use take memory. */
    MODULES_END = RUN_MESSAGE_MAX - 64 * 1024,
    BUFFER_SIZE = 8 * WIRE_STRING_MAX,
    ABORT_MESSAGE_SIZE = 2048,
};

static uint8_t *buffer;
static uint32_t serial;     /* of the last description of the process */
static size_t module_count; /* since then */

bool description_begin(struct wire_writer *message, const uint8_t id[WIRE_ID_SIZE])
{
    if (!buffer && !(buffer = system_map(BUFFER_SIZE)))
        return false;
    *message = (struct wire_writer){buffer, BUFFER_SIZE, 0};
    wire_put_header(message, WIRE_SUBMIT, id);
    return true;
}

/* The function came to gcc's runtimes in the release that changed their SUMMARY. */
static const char *name_origin(struct runtime *runtime)
{
    if (!runtime_is_gcc(runtime))
        return RUNTIME_CLANG;
    return dynamic_find(&runtime->dynamic, "__sanitizer_get_dtls_size") ? RUNTIME_NEWER_GCC
                                                                        : RUNTIME_GCC;
}

void description_add_process(struct wire_writer *message, struct runtime *runtime)
{
    serial++;
    module_count = 0;
    if (*runtime->options.strip_path_prefix)
        wire_put_pair(message, WIRE_NOTE, "strip_path_prefix", runtime->options.strip_path_prefix);
    wire_put_pair(message, WIRE_NOTE, RUNTIME_NOTE, name_origin(runtime));
    char memory[ABORT_MESSAGE_SIZE];
    struct phrase words = phrase_over(memory, sizeof memory);
    abort_message_add(&words);
    if (words.size)
        wire_put_pair(message, WIRE_NOTE, "message", memory);
    process_put_record(message, (uint32_t)confinement_pid());
}

size_t description_add_modules(struct wire_writer *message, int fds[WIRE_DESCRIPTORS_MAX])
{
    size_t fd_count = 0;
    for (struct known_module *module = NULL;
         message->size < MODULES_END && (module = modules_next(module));) {
        if (module->sent_in == serial)
            continue;
        module->sent_in = serial;
        int fd =
            modules_put(message, module, module_count++, fds && fd_count < WIRE_DESCRIPTORS_MAX);
        if (fds && fd >= 0)
            fds[fd_count++] = fd;
    }
    return fd_count;
}

void description_end_with_log(struct wire_writer *message, size_t size)
{
    wire_put_integer(message, WIRE_LOG, 2);
    wire_put_integer(message, size, 4);
}
