/* Workflow commands of GitHub Actions: an annotation for each new bug.
 *
 * GitHub shows the first ten errors of a step beside the code, and has the rest only in the step's
 * log. Its runner cuts a message at 4,096 characters. */
#include <inttypes.h>

#include "client/cli/export/loaded_bug.h"
#include "lib/base/escape.h"
#include "lib/base/log.h"

/* These keep a message within the runner's limit, with the command before the stack. */
enum {
    ERRORS_SHOWN = 10,
    MESSAGE_MAX = 4000,
    COMMAND_MAX = 2000,
    LINE_MAX_SIZE = 200,
    TESTS_MAX = 3,
    FRAMES_MAX = 10,
};

/* The runner reads %NN for these characters, and only in these places. */
#define SPECIAL_IN_MESSAGE "%\n"
#define SPECIAL_IN_PROPERTY "%\n:,"

static void add_encoded(struct buffer *out, const char *text, const char *special)
{
    AUTO_BUFFER struct buffer escaped = {0};
    escape_text(&escaped, ESCAPE_LINES, text);
    for (const char *at = buffer_text(&escaped); *at; at++)
        buffer_printf(out, strchr(special, *at) ? "%%%02X" : "%c", *at);
    out->failed |= escaped.failed;
}

/* A line that does not fit is left out. */
static void add_line(struct buffer *message, const char *label, const char *text, size_t limit)
{
    size_t start = message->size;
    buffer_printf(message, "%s%s", start ? "\n" : "", label);
    escape_shortened(message, ESCAPE_LINE, text, limit, "...");
    if (message->size > MESSAGE_MAX)
        message->size = start;
}

static void add_stack(struct buffer *message, struct checkout *checkout,
                      const struct report *report)
{
    struct stack_walk walk = stack_walk_start(report, report->top.stack);
    for (unsigned count = 0; count < FRAMES_MAX && stack_walk_next(&walk);) {
        if (walk.origin >= ORIGIN_RUNTIME)
            continue;
        AUTO_BUFFER struct buffer frame = {0};
        buffer_printf(&frame, "%s ", loaded_bug_function(&walk));
        loaded_bug_add_place(&frame, checkout, &walk);
        add_line(message, count++ ? "  from " : "In ", buffer_text(&frame), LINE_MAX_SIZE);
    }
}

/* A part of a command would do something else, so a long one is left out whole. */
static void add_details(struct buffer *message, const struct export_job *job,
                        const struct group *group, const struct report *report)
{
    for (size_t i = 0; i < group->tests.count && i < TESTS_MAX; i++)
        add_line(message, "Test: ", group->tests.names[i], LINE_MAX_SIZE);
    AUTO_BUFFER struct buffer command = {0};
    bug_add_command(group, job->store, report, &command);
    if (command.size && command.size <= COMMAND_MAX)
        add_line(message, "Rerun: ", buffer_text(&command), COMMAND_MAX);
    if (report->top.stack)
        add_stack(message, job->checkout, report);
}

static int print_command(struct buffer *line, struct buffer *message)
{
    buffer_add_text(line, "::");
    add_encoded(line, buffer_text(message), SPECIAL_IN_MESSAGE);
    puts(buffer_text(line));
    return line->failed || message->failed ? log_error(-ENOMEM, "cannot write an annotation") : 0;
}

/* `number` counts the step's errors from 1. */
static int print_bug(const struct export_job *job, const struct group *group, size_t number,
                     size_t last_number)
{
    AUTO_LOADED_BUG struct loaded_bug bug;
    AUTO_BUFFER struct buffer line = {0}, headline = {0}, title = {0}, message = {0}, facts = {0};
    loaded_bug_init(&bug, job, group);
    buffer_add_text(&line, "::error ");
    if (bug.file) {
        buffer_add_text(&line, "file=");
        add_encoded(&line, bug.file, SPECIAL_IN_PROPERTY);
        buffer_printf(&line, ",line=%" PRIu32 ",", bug.line);
    }
    group_add_headline(&headline, group);
    escape_shortened(&title, ESCAPE_LINE, buffer_text(&headline), LINE_MAX_SIZE, "...");
    buffer_add_text(&line, "title=");
    add_encoded(&line, title.size ? buffer_text(&title) : "Report", SPECIAL_IN_PROPERTY);

    add_line(&message, "", group_field(group, CATALOG_TITLE), LINE_MAX_SIZE);
    buffer_printf(&facts, "%s, %" PRIu64 " report%s", group->signature, group->seen,
                  plural(group->seen));
    add_line(&message, "New bug ", buffer_text(&facts), LINE_MAX_SIZE);
    if (number == ERRORS_SHOWN && last_number > number)
        buffer_printf(&message,
                      "\nGitHub shows no further errors: %zu more are in this step's log.",
                      last_number - number);
    add_details(&message, job, group, &bug.report);
    return print_command(&line, &message);
}

/* They are one error, so that they leave room for the bugs. */
static int print_doubts(const struct outcome *outcome)
{
    AUTO_BUFFER struct buffer line = {0}, message = {0};
    buffer_add_text(&line, "::error title=Bugs may be missing");
    for (size_t i = 0; i < outcome->doubt_count; i++)
        add_line(&message, "", outcome->doubts[i], COMMAND_MAX);
    return print_command(&line, &message);
}

int export_github(const struct export_job *job)
{
    const struct outcome *outcome = job->outcome;
    if (outcome->is_empty)
        puts("::warning title=Bugs may be missing::symd's store has no runs and no reports");
    size_t number = outcome->doubt_count > 0, last_number = number + outcome->verdict.new_count;
    int error = number ? print_doubts(outcome) : 0;
    for (size_t i = 0; i < job->grouping->count && error == 0; i++)
        if (!export_is_known(job, job->grouping->groups[i]))
            error = print_bug(job, job->grouping->groups[i], ++number, last_number);
    return error;
}
