/* symctl show */
#include "client/cli/command.h"
#include "client/cli/daemon_link.h"
#include "client/cli/options.h"
#include "client/cli/request.h"
#include "daemon/base/cleanup.h"
#include "daemon/base/escape.h"
#include "daemon/base/log.h"
#include "daemon/store/store.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_RAW,
};

struct options {
    enum format format;
    const char *id; /* NULL for the latest */
};

static const struct argp_option option_table[] = {
    {"format", 'f', "FORMAT", 0, "text (the default), json, or raw, which `submit` takes", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    if (key == 'f') {
        options->format =
            option_choose(state, "format", argument, (const char *[]){"text", "json", "raw", NULL});
    } else if (key == ARGP_KEY_ARG && !options->id) {
        size_t length = strspn(argument, "0123456789abcdef");
        if (!length || argument[length] || length >= REPORT_ID_TEXT_SIZE)
            argp_error(state,
                       "an id is up to 32 lower-case hex digits, as `symctl list` shows them");
        options->id = argument;
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    .options = option_table,
    .parser = parse_option,
    .args_doc = "[ID]",
    .doc = "Show one report, by default the latest. If it is still pending, wait for it."
           "\vThe start of an id is enough.\n\nExamples:\n"
           "  symctl show\n"
           "  symctl show --format json 3f9c | jq '.stacks[0].frames[0]'",
};

/* Returns how many reports match, up to 2, and the id of one. */
static int find(const struct paths *paths, const char *prefix, char id[REPORT_ID_TEXT_SIZE])
{
    struct store store;
    struct catalog catalog = {0};
    int found = store_init(&store, paths->state, false);
    if (found == 0 && prefix && strlen(prefix) == REPORT_ID_TEXT_SIZE - 1 &&
        store_has(&store, prefix)) {
        memcpy(id, prefix, REPORT_ID_TEXT_SIZE);
        found = 1;
    } else if (found == 0 && (found = store_open_catalog(&store, &catalog)) == 0) {
        found = prefix ? catalog_find(&catalog, prefix, id) : catalog_find_latest(&catalog, id);
    }
    catalog_close(&catalog);
    store_deinit(&store);
    return found;
}

/* With no daemon, one is started only if the spool gives it something to do. */
static void wait_for_pending(const struct paths *paths, const char *prefix)
{
    enum wire_selector_kind kind = prefix ? WIRE_SELECT_ID : WIRE_SELECT_LATEST;
    AUTO_BUFFER struct buffer words = {0};
    int result = request_wait(paths->socket, kind, prefix ? prefix : "", &words);
    struct daemon_link link;
    if (result > 0) {
        log_message("the report is not stored yet: %s", buffer_text(&words));
    } else if (result < 0 && daemon_link_count_spooled(paths) && daemon_link_init(&link) == 0) {
        daemon_link_wait(&link, kind, prefix ? prefix : "");
        daemon_link_deinit(&link);
    }
}

static int choose(const struct paths *paths, const char *prefix, char id[REPORT_ID_TEXT_SIZE])
{
    int found = prefix ? find(paths, prefix, id) : 0;
    if (found == 0) {
        wait_for_pending(paths, prefix);
        found = find(paths, prefix, id);
    }
    if (found == 0 && prefix)
        log_message("there is no report %s in %s", prefix, paths->state);
    else if (found == 0)
        log_message("there are no reports in %s", paths->state);
    else if (found > 1)
        log_message("several ids start with %s: give more digits", prefix);
    return found == 1 ? 0 : -ENOENT;
}

static int print(const struct store *store, const char *id, enum format format)
{
    AUTO_BUFFER struct buffer content = {0}, safe = {0};
    AUTO_REPORT struct report report;
    report_init(&report);
    int error =
        format == FORMAT_RAW
            ? store_load(store, id, REPORT_RAW, &report)
            : store_read(store, id, format == FORMAT_JSON ? STORE_JSON_NAME : STORE_TEXT_NAME,
                         &content);
    if (error < 0)
        return error;
    if (format == FORMAT_RAW)
        report_to_json(&report, REPORT_RAW, &content);
    /* This changes nothing that symd wrote, but the files may be another user's. */
    escape_bytes(&safe, ESCAPE_LINES, content.data, content.size);
    if (content.failed || safe.failed)
        return log_error(-ENOMEM, "cannot show report %s", id);
    fputs(buffer_text(&safe), stdout);
    return 0;
}

int command_show(int argc, char **argv)
{
    struct options options = {0};
    struct paths paths;
    if (argp_parse(&parser, argc, argv, 0, NULL, &options) || paths_init(&paths, PATHS_CLIENT) < 0)
        return EXIT_FAILURE;
    char id[REPORT_ID_TEXT_SIZE];
    struct store store;
    int error = choose(&paths, options.id, id);
    if (error == 0 && (error = store_init(&store, paths.state, false)) == 0) {
        error = print(&store, id, options.format);
        store_deinit(&store);
    }
    paths_deinit(&paths);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
