#include "lib/filter/label.h"

#include "lib/filter/locate.h"
#include "lib/log/dialect/dialects.h"

enum {
    WORDS_MAX = 16 /* of a name or a title */
};

static bool exists(const struct filter_options *options, struct span name, struct span build_id)
{
    if (locate_is_program(options, span_base_name(name)))
        return true;
    const struct found_module *module = finder_try(options->finder, name, build_id);
    return module && !module->is_missing;
}

/* The word before the one at `start`. Empty if there is none. */
static struct span word_before(struct span label, const char *start)
{
    struct span before = span_trim(span_between(label.at, start));
    return span_between(dialect_last_word(before), before.end);
}

/* The longest end of the label that names a file. Empty if none does. */
static struct span find_file(const struct filter_options *options, const struct place *place)
{
    struct span label = place->label, found = span_of("");
    struct span word = word_before(label, label.end);
    for (int i = 0; i < WORDS_MAX && !span_is_empty(word); i++) {
        struct span name = {word.at, label.end};
        if (exists(options, name, place->build_id))
            found = name;
        word = word_before(label, word.at);
        /* A time or a tag is no part of a name, and each new one would cost a search. */
        if (span_find_char(word, ':') || span_starts(word, "#"))
            break;
    }
    return found;
}

/* Most titles start with the program's name or path, as in "postgres: shop idle". Empty if no word
 * does. */
static struct span find_title(const struct filter_options *options, const struct place *place)
{
    struct span word = word_before(place->label, place->label.end);
    for (int i = 0; i < WORDS_MAX && !span_is_empty(word); i++) {
        struct span name = {word.at, word.end - span_ends(word, ":")};
        bool may_be_file =
            word.at == place->module.at || span_ends(word, ":") || !span_find_char(word, ':');
        if (locate_is_program(options, span_base_name(name)) ||
            (may_be_file && !is_digit(*name.at) && exists(options, name, span_of(""))))
            return name;
        word = word_before(place->label, word.at);
    }
    return span_of("");
}

/* Any other title is taken to start after syslog's tag, and after times and counters. */
static const char *skip_prefix(struct span label)
{
    const char *tag = span_find_last(label, "]: ");
    label = span_trim(span_between(tag ? tag + strlen("]: ") : label.at, label.end));
    while (!span_is_empty(label) && strchr("0123456789#[", *label.at) &&
           span_skip_past(&label, " "))
        label = span_trim(label);
    return label.at;
}

static void move_start(struct log_line *line, const char *start)
{
    if (line->dialect == &glibc_dialect)
        glibc_start_frame_at(line, start);
    else if (line->dialect == &seastar_dialect)
        line->start = start;
}

static bool settle_title(const struct filter_options *options, struct log_line *line)
{
    struct place *place = &line->place;
    struct span name = find_title(options, place);
    if (!span_is_empty(name)) {
        place->module = name;
        move_start(line, name.at);
        return true;
    }
    /* With no offset, only a program that is always loaded at one address can be told by it. */
    const struct found_module *program =
        options->program ? finder_try(options->finder, span_of(options->program), span_of(""))
                         : NULL;
    if (!program || (place->base == BASE_NONE && (place->address < program->info.code_start ||
                                                  place->address > program->info.code_end)))
        return false;
    place->is_guessed = true;
    move_start(line, skip_prefix(place->label));
    return true;
}

void label_settle(const struct filter_options *options, struct log_line *line)
{
    struct place *place = &line->place;
    if (line->kind != LINE_FRAME || span_is_empty(place->label))
        return;
    bool is_whole = strchr("/.", *place->module.at) && place->module.end == place->label.end;
    if (is_whole && exists(options, place->module, place->build_id))
        return;
    struct span file = find_file(options, place);
    if (!span_is_empty(file)) {
        place->module = file;
        move_start(line, file.at);
        return;
    }
    bool has_titles = line->dialect == &glibc_dialect || line->dialect == &ceph_dialect;
    bool is_library = span_find(span_base_name(place->module), ".so");
    if (!(has_titles && !is_library && settle_title(options, line)) && line->frame.may_be_text) {
        line->kind = LINE_TEXT;
        line->dialect = NULL;
    }
}
