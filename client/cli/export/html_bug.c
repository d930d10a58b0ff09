#include "client/cli/export/html_bug.h"

#include "client/cli/present/present.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/base/json.h"
#include "lib/base/secrets.h"

enum {
    NAME_MAX_SIZE = 1024,
    COMMAND_MAX = 16 * 1024,
    REPORT_MAX = 16 * 1024,
    SOURCE_LINE_MAX = 400,
    STACKS_MAX = 10,
    FRAMES_MAX = 64,  /* of a stack */
    EXCERPTS_MAX = 3, /* of a stack */
    /* Lines before and after, in a stack's first excerpt and in its others. */
    TOP_CONTEXT = 3,
    CALLER_CONTEXT = 0,
};

static json_t *name(const char *text)
{
    return json_shortened(ESCAPE_LINE, text, NAME_MAX_SIZE, "...");
}

void html_bugs_init(struct html_bugs *bugs, const struct export_job *job)
{
    *bugs = (struct html_bugs){.job = job, .shared = json_array(), .positions = json_object()};
}

void html_bugs_deinit(struct html_bugs *bugs)
{
    source_files_deinit(&bugs->sources);
    json_decref(bugs->shared);
    json_decref(bugs->positions);
}

/* Takes over the value, and returns its position among the shared ones. */
static json_t *share(struct html_bugs *bugs, json_t *taken)
{
    AUTO_JSON json_t *value = taken;
    AUTO_FREE char *key = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    if (key && !json_object_get(bugs->positions, key) &&
        json_array_append(bugs->shared, value) == 0) {
        json_int_t position = (json_int_t)json_array_size(bugs->shared) - 1;
        json_object_set_new(bugs->positions, key, json_integer(position));
        bugs->shared_size += strlen(key);
    }
    return json_incref(json_object_get(bugs->positions, key));
}

json_t *html_row(struct html_bugs *bugs, const struct group *group, const struct loaded_bug *bug)
{
    json_t *tests = json_array();
    for (size_t i = 0; i < group->tests.count; i++)
        json_array_append_new(tests, share(bugs, name(group->tests.names[i])));
    if (group->tests.has_more)
        json_array_append_new(tests, share(bugs, json_string("and more")));
    char function[PLAIN_NAME_SIZE];
    /* clang-format off */
    return json_pack("{so ss so so so so so so sI sI so}",
        "signature", name(group->signature),
        "state", export_is_known(bugs->job, group) ? "known" : "new",
        "kind", name(group_field(group, CATALOG_KIND)),
        "title", name(group_field(group, CATALOG_TITLE)),
        "function", name(short_name(group_function(group), function)),
        "place", name(bug->place),
        "program", name(group_field(group, CATALOG_PROGRAM)),
        "input", name(group->input),
        "reports", (json_int_t)group->seen,
        "last", (json_int_t)(group->last_seen / MICROSECONDS_PER_SECOND),
        "tests", tests);
    /* clang-format on */
}

/* Tests often have a password written out in their source. */
static json_t *source_line(struct span line)
{
    AUTO_BUFFER struct buffer masked = {0};
    line = span_without_line_ending(line);
    span_skip(&line, BYTE_ORDER_MARK);
    secrets_add_masked(&masked, line, SECRETS_IN_PROSE);
    return json_shortened(ESCAPE_LINES, buffer_text(&masked), SOURCE_LINE_MAX, "...");
}

struct quoting {
    struct html_bugs *bugs;
    size_t count; /* of the excerpts in all stacks */
};

/* The page is published, and a report can name any path. So only the checkout is quoted. */
static json_t *excerpt(struct quoting *quoting, const struct source_frame *source, size_t context)
{
    if (!source || !source->file || !source->line)
        return NULL;
    const char *path = checkout_readable(quoting->bugs->job->checkout, source->file);
    struct source_files *sources = &quoting->bugs->sources;
    if (!path || span_is_empty(source_files_from(sources, path, source->line)))
        return NULL;
    size_t first = source->line > context ? source->line - context : 1;
    json_t *lines = json_array();
    struct span rest = source_files_from(sources, path, first), line;
    for (size_t number = first; number <= source->line + context && span_take_line(&rest, &line);
         number++)
        json_array_append_new(lines, source_line(line));
    quoting->count++;
    return json_pack("{sI sI so}", "first", (json_int_t)first, "marked", (json_int_t)source->line,
                     "lines", lines);
}

