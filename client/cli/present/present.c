#include "client/cli/present/present.h"

#include "client/cli/present/colour.h"
#include "lib/base/escape.h"
#include "lib/base/log.h"
#include "lib/base/secrets.h"
#include "lib/log/dialect/reader.h"
#include "lib/report/mask.h"
#include "lib/report/origin.h"
#include "lib/report/reproduce.h"

enum {
    DEFAULT_CONTEXT = 2,
    EXCERPTS_MAX = 3,
    /* The text can lack frames that the model has, as those below main. */
    LOOK_AHEAD_MAX = 64,
    FOLDED_MAX = 16384, /* and those of a recursion */
};

/* The lines of the text and the places of the model come in the same order. */
struct presenter {
    const struct report *report;
    struct presentation how;
    struct stack_walk walk;
    const struct report_stack *marked_stack; /* the last whose top frame has been shown */
    unsigned excerpts;
};

struct presentation present_default(int fd)
{
    return (struct presentation){.style = {DEFAULT_CONTEXT, colour_suits(fd)},
                                 .with_source = isatty(fd),
                                 .with_cause = fd == STDOUT_FILENO};
}

static bool step(struct stack_walk *walk)
{
    const struct report *report = walk->report;
    while (!stack_walk_next(walk)) {
        const struct report_stack *next = walk->stack;
        do {
            if (++next == report->stacks + report->stack_count)
                return false;
        } while (next->is_folded);
        *walk = stack_walk_start(report, next);
    }
    return true;
}

static bool is_at(const struct stack_walk *walk, const struct place *place)
{
    const struct report_frame *frame = walk->place.frame;
    if (place->has_address)
        return frame->lookup_pc == place->address || frame->pc == place->address;
    return frame->module != REPORT_NO_MODULE &&
           frame->lookup_pc - walk->report->modules[frame->module].bias == place->offset;
}

static bool move_to(struct presenter *presenter, const struct log_line *line)
{
    if (!presenter->walk.stack)
        return false;
    struct stack_walk walk = presenter->walk;
    /* Frame 0 starts a stack, whatever is left of the last one. */
    if (line->frame.is_numbered && !line->frame.number && walk.place.frame)
        walk.next_frame = walk.stack->frame_count;
    size_t most = presenter->report->log.size ? LOOK_AHEAD_MAX : FOLDED_MAX;
    for (size_t i = 0; i < most && step(&walk); i++) {
        if (is_at(&walk, &line->place)) {
            presenter->walk = walk;
            return true;
        }
    }
    return false;
}

static void add_line(const struct presenter *presenter, struct buffer *out, const char *colour,
                     struct span line)
{
    bool is_coloured = colour && presenter->how.style.colour;
    if (is_coloured)
        buffer_add_text(out, colour);
    escape_bytes(out, ESCAPE_LINES, line.at, span_size(line));
    buffer_add_text(out, is_coloured ? COLOUR_OFF "\n" : "\n");
}

/* Where a thread was started is seldom where the bug is. */
static bool deserves_excerpt(const struct presenter *presenter)
{
    return presenter->how.with_source && presenter->excerpts < EXCERPTS_MAX &&
           presenter->walk.place.source &&
           !(presenter->excerpts && text_starts(presenter->walk.stack->title, "Thread "));
}

static void add_frame(struct presenter *presenter, struct buffer *out, struct span line)
{
    const struct stack_walk *walk = &presenter->walk;
    if (walk->origin != ORIGIN_OWN || walk->is_logging || presenter->marked_stack == walk->stack) {
        add_line(presenter, out, walk->origin >= ORIGIN_RUNTIME ? COLOUR_DIM : NULL, line);
        return;
    }
    presenter->marked_stack = walk->stack;
    add_line(presenter, out, COLOUR_BOLD, line);
    if (deserves_excerpt(presenter)) {
        excerpt_add(out, presenter->report, walk->place.source, presenter->how.style);
        presenter->excerpts++;
    }
}

