#include "lib/base/command_line.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/quantity.h"
#include "lib/base/timestamp.h"

enum {
    OPTIONS_MAX = 64,
    FIRST_LONG_KEY = 256, /* argp's key for an option with no letter is this plus its position */
};

struct parsing {
    const struct command_line *line;
    int count;
    const struct option_row *rows[OPTIONS_MAX];
    struct argp_option options[OPTIONS_MAX + 1];
};

static const char *program_name;
static const struct argp_state *current_state; /* while an option is being read */

void command_line_fail(const char *format, ...)
{
    AUTO_BUFFER struct buffer message = {0};
    BUFFER_ADD_FORMATTED(&message, format);
    fprintf(stderr, "%s: %s\n", program_name, buffer_text(&message));
    argp_help(&(struct argp){0}, stderr, ARGP_HELP_SEE, (char *)program_name);
    exit(argp_err_exit_status);
}

void command_line_show_help(const struct option_row *option, const char *value)
{
    (void)option, (void)value;
    argp_state_help(current_state, stdout, ARGP_HELP_STD_HELP);
}

void command_line_show_version(const struct option_row *option, const char *value)
{
    (void)option, (void)value;
    puts(argp_program_version);
    exit(EXIT_SUCCESS);
}

static unsigned read_choice(const char *option, const char *value, const char *const *choices)
{
    for (unsigned i = 0; choices[i]; i++)
        if (strcmp(choices[i], value) == 0)
            return i;
    static struct buffer listed;
    buffer_add_choices(&listed, choices);
    command_line_fail("--%s takes %s, not '%s'", option, buffer_text(&listed), value);
}

uint64_t command_line_number(const char *option, const char *value, uint64_t least, uint64_t most)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(value, &end, 10);
    if (!isdigit((unsigned char)*value) || *end || errno || number < least || number > most)
        command_line_fail("--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option,
                          least, most, value);
    return number;
}

static uint64_t read_size(const char *option, const char *value)
{
    uint64_t bytes = 0;
    if (!quantity_parse_size(value, &bytes))
        command_line_fail("--%s takes a size such as 500M or 2G, not '%s'", option, value);
    return bytes;
}

uint64_t command_line_seconds(const char *option, const char *value)
{
    uint64_t seconds = 0;
    if (!quantity_parse_duration(value, &seconds))
        command_line_fail("--%s takes a duration such as 90s, 15m, 2h, 30d or 1w, not '%s'", option,
                          value);
    return seconds;
}

static uint64_t read_time(const char *option, const char *value)
{
    uint64_t now = clock_real(), seconds, microseconds = 0;
    if (quantity_parse_duration(value, &seconds))
        return seconds < now / MICROSECONDS_PER_SECOND ? now - seconds * MICROSECONDS_PER_SECOND
                                                       : 0;
    if (*value == '@')
        return command_line_number(option, value + 1, 0, UINT64_MAX / MICROSECONDS_PER_SECOND) *
               MICROSECONDS_PER_SECOND;
    if (!timestamp_parse_typed(value, &microseconds))
        command_line_fail(
            "--%s takes a time such as 2h, 2026-01-31 or '2026-01-31 14:30', not '%s'", option,
            value);
    return microseconds;
}

const char *command_line_single(const char *option, const char *value, bool is_set)
{
    if (is_set)
        command_line_fail("--%s can be given only once", option);
    if (!*value)
        command_line_fail("--%s has an empty value", option);
    return value;
}

static void store_value(const struct option_row *row, const char *value)
{
    unsigned choice = row->choices ? read_choice(row->name, value, row->choices) : row->constant;
    if (row->choice)
        *row->choice = choice;
    if (row->is_second_choice)
        *row->is_second_choice = choice == 1;
    if (row->given)
        *row->given = true;
    if (row->text)
        *row->text = value;
    if (row->single)
        *row->single = command_line_single(row->name, value, *row->single);
    if (row->number)
        *row->number = command_line_number(row->name, value, row->least, row->most);
    if (row->bytes)
        *row->bytes = read_size(row->name, value);
    if (row->seconds)
        *row->seconds = command_line_seconds(row->name, value);
    if (row->time)
        *row->time = read_time(row->name, value);
}

static error_t take_word(int key, char *value, struct argp_state *state)
{
    const struct parsing *parsing = state->input;
    for (int i = 0; key != ARGP_KEY_ARG && i < parsing->count; i++) {
        if (parsing->options[i].key == key) {
            const struct option_row *row = parsing->rows[i];
            current_state = state;
            (row->read ?: store_value)(row, value ?: row->implied);
            return 0;
        }
    }
    const struct command_line *line = parsing->line;
    unsigned named = line->operands[1] ? 2 : line->operands[0] ? 1 : 0;
    if (key == ARGP_KEY_ARG && state->arg_num < named)
        *line->operands[state->arg_num] = value;
    else if (key == ARGP_KEY_ARGS && line->rest)
        *line->rest = state->argv + state->next;
    else if (key == ARGP_KEY_END && line->missing && state->arg_num < named + (line->rest != NULL))
        command_line_fail("%s", line->missing);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static void add_options(struct parsing *parsing, const struct option_row *rows)
{
    for (const struct option_row *row = rows; row && (row->name || row->letter || row->help);
         row++) {
        assert(parsing->count < OPTIONS_MAX);
        bool has_own_key = row->name && !(row->flags & OPTION_ALIAS);
        int key = row->letter ?: has_own_key ? FIRST_LONG_KEY + parsing->count : 0;
        int flags = row->flags | (row->help ? 0 : OPTION_HIDDEN);
        parsing->rows[parsing->count] = row;
        parsing->options[parsing->count++] =
            (struct argp_option){row->name, key, row->value_name, flags, row->help, 0};
    }
}

void command_line_parse(const struct command_line *line, int argc, char **argv)
{
    struct parsing parsing = {.line = line};
    add_options(&parsing, line->options);
    add_options(&parsing, line->more_options);
    program_name = argc ? file_base_name(argv[0]) : program_invocation_short_name;
    struct argp parser = {parsing.options, take_word, line->usage, .doc = line->help};
    if (argp_parse(&parser, argc, argv, line->rest_is_command ? ARGP_IN_ORDER : 0, NULL, &parsing))
        exit(EXIT_FAILURE);
}
