/* The kernel's line about a fault in a process, on x86:
 *
 *     app[77]: segfault at 0 ip 0000000000401136 sp 00007ffd2f7320e0 error 4 in app[401000+1000]
 *     traps: app[77] trap int3 ip:401136 sp:7ffd2f7320e0 error:0 in app[1136,401000+1000]
 *
 * The brackets hold the start and the size of the mapping, which is the module's code and not all
 * of it. Newer kernels put the instruction's offset in the file before those. The next line has the
 * code there:
 *
 *     Code: 48 89 7d f8 48 8b 45 f8 <8b> 00 5d c3 */
#include "lib/log/dialect/dialects.h"

/* "START+SIZE]" or "OFFSET,START+SIZE]" */
static bool take_range(struct span *text, struct place *place)
{
    struct span rest = *text;
    uint64_t start;
    if (!span_take_hex_digits(&rest, &start))
        return false;
    place->base = span_skip(&rest, ",") ? BASE_FILE : BASE_CODE_MAPPING;
    place->offset = place->base == BASE_FILE ? start : place->address - start;
    if ((place->base == BASE_FILE && !span_take_hex_digits(&rest, &start)) ||
        !span_skip(&rest, "+") || !span_take_hex_digits(&rest, &place->mapping_size))
        return false;
    *text = rest;
    return true;
}

/* The name can have brackets of its own. */
static bool read_mapping(struct span *text, struct place *place)
{
    if (!span_skip_past(text, " in "))
        return false;
    for (struct span name = *text; span_skip_past(text, "[");) {
        name.end = text->at - 1;
        if (take_range(text, place)) {
            place->module = name;
            return true;
        }
    }
    return false;
}

bool kernel_read_code(struct span text, struct kernel_code *code)
{
    *code = (struct kernel_code){.fault = SIZE_MAX};
    if (!span_skip_past(&text, "Code:"))
        return false;
    for (uint64_t byte; code->count < sizeof code->bytes && span_skip(&text, " ");) {
        if (span_skip(&text, "<"))
            code->fault = code->count;
        if (!span_take_hex_digits(&text, &byte) || byte > UINT8_MAX)
            break;
        span_skip(&text, ">");
        code->bytes[code->count++] = (uint8_t)byte;
    }
    return code->fault < code->count;
}

static bool read_fault(struct log_line *line)
{
    struct header_line *header = &line->header;
    struct place *place = &line->place;
    const char *ip = span_find(line->text, " ip ") ?: span_find(line->text, " ip:");
    const char *open = ip ? span_find_last(span_between(line->text.at, ip), "[") : NULL;
    if (!open)
        return false;
    struct span cause = {open + 1, ip}, rest = {ip + strlen(" ip "), line->text.end};
    uint64_t pid;
    if (!span_take_decimal(&cause, &pid) ||
        !(span_skip(&cause, "]: ") || span_skip(&cause, "] ")) ||
        !span_take_hex_digits(&rest, &place->address) || !span_starts(rest, " sp"))
        return false;
    line->start = dialect_last_word(span_between(line->text.at, open));
    span_skip(&cause, "trap ");
    *header =
        (struct header_line){FORM_ONE_LINE, (uint32_t)pid, .title = cause,
                             .kind = span_starts(cause, "segfault") ? span_of("SEGV") : cause};
    place->has_address = true;
    place->is_return = span_is(cause, "int3"); /* the address is that of the next instruction */
    place->is_exact = !place->is_return;
    if (read_mapping(&rest, place))
        line_add_names_at(line, rest.at, span_trim(line->text).end);
    return true;
}

const struct dialect kernel_dialect = {
    "kernel", (const struct line_rule[]){{LINE_HEADER, read_fault, {"segfault at ", " ip:"}}, {0}}};
