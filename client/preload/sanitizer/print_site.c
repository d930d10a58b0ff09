#include "client/preload/sanitizer/print_site.h"

#include "client/preload/sanitizer/print_site_decoder.h"

#if defined(__aarch64__)
static const struct decoder *const decoder = &decoder_aarch64;
#else
static const struct decoder *const decoder = &decoder_x86_64;
#endif

enum {
    CALL_COUNT = 3,
    WRITE_PROLOGUE_SIZE = 48,
};

static bool is_inside(struct bytes code, uintptr_t address, size_t size)
{
    return code.size >= size && address - (uintptr_t)code.data <= code.size - size;
}

static bool read_calls_before(struct bytes code, const uint8_t *load, struct print_site *site)
{
    struct decoded_call calls[CALL_COUNT];
    const uint8_t *end = load;
    for (size_t i = CALL_COUNT; i--; end = calls[i].start)
        if (!decoder->read_last_call((struct bytes){code.data, (size_t)(end - code.data)},
                                     &calls[i]))
            return false;
    site->first_call = (uintptr_t)calls[0].call;
    site->size = (size_t)(calls[2].call - calls[0].call);
    site->write = calls[0].target;
    site->remove_colours = calls[1].target;
    if (!is_inside(code, site->write, WRITE_PROLOGUE_SIZE) ||
        !is_inside(code, site->remove_colours, 1))
        return false;
    /* RawWrite does nothing but call a method of that variable. */
    site->report_file = decoder->find_passed_variable(
        (struct bytes){(const uint8_t *)site->write, WRITE_PROLOGUE_SIZE});
    return site->report_file;
}

bool print_site_find(struct bytes code, struct cursor *part, struct print_site *site)
{
    for (const uint8_t *load; (load = decoder->find_tested_load(*part, &site->callback));) {
        part->at = load + 1;
        if (read_calls_before(code, load, site))
            return true;
    }
    return false;
}

void print_site_make_patch(const struct print_site *site, uintptr_t function,
                           uint8_t patch[PRINT_SITE_PATCH_MAX])
{
    decoder->put_call(&(struct wire_writer){patch, PRINT_SITE_PATCH_MAX, 0}, function, site->size);
}

bool print_site_is_patched(const uint8_t *first_call)
{
    return decoder->is_our_call(first_call);
}

uintptr_t print_site_find_stored_variable(struct bytes function)
{
    uintptr_t variable;
    return decoder->count_stores(function, &variable) == 1 ? variable : 0;
}
