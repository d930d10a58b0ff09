#include "lib/log/missing.h"

#include "lib/symbols/demangle.h"

enum {
    NAME_SIZE_MAX = 4096
};

struct span missing_program_name(const struct report *report)
{
    return span_of(*report->process.program ? report->process.program : "(program)");
}

/* Linux puts libraries at the top of the address space, which has 47 bits or 48. */
static bool is_among_libraries(uint64_t address)
{
    return address >> 44 == 0x7 || address >> 44 == 0xf;
}

bool missing_give_module(const struct report *report, struct place *place)
{
    if (span_is_empty(place->module)) {
        if (is_among_libraries(place->address))
            return false;
        place->module = missing_program_name(report);
    }
    /* The name is all that counts then, so the frames of one module need no common bias. */
    if (!span_is_empty(place->function) && (place->base == BASE_SYMBOL || place->base == BASE_NONE))
        place->has_address = false;
    /* Of a module that can be loaded anywhere, only the position in a page lasts. */
    else if (place->base == BASE_NONE)
        place->offset =
            place->address > UINT32_MAX ? place->address % PAGE_SIZE_MIN : place->address;
    return true;
}

const char *missing_function_name(struct report *report, struct span function)
{
    size_t size = span_size(function) < NAME_SIZE_MAX ? span_size(function) : NAME_SIZE_MAX;
    const char *name = report_copy_text(report, function.at, size);
    AUTO_BUFFER struct buffer readable = {0};
    return demangle(name, DEMANGLE_FULL, &readable)
               ? report_copy_text(report, readable.data, readable.size)
               : name;
}
