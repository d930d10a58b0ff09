#include "lib/base/secrets.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    /* Only so much of a name or a word is compared with a pattern. */
    COMPARED_SIZE_MAX = 1023
};

/* The daemon reads its settings again while another thread finishes a report. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer lists[SECRET_VALUE + 1]; /* with a NUL after each pattern */
static atomic_bool has_patterns;
static void (*deferred_load)(void);

static void set_list(struct buffer *list, const char *patterns)
{
    buffer_clear(list);
    for (struct span rest = span_of(patterns), pattern; span_take_part(&rest, ",", &pattern);) {
        buffer_add_span(list, pattern);
        buffer_add_char(list, '\0');
    }
}

void secrets_set_patterns(const char *names, const char *values)
{
    pthread_mutex_lock(&lock);
    set_list(&lists[SECRET_NAME], names);
    set_list(&lists[SECRET_VALUE], values);
    has_patterns = *names || *values;
    pthread_mutex_unlock(&lock);
}

void secrets_defer_patterns(void (*load)(void))
{
    deferred_load = load;
}

static bool is_listed(enum secret_part part, struct stretch stretch)
{
    struct span span = span_between(stretch.at, stretch.end);
    while (part == SECRET_NAME && span_skip(&span, "-"))
        continue;
    char text[COMPARED_SIZE_MAX + 1];
    size_t size = span_size(span) < COMPARED_SIZE_MAX ? span_size(span) : COMPARED_SIZE_MAX;
    memcpy(text, span.at, size);
    text[size] = '\0';
    pthread_mutex_lock(&lock);
    const struct buffer *list = &lists[part];
    /* Without memory for the patterns, anything may be a secret. */
    bool matches = list->failed;
    for (size_t at = 0; at < list->size && !matches; at += strlen(list->data + at) + 1)
        matches = fnmatch(list->data + at, text, part == SECRET_NAME ? FNM_CASEFOLD : 0) == 0;
    pthread_mutex_unlock(&lock);
    return matches;
}

secret_patterns *secrets_patterns(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (deferred_load)
        pthread_once(&once, deferred_load);
    return has_patterns ? is_listed : NULL;
}

bool secrets_mask(struct buffer *out, struct span text, enum secret_syntax syntax)
{
    struct secret_search search = {
        .text = {text.at, text.end}, .syntax = syntax, .is_listed = secrets_patterns()};
    const char *copied = text.at;
    for (struct stretch secret; secret_search_next(&search, &secret);) {
        if (span_is(span_between(secret.at, secret.end), SECRET_MASK))
            continue;
        buffer_add_span(out, span_between(copied, secret.at));
        buffer_add_text(out, SECRET_MASK);
        copied = secret.end;
    }
    if (copied == text.at)
        return false;
    buffer_add_span(out, span_between(copied, text.end));
    return true;
}

void secrets_add_masked(struct buffer *out, struct span text, enum secret_syntax syntax)
{
    if (!secrets_mask(out, text, syntax))
        buffer_add_span(out, text);
}

void secrets_mask_buffer(struct buffer *text, enum secret_syntax syntax)
{
    struct buffer masked = {.failed = text->failed};
    if (secrets_mask(&masked, buffer_span(text), syntax)) {
        buffer_deinit(text);
        *text = masked;
    }
}
