/* symctl show */
#include "client/cli/common/command.h"
#include "client/cli/present/present.h"
#include "client/cli/stored/bug.h"
#include "client/cli/stored/view.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/log.h"
#include "lib/finish/finish.h"
#include "lib/local/local_cache.h"
#include "lib/report/reproduce.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_RAW,
};

struct options {
    enum format format;
    bool resolve;
    struct presentation how;
    const char *id;       /* NULL for the latest */
    struct selection bug; /* of which the latest is wanted */
};

static const char help[] =
    "Show one report, by default the latest. If it is still pending, wait for it. Its test "
    "and the command that runs it again follow."
    "\vA signature stands for the latest report of its bug. The start of an id or of a "
    "signature is enough. Colour is used on a terminal, unless NO_COLOR is set.\n\n"
    "Examples:\n"
    "  symctl show\n"
    "  symctl show --resolve v2-8d04\n"
    "  symctl show --format json 3f9c | jq '.stacks[0].frames[0]'\n"
    "  symctl show --format raw 3f9c | ssh builder symctl submit -";

static void choose_report(struct options *options, const char *name)
{
    size_t length = strspn(name, "0123456789abcdef");
    if (length && !name[length] && length < REPORT_ID_TEXT_SIZE)
        options->id = name;
    else if (*name != 'v' || !selection_set_group(&options->bug, name))
        command_line_fail("an id is up to 32 lower-case hex digits, as `symctl list` shows them, "
                          "or a signature, as `symctl groups` does");
}

static void read_command_line(struct options *options, int argc, char **argv)
{
    struct presentation *how = &options->how;
    const bool colours[] = {how->style.colour, true, false};
    unsigned when = 0;
    uint64_t context = how->style.context;
    const char *name = NULL;
    const struct option_row rows[] = {
        {"format", 'f', "FORMAT", "text (the default), json, or raw, which `submit` takes",
         .choice = &options->format, .choices = (const char *[]){"text", "json", "raw", NULL}},
        {"resolve", 0, NULL,
         "symbolize again, with the debug info that is here now; the stored report stays as it is",
         .given = &options->resolve},
        {"color", 0, "WHEN", "auto (the default), always or never", .choice = &when,
         .choices = (const char *[]){"auto", "always", "never", NULL}},
        {"context", 'C', "LINES",
         "show the source of the top frames, with so many lines around it; on a terminal the "
         "default is 2, and 0 shows none",
         .number = &context, .most = EXCERPT_CONTEXT_MAX, .given = &how->with_source},
        {0}};
    struct command_line line = {"[ID|SIGNATURE]", help, rows, .operands = {&name}};
    command_line_parse(&line, argc, argv);
    how->style = (struct excerpt_style){(unsigned)context, colours[when]};
    how->with_source &= context > 0;
    how->as_json = options->format == FORMAT_JSON;
    if (name)
        choose_report(options, name);
}

struct finding {
    char *id;
    int count;
    char counted[REPORT_SIGNATURE_SIZE]; /* the bug of one that was not written */
};

static int note_found(void *context, const struct catalog_entry *entry)
{
    struct finding *finding = context;
    memcpy(finding->id, entry->fields[CATALOG_ID], REPORT_ID_TEXT_SIZE);
    snprintf(finding->counted, sizeof finding->counted, "%s",
             entry->state == CATALOG_COUNTED ? entry->fields[CATALOG_SIGNATURE] : "");
    finding->count++;
    return 0;
}

/* Returns how many reports match, up to 2, and the id of one. */
static int find(struct view *view, const char *prefix, char id[REPORT_ID_TEXT_SIZE])
{
    if (prefix && strlen(prefix) == REPORT_ID_TEXT_SIZE - 1 && store_has(&view->store, prefix)) {
        memcpy(id, prefix, REPORT_ID_TEXT_SIZE);
        return 1;
    }
    struct finding finding = {.id = id};
    struct catalog_query query = {.range = CATALOG_WITH_ID,
                                  .text = prefix,
                                  .fields = CATALOG_FIELD(ID) | CATALOG_FIELD(SIGNATURE)};
    int result = view_read(view);
    if (result == 0 && prefix)
        result = view_query(view, &query, 2, note_found, &finding);
    else if (result == 0)
        result = view_visit(view, 1, note_found, &finding);
    if (result == 0 && *finding.counted) {
        log_message("report %s was counted and not stored; its bug is %s", id, finding.counted);
        memcpy(view->selection.group, finding.counted, sizeof finding.counted);
        finding.count = 0;
        result = view_visit(view, 1, note_found, &finding);
    }
    return result < 0 ? result : finding.count;
}

