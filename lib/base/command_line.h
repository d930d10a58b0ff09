/* A program's command line: a table of its options, which argp reads and prints for --help. */
#pragma once

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    EXIT_USAGE = 2
};

/* A table ends with an empty row. A row that has only `help` is a heading. */
struct option_row {
    const char *name;       /* NULL if it has only a letter */
    char letter;            /* 0 if it has no short form */
    const char *value_name; /* NULL if it takes no value */
    const char *help;       /* NULL hides it */
    int flags;              /* argp's OPTION_ALIAS or OPTION_ARG_OPTIONAL */
    const char *implied;    /* stands for a value that was not given */

    /* Each of these that is set gets the value in its own form. */
    bool *given;
    const char **text;
    const char **single;           /* as command_line_single */
    uint64_t *number, least, most; /* a whole number, and its limits */
    uint64_t *bytes, *seconds;
    uint64_t *time; /* microseconds since the epoch, from a date, @SECONDS or a duration ago */

    /* `choice` gets the value's position in `choices`, which end with NULL, or else `constant`. */
    const char *const *choices;
    unsigned *choice, constant;
    bool *is_second_choice;

    /* If this is set, it takes the value in place of all that. */
    void (*read)(const struct option_row *option, const char *value);
    void *context;
};

struct command_line {
    const char *usage, *help;                        /* argp's `args_doc` and `doc` */
    const struct option_row *options, *more_options; /* each can be NULL */
    /* Where the first operands go, and the list of all others. Without `rest` none may follow. */
    const char **operands[2];
    char ***rest;
    bool rest_is_command; /* so the options in it are not this program's */
    const char *missing;  /* the error if one of those gets nothing; NULL if they are optional */
};

/* Exits after --help, --version or an error. */
void command_line_parse(const struct command_line *line, int argc, char **argv);

/* Prints a usage error and exits, during command_line_parse or after it. */
_Noreturn void command_line_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For `read`: these do what --help and --version do. */
void command_line_show_help(const struct option_row *option, const char *value);
void command_line_show_version(const struct option_row *option, const char *value);

/* These three fail in that way on a bad value. */
uint64_t command_line_number(const char *option, const char *value, uint64_t least, uint64_t most);
uint64_t command_line_seconds(const char *option, const char *value);

/* For an option of which a user might give several and expect all to count. `is_set` says whether
 * it came before. An empty value, most often a shell variable that was not set, is an error too. */
const char *command_line_single(const char *option, const char *value, bool is_set);
