#include "lib/log/dialect/dialects.h"

#include <ctype.h>
#include <signal.h>

#include "proto/identity.h"

void dialect_take_build_id(struct span *text, struct place *place)
{
    struct span rest = *text;
    if (!span_skip(&rest, " (BuildId: "))
        return;
    struct span digits = {rest.at, rest.at};
    while (digits.end != rest.end && isxdigit((unsigned char)*digits.end))
        digits.end++;
    rest.at = digits.end;
    if (span_size(digits) % 2 == 0 && span_size(digits) <= 2 * BUILD_ID_MAX &&
        span_skip(&rest, ")")) {
        place->build_id = digits;
        *text = rest;
    }
}

bool dialect_take_return_address(struct log_line *line, struct span *before)
{
    const char *open = span_find_last(line->text, "[0x");
    struct span rest = {open ? open + 1 : line->text.end, line->text.end};
    if (!open || !span_take_hex(&rest, &line->place.address) || !span_skip(&rest, "]") ||
        line->place.address < PAGE_SIZE_MIN)
        return false;
    line->start = open;
    line->place.has_address = line->place.is_return = true;
    line->place.base = BASE_NONE;
    line_add_names_at(line, rest.at, rest.at);
    *before = span_between(line->text.at, open);
    before->end -= span_ends(*before, " ");
    return true;
}

const char *dialect_last_word(struct span text)
{
    for (const char *separator = " \t\""; *separator; separator++) {
        const char *found =
            span_is_empty(text) ? NULL : memrchr(text.at, *separator, span_size(text));
        text.at = found ? found + 1 : text.at;
    }
    return text.at;
}

/* A time can end with a letter, as in 03:04:05Z. */
bool dialect_ends_with_prose(struct span text)
{
    text = span_trim(text);
    return span_size(text) >= 2 && isalpha((unsigned char)text.end[-1]) && !is_digit(text.end[-2]);
}

struct span dialect_signal_kind(struct span text)
{
    for (int number = 1; number <= SIGSYS; number++)
        if (sigdescr_np(number) && span_is(text, sigdescr_np(number)))
            return span_of(sigabbrev_np(number));
    span_skip(&text, "SIG");
    return text;
}

void dialect_note_function(struct log_line *line, struct span function)
{
    struct frame_line *frame = &line->frame;
    span_skip(&function, "__");
    frame->is_signal_return |=
        span_is(function, "restore_rt") || span_is(function, "kernel_rt_sigreturn");
    frame->frames_to_end = span_is(function, "libc_start_main")                        ? 2
                           : span_is(function, "clone") || span_is(function, "clone3") ? 1
                                                                                       : 0;
}
