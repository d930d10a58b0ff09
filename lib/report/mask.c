#include "lib/report/mask.h"

#include "lib/base/escape.h"
#include "lib/base/json_pieces.h"
#include "lib/base/secrets.h"
#include "lib/base/timestamp.h"
#include "lib/raw/secret_records.h"

static void mask_text(struct report *report, const char **text, enum secret_syntax syntax)
{
    AUTO_BUFFER struct buffer masked = {0};
    if (secrets_mask(&masked, span_of(*text), syntax))
        *text = arena_copy_buffer(&report->arena, &masked);
}

/* The words are searched together, since an option's value can be the next one. */
static void mask_words(struct report *report, const char **words, size_t count)
{
    AUTO_BUFFER struct buffer joined = {0}, masked = {0};
    for (size_t i = 0; i < count; i++)
        buffer_add(&joined, words[i], strlen(words[i]) + 1);
    if (secrets_mask(&masked, buffer_span(&joined), SECRETS_IN_WORDS) && !masked.failed) {
        const char *word = arena_copy_text(&report->arena, masked.data, masked.size);
        for (size_t i = 0; i < count && !report->arena.failed; i++, word += strlen(word) + 1)
            words[i] = word;
    }
    report->arena.failed |= joined.failed || masked.failed;
}

void report_mask(struct report *report)
{
    struct report_process *process = &report->process;
    mask_words(report, process->arguments, process->argument_count);
    mask_words(report, process->variables, process->variable_count);
    mask_text(report, &report->test, SECRETS_IN_COMMAND);
    mask_text(report, &process->program, SECRETS_IN_PROSE);
    mask_text(report, &report->title, SECRETS_IN_PROSE);
    mask_text(report, &report->kind, SECRETS_IN_PROSE);
    for (size_t i = 0; i < report->note_count; i++)
        mask_text(report, &report->notes[i].value, SECRETS_IN_PROSE);
    for (size_t i = 0; i < report->stack_count; i++)
        mask_text(report, &report->stacks[i].title, SECRETS_IN_PROSE);
    for (size_t i = 0; i < report->thread_count; i++)
        mask_text(report, &report->threads[i].name, SECRETS_IN_PROSE);
    AUTO_BUFFER struct buffer log = {0};
    if (secrets_mask(&log, span_over(report->log), SECRETS_IN_PROSE))
        report_set_log(report, buffer_bytes(&log));
    report->arena.failed |= log.failed;
}

void report_mask_message(struct bytes message)
{
    if (message.size > WIRE_HEADER_SIZE)
        secrets_overwrite_records((uint8_t *)message.data + WIRE_HEADER_SIZE,
                                  message.size - WIRE_HEADER_SIZE, secrets_patterns());
}

/* A copy of some JSON, in which values are replaced from its start to its end. */
struct rewrite {
    const char *copied; /* the original has been copied up to here */
    struct buffer out, text, masked;
};

static void start_replacement(struct rewrite *rewrite, struct span value)
{
    buffer_add_span(&rewrite->out, span_between(rewrite->copied, value.at));
    rewrite->copied = value.end;
}

static void rewrite_text(struct rewrite *rewrite, struct span value, enum secret_syntax syntax)
{
    buffer_clear(&rewrite->text);
    buffer_clear(&rewrite->masked);
    json_add_decoded(&rewrite->text, value);
    if (secrets_mask(&rewrite->masked, buffer_span(&rewrite->text), syntax)) {
        start_replacement(rewrite, value);
        escape_json_string(&rewrite->out, rewrite->masked.data, rewrite->masked.size);
    }
    rewrite->out.failed |= rewrite->text.failed || rewrite->masked.failed;
}

static void rewrite_words(struct rewrite *rewrite, struct span list)
{
    buffer_clear(&rewrite->text);
    buffer_clear(&rewrite->masked);
    struct json_pieces items = json_pieces_of(list);
    while (json_pieces_next(&items)) {
        json_add_decoded(&rewrite->text, items.value);
        buffer_add_char(&rewrite->text, '\0');
    }
    if (secrets_mask(&rewrite->masked, buffer_span(&rewrite->text), SECRETS_IN_WORDS) &&
        !rewrite->masked.failed) {
        start_replacement(rewrite, list);
        const char *start = buffer_text(&rewrite->masked), *end = start + rewrite->masked.size;
        for (const char *word = start; word < end; word += strlen(word) + 1) {
            buffer_add_char(&rewrite->out, word == start ? '[' : ',');
            escape_json_string(&rewrite->out, word, strlen(word));
        }
        buffer_add_char(&rewrite->out, ']');
    }
    rewrite->out.failed |= rewrite->text.failed || rewrite->masked.failed;
}

static void rewrite_time(struct rewrite *rewrite, struct span value)
{
    char usual[TIMESTAMP_SIZE];
    uint64_t moment;
    buffer_clear(&rewrite->text);
    json_add_decoded(&rewrite->text, value);
    const char *given = buffer_text(&rewrite->text);
    if (timestamp_parse(given, &moment) && strcmp(timestamp_format(moment, usual), given) != 0) {
        start_replacement(rewrite, value);
        escape_json_string(&rewrite->out, usual, strlen(usual));
    }
}

/* Masks the member `key` of each object in a list. */
static void rewrite_items(struct rewrite *rewrite, struct span list, const char *key)
{
    for (struct json_pieces items = json_pieces_of(list); json_pieces_next(&items);)
        for (struct json_pieces item = json_pieces_of(items.value); json_pieces_next(&item);)
            if (json_pieces_key_is(&item, key))
                rewrite_text(rewrite, item.value, SECRETS_IN_PROSE);
}

static void rewrite_process(struct rewrite *rewrite, struct span object)
{
    for (struct json_pieces each = json_pieces_of(object); json_pieces_next(&each);) {
        if (json_pieces_key_is(&each, "argv") || json_pieces_key_is(&each, "env"))
            rewrite_words(rewrite, each.value);
        else if (json_pieces_key_is(&each, "program"))
            rewrite_text(rewrite, each.value, SECRETS_IN_PROSE);
    }
}

static void rewrite_member(struct rewrite *rewrite, const struct json_pieces *member)
{
    if (json_pieces_key_is(member, "title") || json_pieces_key_is(member, "kind") ||
        json_pieces_key_is(member, "log"))
        rewrite_text(rewrite, member->value, SECRETS_IN_PROSE);
    else if (json_pieces_key_is(member, "test"))
        rewrite_text(rewrite, member->value, SECRETS_IN_COMMAND);
    else if (json_pieces_key_is(member, "received"))
        rewrite_time(rewrite, member->value);
    else if (json_pieces_key_is(member, "process"))
        rewrite_process(rewrite, member->value);
    else if (json_pieces_key_is(member, "notes"))
        rewrite_items(rewrite, member->value, "value");
    else if (json_pieces_key_is(member, "stacks"))
        rewrite_items(rewrite, member->value, "title");
    else if (json_pieces_key_is(member, "threads"))
        rewrite_items(rewrite, member->value, "name");
}

void report_mask_json(struct buffer *json)
{
    struct span whole = buffer_span(json);
    struct rewrite rewrite = {.copied = whole.at};
    for (struct json_pieces members = json_pieces_of(whole); json_pieces_next(&members);)
        rewrite_member(&rewrite, &members);
    if (rewrite.copied != whole.at || rewrite.out.failed) {
        buffer_add_span(&rewrite.out, span_between(rewrite.copied, whole.end));
        buffer_deinit(json);
        *json = rewrite.out;
    }
    buffer_deinit(&rewrite.text);
    buffer_deinit(&rewrite.masked);
}
