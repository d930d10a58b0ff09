/* symctl list */
#include "client/cli/command.h"
#include "client/cli/daemon_link.h"
#include "client/cli/options.h"
#include "daemon/base/cleanup.h"
#include "daemon/base/escape.h"
#include "daemon/base/file.h"
#include "daemon/base/json.h"
#include "daemon/base/log.h"
#include "daemon/base/timestamp.h"
#include "daemon/store/store.h"

enum {
    SHORT_ID_LENGTH = 12
};

struct options {
    bool json;
    uint64_t limit;
};

static const struct argp_option option_table[] = {
    {"format", 'f', "FORMAT", 0, "text (the default), or json for one object a line", 0},
    {"limit", 'n', "COUNT", 0, "only the newest COUNT reports", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    if (key == 'f')
        options->json =
            option_choose(state, "format", argument, (const char *[]){"text", "json", NULL});
    else if (key == 'n')
        options->limit = option_number(state, "limit", argument, UINT32_MAX);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = option_table,
    .parser = parse_option,
    .doc = "List the stored reports, oldest first.\vExamples:\n"
           "  symctl list -n 20\n"
           "  symctl list --format json | jq -r .title",
};

struct row {
    uint64_t received;
    size_t position;
};

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->received != b->received)
        return a->received < b->received ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static void print_json(const struct catalog_entry *entry)
{
    static const char *const keys[CATALOG_FIELD_COUNT] = {
        "id", "signature", "run", "kind", "tool", "program", "title", "function", "position"};
    char received[TIMESTAMP_SIZE];
    json_t *object = json_object();
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        json_object_set_new(object, keys[i], json_text(entry->fields[i]));
    json_object_set_new(object, "received",
                        json_string(timestamp_format(entry->received, received)));
    json_print_line(object);
}

static void print_text(const struct catalog_entry *entry)
{
    char received[TIMESTAMP_SIZE];
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%.*s  %.19sZ  ", SHORT_ID_LENGTH, entry->fields[CATALOG_ID],
                  timestamp_format(entry->received, received));
    escape_text(&line, ESCAPE_LINE, file_base_name(entry->fields[CATALOG_PROGRAM]));
    buffer_add_text(&line, "  ");
    escape_text(&line, ESCAPE_LINE, entry->fields[CATALOG_TITLE]);
    puts(buffer_text(&line));
}

static int list(const struct catalog *catalog, const struct options *options)
{
    struct arena arena = {0};
    struct row *rows = NULL;
    size_t count = 0;
    struct catalog_entry entry;
    for (size_t position = catalog->end;
         count < options->limit && catalog_previous(catalog, &position, &entry);) {
        struct row *row = arena_append(&arena, &rows, &count, sizeof *row);
        if (!row)
            break;
        *row = (struct row){entry.received, position};
    }
    if (count)
        qsort(rows, count, sizeof *rows, compare_rows);
    for (size_t i = 0; i < count && catalog_next(catalog, &rows[i].position, &entry); i++)
        (options->json ? print_json : print_text)(&entry);
    int error = arena.failed ? log_error(-ENOMEM, "cannot list all reports") : 0;
    arena_deinit(&arena);
    return error;
}

int command_list(int argc, char **argv)
{
    struct options options = {.limit = UINT64_MAX};
    struct paths paths;
    if (argp_parse(&parser, argc, argv, 0, NULL, &options) || paths_init(&paths, PATHS_CLIENT) < 0)
        return EXIT_FAILURE;
    struct store store;
    struct catalog catalog = {0};
    int error = store_init(&store, paths.state, false);
    if (error == 0)
        error = store_open_catalog(&store, &catalog);
    if (error == 0)
        error = list(&catalog, &options);
    size_t spooled = daemon_link_count_spooled(&paths);
    if (spooled)
        log_message("%zu more reports wait in the spool; `symctl show` or a daemon takes them in",
                    spooled);
    catalog_close(&catalog);
    store_deinit(&store);
    paths_deinit(&paths);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
