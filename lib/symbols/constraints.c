/* In a requires clause, "Q expression", the demangler takes a template parameter for a mere name,
 * such as T or T0. The function's parameters refer back to that, and so lose their types. The
 * clause itself is not printed. So it is written as something else that is not printed and adds no
 * substitution, but in which parameters are resolved: an empty pack that is constrained by
 * std::allocator<expression>. Only the demangler can tell where the expression starts and ends, so
 * the places are tried in turn. */
#include "lib/symbols/constraints.h"

#include <ctype.h>

#include "lib/base/span.h"
#include "lib/symbols/bounded_demanglers.h"

#define BEFORE_EXPRESSION "TkSaIX"
#define AFTER_EXPRESSION "EEJE"

enum {
    TRIES_MAX = 256
};

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static size_t count_unfilled(struct span text)
{
    size_t count = 0;
    for (const char *at = text.at; at < text.end; at++) {
        if (*at != 'T' || (at > text.at && is_in_word(at[-1])))
            continue;
        const char *end = at + 1;
        while (end < text.end && is_digit(*end))
            end++;
        count += end == text.end || !is_in_word(*end);
    }
    return count;
}

void constraints_fill_parameters(const char *name, size_t limit, struct buffer *out, size_t start)
{
    if (!strchr(name, 'Q') || out->failed)
        return;
    size_t unfilled = count_unfilled(span_between(out->data + start, out->data + out->size));
    AUTO_BUFFER struct buffer done = {0}, tried = {0}, readable = {0};
    const char *rest = name; /* what follows `done`, the rewritten start of the name */
    size_t tries = 0;
    for (const char *clause = name; unfilled && (clause = strchr(clause + 1, 'Q'));) {
        for (const char *end = clause; (end = strchr(end + 1, 'E')) && tries++ < TRIES_MAX;) {
            buffer_clear(&tried);
            buffer_clear(&readable);
            buffer_printf(&tried, "%s%.*s" BEFORE_EXPRESSION "%.*s" AFTER_EXPRESSION "%s",
                          buffer_text(&done), (int)(clause - rest), rest, (int)(end - clause - 1),
                          clause + 1, end);
            if (!llvm_demangle(buffer_text(&tried), limit, &readable) || readable.failed ||
                count_unfilled(buffer_span(&readable)) >= unfilled)
                continue;
            unfilled = count_unfilled(buffer_span(&readable));
            out->size = start;
            buffer_add_span(out, buffer_span(&readable));
            buffer_clear(&done);
            buffer_add(&done, tried.data, tried.size - strlen(end));
            clause = rest = end;
            break;
        }
    }
}