static int choose(struct view *view, const char *prefix, char id[REPORT_ID_TEXT_SIZE])
{
    const char *name = *view->selection.group ? view->selection.group : prefix;
    /* A report's folder is there a moment before `list` and `status` know of it, so an id is always
     * waited for. A signature would have to wait for all reports. */
    int found = *view->selection.group ? find(view, NULL, id) : 0;
    if (found == 0) {
        view_wait(view, name ? WIRE_SELECT_ID : WIRE_SELECT_LATEST, prefix ? prefix : "");
        found = find(view, prefix, id);
    }
    if (found == 0 && name)
        log_message("there is no report %s in %s", name, view->paths.state);
    else if (found == 0)
        log_message("there are no reports in %s", view->paths.state);
    else if (found > 1)
        log_message("several ids start with %s: give more digits", name);
    return found == 1 ? 0 : -ENOENT;
}

/* The raw form has only the id of the receipt. */
static int copy_receipt(const struct store *store, const char *id, struct report *report)
{
    AUTO_REPORT struct report stored = report_empty();
    int error = store_load(store, id, REPORT_FINISHED, &stored);
    report->received = stored.received;
    report->run = arena_copy_string(&report->arena, stored.run);
    report->ignored_frames = arena_copy_string(&report->arena, stored.ignored_frames);
    return error;
}

static int add_resolved(struct buffer *out, const struct store *store, const char *id,
                        const struct options *options)
{
    AUTO_CACHE struct cache *cache = NULL;
    AUTO_BUFFER struct buffer text = {0}, json = {0};
    AUTO_REPORT struct report report = report_empty();
    int error = store_load(store, id, REPORT_RAW, &report);
    if (error < 0 || (error = copy_receipt(store, id, &report)) < 0 ||
        (error = local_cache_open((struct cache_options){0}, &cache)) < 0)
        return error;
    if ((error = report_prepare(&report)) < 0 ||
        (error = report_finish_now(&report, cache, &text, &json)) < 0)
        return log_error(error, "cannot resolve report %s", id);
    if (options->format == FORMAT_JSON)
        buffer_add(out, json.data, json.size);
    else
        present_report(out, &report, buffer_bytes(&text), options->how);
    return 0;
}

static int add_raw(struct buffer *out, const struct store *store, const char *id)
{
    AUTO_REPORT struct report report = report_empty();
    int error = store_load(store, id, REPORT_RAW, &report);
    if (error == 0)
        report_to_json(&report, REPORT_RAW, out);
    return error;
}

static int print(const struct store *store, const char *id, const struct options *options)
{
    AUTO_BUFFER struct buffer out = {0};
    int error;
    if (options->format == FORMAT_RAW)
        error = add_raw(&out, store, id);
    else if (options->resolve)
        error = add_resolved(&out, store, id, options);
    else
        error = present_stored(&out, store, id, options->how);
    if (error == 0 && out.failed)
        return log_error(-ENOMEM, "cannot show report %s", id);
    fputs(buffer_text(&out), stdout);
    return error;
}

/* The latest report may be pruned or set aside before it is read. Another is the latest then. */
static int choose_and_print(struct view *view, const struct options *options)
{
    char id[REPORT_ID_TEXT_SIZE], lost[REPORT_ID_TEXT_SIZE] = "";
    int error;
    while ((error = choose(view, options->id, id)) == 0) {
        error = print(&view->store, id, options);
        if (error == 0 || options->id || store_has(&view->store, id) || strcmp(id, lost) == 0)
            break;
        memcpy(lost, id, sizeof lost);
    }
    if (error == STORE_REMOVED)
        log_message("there is no report %s in %s", id, view->paths.state);
    return error;
}

/* What the bug's other reports add to the cause of the one that is shown. */
static int print_causes(struct view *view)
{
    AUTO_GROUPING struct grouping grouping = {0};
    AUTO_BUFFER struct buffer out = {0};
    int error = grouping_read(&grouping, view);
    const struct group *group = error == 0 && grouping.count ? *grouping.groups : NULL;
    for (size_t i = 0; group && group->tests.count > 1 && i < group->tests.count; i++)
        escape_format(&out, i ? "  %s\n" : "\nThe tests of this bug:\n  %s\n",
                      group->tests.names[i]);
    if (group && strcmp(group->input, group_field(group, CATALOG_INPUT)) != 0)
        escape_format(&out, "\nIts smallest input:\n  %s\n", group->input);
    AUTO_REPORT struct report cause = report_empty();
    if (group && bug_load_cause(group, &view->store, &cause) && cause.process.argument_count) {
        buffer_add_text(&out, "\nTo rerun it on that:\n  ");
        report_add_command(&cause, &out);
        buffer_add_char(&out, '\n');
    }
    fputs(buffer_text(&out), stdout);
    return error;
}

int command_show(int argc, char **argv)
{
    struct options options = {.how = present_default(STDOUT_FILENO)};
    AUTO_VIEW struct view view = {0};
    read_command_line(&options, argc, argv);
    if (view_init(&view) < 0)
        return EXIT_FAILURE;
    view.selection = options.bug;
    int error = choose_and_print(&view, &options);
    if (error == 0 && *options.bug.group && options.format == FORMAT_TEXT)
        error = print_causes(&view);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
