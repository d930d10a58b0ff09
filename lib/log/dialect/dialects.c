#include "lib/log/dialect/dialects.h"

#include <ctype.h>
#include <limits.h>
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

const char *dialect_open_parenthesis(struct span text)
{
    size_t depth = 0;
    for (const char *at = text.end; at != text.at;) {
        if (*--at == ')')
            depth++;
        else if (*at == '(' && !depth--)
            return at;
    }
    return NULL;
}

static bool is_rooted(struct span word)
{
    return span_starts(word, "/") || span_starts(word, "./") || span_starts(word, "../");
}

/* The path starts at the last word that looks like the start of one, and else at the last word. */
void dialect_read_path(struct log_line *line, struct span text)
{
    struct span label = text;
    label.at = span_size(text) > PATH_MAX ? text.end - PATH_MAX : text.at;
    line->start = dialect_last_word(label);
    for (const char *at = line->start; !span_ends(span_between(label.at, at), ": "); at--) {
        bool starts_word = at == label.at || strchr(" \t\"", at[-1]);
        if (starts_word && is_rooted(span_between(at, label.end))) {
            line->start = at;
            break;
        }
        if (at == label.at || at[-1] == '"')
            break;
    }
    line->place.module = span_between(line->start, text.end);
    line->place.label = label;
}

struct span dialect_before_names(struct span text)
{
    struct span before = span_before(text, " in "), file;
    if (before.end == text.end)
        return text;
    struct span tail = span_trim(span_between(before.end, text.end));
    if (span_ends(tail, " (inlined)") || span_split_location(tail, &file))
        return before;
    /* What is left is a function without a file, or more of the path. */
    tail = span_between(span_find_last(text, " in "), text.end);
    bool is_path = span_find_char(tail, '/') || span_find(tail, ".so") || span_find(tail, "+0x") ||
                   span_find(tail, " (BuildId: ");
    return is_path ? text : span_between(text.at, tail.at);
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
