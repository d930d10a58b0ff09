#include "client/cli/stored/listing.h"

#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/timestamp.h"
#include "lib/report/plain_name.h"

enum {
    SHORT_ID_LENGTH = 12
};

struct option_row listing_format_option(bool *json)
{
    static const char *const formats[] = {"text", "json", NULL};
    return (struct option_row){"format",
                               'f',
                               "FORMAT",
                               "text (the default), or json for one object a line",
                               .is_second_choice = json,
                               .choices = formats};
}

struct option_row listing_limit_option(uint64_t *limit, const char *help)
{
    return (struct option_row){"limit", 'n', "COUNT", help, .number = limit, .most = UINT32_MAX};
}

struct option_row listing_wait_option(bool *wait)
{
    return (struct option_row){
        "wait", 'w', NULL, "first wait for the reports that are pending or spooled", .given = wait};
}

int listing_open(struct view *view, const struct listing_options *options)
{
    int error = view_init(view);
    view->selection = options->selection;
    if (error == 0 && options->wait)
        error = view_wait(view, WIRE_SELECT_ID, "");
    return error < 0 ? error : view_read(view);
}

void listing_add_time(struct buffer *out, uint64_t microseconds)
{
    char text[TIMESTAMP_SIZE];
    timestamp_format(microseconds, text);
    buffer_add(out, text, strcspn(text, "."));
    buffer_add_char(out, 'Z');
}

void listing_add_program(struct buffer *out, const char *program)
{
    escape_text(out, ESCAPE_LINE, *file_base_name(program) ? file_base_name(program) : "-");
}

static int print_json(const struct catalog_entry *entry)
{
    json_t *object = json_object();
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        json_object_set_new(object, catalog_field_names[i], json_text(entry->fields[i]));
    json_object_set_new(object, "received", json_time(entry->received));
    return json_print_line(object);
}

static int print_text(const struct catalog_entry *entry)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%.*s  ", SHORT_ID_LENGTH, entry->fields[CATALOG_ID]);
    listing_add_time(&line, entry->received);
    buffer_add_text(&line, "  ");
    listing_add_program(&line, entry->fields[CATALOG_PROGRAM]);
    escape_format(&line, "  %s", entry->fields[CATALOG_TITLE]);
    char name[PLAIN_NAME_SIZE];
    if (*entry->fields[CATALOG_FUNCTION])
        escape_format(&line, "  in %s", short_name(entry->fields[CATALOG_FUNCTION], name));
    puts(buffer_text(&line));
    return line.failed ? -ENOMEM : 0;
}

int listing_print(const struct catalog_entry *entry, bool json)
{
    int error = json ? print_json(entry) : print_text(entry);
    return error < 0 ? log_error(error, "cannot list report %s", entry->fields[CATALOG_ID]) : 0;
}
