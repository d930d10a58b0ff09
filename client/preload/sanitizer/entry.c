/* The functions that the sanitizers' runtimes look for. A runtime that finds some of the
 * symbolizer's and not others hangs or crashes. */
#include <libiberty/demangle.h>

#include "client/preload/sanitizer/hooks.h"
#include "client/preload/sanitizer/interface.h"

#define CALLER ((uintptr_t)__builtin_return_address(0))

static const struct hooks *active(void)
{
    return &symd_preloaded_hooks_2 ? symd_preloaded_hooks_2 : &hooks;
}

EXPORTED bool __sanitizer_symbolize_code(const char *module, uint64_t offset, char *out,
                                         int capacity)
{
    return active()->symbolize(CALLER, WIRE_QUERY_CODE, module, offset, out, (size_t)capacity);
}

EXPORTED bool __sanitizer_symbolize_data(const char *module, uint64_t offset, char *out,
                                         int capacity)
{
    return active()->symbolize(CALLER, WIRE_QUERY_DATA, module, offset, out, (size_t)capacity);
}

/* Only HWASan asks for the variables of a frame. */
EXPORTED bool __sanitizer_symbolize_frame(const char *module, uint64_t offset, char *out,
                                          int capacity)
{
    return active()->symbolize(CALLER, WIRE_QUERY_FRAME, module, offset, out, (size_t)capacity);
}

EXPORTED void __sanitizer_symbolize_flush(void)
{
}

EXPORTED bool __sanitizer_symbolize_set_demangle(bool on)
{
    active()->set_query_flag(WIRE_QUERY_NO_DEMANGLE, !on);
    return true;
}

EXPORTED bool __sanitizer_symbolize_set_inline_frames(bool on)
{
    active()->set_query_flag(WIRE_QUERY_NO_INLINES, !on);
    return true;
}

static void add_piece(const char *piece, size_t size, void *writer)
{
    wire_put_bytes(writer, piece, size);
}

/* Older runtimes take the result for the size that is needed, and newer ones, whose buffer is
 * large, for a bool. All of them print the buffer, so a name that is not mangled is copied. */
EXPORTED int __sanitizer_symbolize_demangle(const char *name, char *out, int capacity)
{
    struct wire_writer writer = {(uint8_t *)out, (size_t)capacity, 0};
    if (!cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_TYPES, add_piece, &writer)) {
        writer.size = 0;
        wire_put_bytes(&writer, name, __builtin_strlen(name));
    }
    wire_put_integer(&writer, 0, 1);
    out[capacity - 1] = '\0';
    return writer.size > writer.capacity ? (int)writer.size | 1 : 1;
}

/* A preload gets this only from a runtime that is a shared library. */
EXPORTED void __sanitizer_on_print(const char *text)
{
    active()->on_print(CALLER, text);
}