static const char *colour_of(struct span line, struct span rest)
{
    struct span next;
    if (log_line_of(line).kind == LINE_HEADER ||
        (span_starts(line, "==") && span_find(line, "ERROR: ")))
        return COLOUR_ERROR;
    if (span_starts(line, "SUMMARY: "))
        return COLOUR_BOLD;
    bool heads_stack = span_take_line(&rest, &next) && log_line_of(next).kind == LINE_FRAME;
    return heads_stack && !span_is_empty(line) && !span_starts(line, "==") ? COLOUR_TITLE : NULL;
}

/* A sanitizer's text stays as it printed it, so what symd knows beside that comes after it. */
static void add_beside_log(struct buffer *out, const struct report *report)
{
    size_t start = out->size;
    for (size_t i = 0; i < report->location_count; i++)
        if (report->locations[i].field)
            escape_format(out, "\nField:  %s", report->locations[i].field);
    if (*report->release)
        escape_format(out, "\nBuild:  release %s%s%s", report->release, *report->host ? " on " : "",
                      report->host);
    if (out->size > start && !*report->test)
        buffer_add_char(out, '\n');
}

/* Appends a blank line, and then a line each for the test, the input and the command. A
 * sanitizer's report also gets its fields and its release. Appends nothing if there is none. */
static void present_cause(struct buffer *out, const struct report *shown, struct presentation how)
{
    const struct report *report = how.cause ? how.cause : shown;
    if (shown->log.size)
        add_beside_log(out, shown);
    if (!*report->test)
        return;
    escape_format(out, "\nTest:   %s", report->test);
    if (*report->input)
        escape_format(out, "\nInput:  %s", report->input);
    if (report->process.argument_count) {
        buffer_add_text(out, "\nRerun:  ");
        report_add_command(report, out);
    }
    buffer_add_char(out, '\n');
}

void present_report(struct buffer *out, const struct report *report, struct bytes text,
                    struct presentation how)
{
    struct presenter presenter = {
        .report = report,
        .how = how,
        .walk = stack_walk_start(report, report->stack_count ? report->stacks : NULL),
    };
    struct span rest = span_over(text);
    for (struct span line; span_take_line(&rest, &line);) {
        line = span_without_line_ending(line);
        struct log_line frame = log_line_of(line);
        if (frame.kind != LINE_FRAME ||
            !span_is_empty(span_trim(span_between(line.at, frame.start))))
            add_line(&presenter, out, colour_of(line, rest), line);
        else if (move_to(&presenter, &frame))
            add_frame(&presenter, out, line);
        else
            add_line(&presenter, out, NULL, line);
    }
    if (how.with_source && !report->top.frame && report->top.source)
        excerpt_add(out, report, report->top.source, how.style);
    if (how.with_cause)
        present_cause(out, report, how);
}

static int present_json(struct buffer *out, const struct store *store, const char *id)
{
    AUTO_BUFFER struct buffer json = {0};
    int error = store_read(store, id, STORE_JSON_NAME, &json);
    if (error < 0)
        return error;
    report_mask_json(&json);
    escape_bytes(out, ESCAPE_LINES, json.data, json.size);
    return out->failed || json.failed ? log_error(-ENOMEM, "cannot show report %s", id) : 0;
}

int present_stored(struct buffer *out, const struct store *store, const char *id,
                   struct presentation how)
{
    if (how.as_json)
        return present_json(out, store, id);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_REPORT struct report report = report_empty();
    int error = store_read(store, id, STORE_TEXT_NAME, &text);
    if (error < 0)
        return error;
    /* Earlier releases stored secrets. */
    secrets_mask_buffer(&text, SECRETS_IN_PROSE);
    bool is_plain = !how.style.colour && !how.with_source;
    bool is_loaded =
        (!is_plain || how.with_cause) && store_load(store, id, REPORT_FINISHED, &report) == 0;
    if (is_loaded && !is_plain) {
        present_report(out, &report, buffer_bytes(&text), how);
    } else {
        /* Escaping changes nothing that symd wrote, but the files may be another user's. */
        escape_bytes(out, ESCAPE_LINES, text.data, text.size);
        if (is_loaded)
            present_cause(out, &report, how);
    }
    return out->failed || text.failed ? log_error(-ENOMEM, "cannot show report %s", id) : 0;
}
