#include "lib/log/dialect/sanitizer_kind.h"

#include <ctype.h>

#include "lib/base/cleanup.h"

enum {
    KIND_MAX = 80
};

struct kind_rule {
    const char *start; /* of the message */
    const char *later; /* more that it must have, or NULL */
    const char *kind;
};

/* The errors whose message does not start with their name. */
static const struct kind_rule error_rules[] = {
    {"detected memory leaks", NULL, "memory leak"},
    {"attempting double-free", NULL, "double-free"},
    {"attempting free on", NULL, "bad-free"},
    {"attempting to call malloc_usable_size", NULL, "bad-malloc_usable_size"},
    {"attempting to call __sanitizer_get", NULL, "bad-__sanitizer_get_allocated_size"},
    {"bad parameters to", NULL, "bad-__sanitizer_annotate_contiguous_container"},
    {"requested allocation size", NULL, "allocation-size-too-big"},
    {"calloc parameters overflow", NULL, "calloc-overflow"},
    {"reallocarray parameters overflow", NULL, "reallocarray-overflow"},
    {"pvalloc parameters overflow", NULL, "pvalloc-overflow"},
    {"invalid allocation alignment", NULL, "invalid-allocation-alignment"},
    {"invalid alignment", "aligned_alloc", "invalid-aligned-alloc-alignment"},
    {"invalid alignment", "posix_memalign", "invalid-posix-memalign-alignment"},
    {"allocator is out of memory", NULL, "out-of-memory"},
    {"out of memory", NULL, "out-of-memory"},
    {"specified RSS limit exceeded", NULL, "rss-limit-exceeded"},
    {"CHECK failed", NULL, "CHECK failed"},
    {"timeout", NULL, "timeout"},
    {"deadly signal", NULL, "deadly signal"},
    {"fuzz target exited", NULL, "fuzz target exited"},
    {"fuzz target overwrites", NULL, "overwrites-const-input"},
};

/* The first that fits counts. */
static const struct kind_rule undefined_rules[] = {
    {"signed integer overflow", NULL, "signed-integer-overflow"},
    {"unsigned integer overflow", NULL, "unsigned-integer-overflow"},
    {"negation of", "cast to an unsigned type", "signed-integer-overflow"},
    {"negation of", NULL, "unsigned-integer-overflow"},
    {"division of", NULL, "signed-integer-overflow"},
    {"division by zero", NULL, "integer-divide-by-zero"},
    {"shift exponent", NULL, "invalid-shift-exponent"},
    {"left shift of", NULL, "invalid-shift-base"},
    {"index ", "out of bounds", "out-of-bounds-index"},
    {"execution reached an unreachable", NULL, "unreachable-call"},
    {"execution reached the end", NULL, "missing-return"},
    {"variable length array bound", NULL, "non-positive-vla-index"},
    {"load of value", "type 'bool'", "invalid-bool-load"},
    {"load of value", "type '_Bool'", "invalid-bool-load"},
    {"load of value", NULL, "invalid-enum-load"},
    {"call to function", NULL, "function-type-mismatch"},
    {"null pointer returned", NULL, "invalid-null-return"},
    {"null pointer passed", NULL, "invalid-null-argument"},
    {"passing zero to", NULL, "invalid-builtin-use"},
    {"implicit conversion", NULL, "implicit-conversion"},
    {"assumption of", NULL, "alignment-assumption"},
    {"control flow integrity", NULL, "cfi-bad-type"},
    {"applying zero offset", NULL, "nullptr-with-offset"},
    {"applying non-zero offset", "produced null", "nullptr-after-nonzero-offset"},
    {"applying non-zero offset", NULL, "nullptr-with-nonzero-offset"},
    {"", " overflowed to ", "pointer-overflow"},
    {"", "outside the range of representable", "float-cast-overflow"},
    {"", " misaligned address ", "misaligned-pointer-use"},
    {"", " with insufficient space ", "insufficient-object-size"},
    {"", " does not point to an object", "dynamic-type-mismatch"},
    {"", " null pointer of type", "null-pointer-use"},
    {"", NULL, "undefined-behavior"},
};

static const char *apply_rules(const struct kind_rule *rules, size_t count, struct span message)
{
    for (const struct kind_rule *rule = rules; rule < rules + count; rule++)
        if (span_starts(message, rule->start) && (!rule->later || span_find(message, rule->later)))
            return rule->kind;
    return NULL;
}

static struct span title_of(const struct header_line *header)
{
    struct span title = span_trim(header->title);
    if (header->form == FORM_UNDEFINED)
        return title;
    title = span_before(span_before(span_before(title, " at pc "), " (pc "), " (pid=");
    if (span_ends(title, ":"))
        title.end--;
    return title;
}

/* As in "heap-use-after-free" and "SEGV". */
static bool is_name(struct span word)
{
    bool has_lower_case = false;
    for (const char *at = word.at; at != word.end; at++)
        has_lower_case |= islower((unsigned char)*at) != 0;
    return span_find_char(word, '-') || !has_lower_case;
}

/* The words of a sentence up to the first that may vary between runs, or to a stop. */
static struct span steady_words(struct span sentence)
{
    struct span steady = {sentence.at, sentence.at};
    for (const char *at = sentence.at; at != sentence.end && at - sentence.at < KIND_MAX; at++) {
        if (!isalpha((unsigned char)*at) && !strchr("-_ ", *at))
            return strchr(",.:;!", *at) ? span_between(sentence.at, at) : steady;
        if (*at == ' ' || at + 1 == sentence.end)
            steady.end = at + (*at != ' ');
    }
    return steady;
}

void sanitizer_classify(struct header_line *header)
{
    struct span title = header->title = title_of(header), first_word = span_before(title, " ");
    const char *known = header->form == FORM_UNDEFINED
                            ? apply_rules(undefined_rules, COUNT_OF(undefined_rules), title)
                            : apply_rules(error_rules, COUNT_OF(error_rules), title);
    header->has_vague_kind = header->form == FORM_ERROR && !known && !is_name(first_word);
    if (header->form == FORM_THREAD)
        header->kind = span_before(title, " (");
    else if (header->has_vague_kind && !span_is_empty(steady_words(title)))
        header->kind = steady_words(title);
    else
        header->kind = known ? span_of(known) : span_before(first_word, ":");
    if (header->form == FORM_ERROR &&
        (span_is(header->tool, "libFuzzer") || span_is(header->kind, "memory leak")))
        header->form = FORM_SHORT;
}