static json_t *describe_stack(struct quoting *quoting, const struct report *report,
                              const struct report_stack *stack)
{
    json_t *frames = json_array();
    size_t count = 0, quoted_before = quoting->count;
    for (struct stack_walk walk = stack_walk_start(report, stack); stack_walk_next(&walk);) {
        if (++count > FRAMES_MAX)
            continue;
        AUTO_BUFFER struct buffer place = {0};
        loaded_bug_add_place(&place, quoting->bugs->job->checkout, &walk);
        bool is_own = walk.origin == ORIGIN_OWN;
        size_t quoted = quoting->count - quoted_before;
        json_t *source = NULL;
        if (is_own && quoted < EXCERPTS_MAX)
            source = excerpt(quoting, walk.place.source, quoted ? CALLER_CONTEXT : TOP_CONTEXT);
        json_t *frame =
            json_pack("{so so sb so*}", "function", name(loaded_bug_function(&walk)), "place",
                      name(buffer_text(&place)), "own", is_own, "source", source);
        json_array_append_new(frames, share(quoting->bugs, frame));
    }
    return json_pack("{so so sI}", "title", name(stack->title), "frames", frames, "leftOut",
                     (json_int_t)(count - json_array_size(frames)));
}

/* UBSan names a line even where it prints no stack. */
static json_t *describe_position(struct quoting *quoting, const struct loaded_bug *bug)
{
    json_t *frame =
        json_pack("{ss so sb so*}", "function", "", "place", name(bug->place), "own", true,
                  "source", excerpt(quoting, bug->report.top.source, TOP_CONTEXT));
    return json_pack("{ss s[o]}", "title", "Location", "frames", share(quoting->bugs, frame));
}

static json_t *describe_stacks(struct quoting *quoting, const struct loaded_bug *bug, json_t *notes)
{
    const struct report *report = &bug->report;
    json_t *stacks = json_array();
    if (!report->top.frame && report->top.source)
        json_array_append_new(stacks, describe_position(quoting, bug));
    size_t left_out = 0;
    for (size_t i = 0; i < report->stack_count; i++) {
        const struct report_stack *stack = &report->stacks[i];
        if (stack == report->top.stack ||
            (!stack->is_folded && json_array_size(stacks) < STACKS_MAX))
            json_array_append_new(stacks, describe_stack(quoting, report, stack));
        else
            left_out++;
    }
    if (left_out)
        json_array_append_new(notes, json_sprintf("%zu more stacks are left out.", left_out));
    if (!quoting->count && json_array_size(stacks))
        json_array_append_new(notes, json_string("None of this source was in the checkout, which "
                                                 "symctl export takes from --source-root."));
    return stacks;
}

json_t *html_details(struct html_bugs *bugs, const struct group *group,
                     const struct loaded_bug *bug, bool with_text)
{
    const struct export_job *job = bugs->job;
    struct quoting quoting = {bugs, 0};
    AUTO_BUFFER struct buffer command = {0}, text = {0};
    json_t *notes = json_array(), *stacks = describe_stacks(&quoting, bug, notes);
    bug_add_command(group, job->store, &bug->report, &command);
    /* A part of a command would do something else, so a long one is left out whole. */
    if (command.size > COMMAND_MAX) {
        buffer_clear(&command);
        json_array_append_new(notes, json_string("The command is too long: symctl show has it."));
    }
    if (bug->has_report && with_text)
        present_stored(&text, job->store, group_field(group, CATALOG_ID), (struct presentation){0});
    if (!bug->has_report)
        json_array_append_new(notes, json_string("No report of this bug is stored any more."));
    return json_pack("{so so so so}", "command", json_text(buffer_text(&command)), "text",
                     json_shortened(ESCAPE_UTF8, buffer_text(&text), REPORT_MAX, "..."), "stacks",
                     stacks, "notes", notes);
}
