/* symctl submit */
#include "client/cli/common/command.h"
#include "client/cli/common/daemon_link.h"
#include "client/cli/stored/resolver.h"
#include "client/cli/stored/view.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/report/json.h"
#include "lib/report/resolve.h"
#include "proto/places.h"

static const char help[] =
    "Push a raw report in JSON, and print its id once it is acknowledged."
    "\vFILE is - for standard input. A report that has an id counts once: if it is stored already, "
    "it is only looked up again. If the daemon does not take the report, it is spooled "
    "and the exit status is 3.\n\nExamples:\n"
    "  symctl show $(symctl submit race.json)\n"
    "  symctl show --format raw | ssh builder symctl submit -";

static int read_report(const char *path, struct report *report)
{
    const char *name;
    AUTO_CLOSE int fd = file_open_argument(path, &name);
    if (fd < 0)
        return fd;
    AUTO_BUFFER struct buffer json = {0};
    int error = file_read_all(fd, REPORT_JSON_INPUT_MAX, &json);
    if (error < 0)
        return log_error(error, "cannot read %s", name);
    if ((error = report_from_json(report, buffer_bytes(&json), REPORT_RAW)) < 0)
        log_message("%s: %s", name, report->error);
    return error;
}

/* The files are opened here, with the user's rights and working directory. A module that says
 * nothing of its identity is taken to be the file at its path. */
static void open_modules(struct report *report)
{
    report_bind_modules(report);
    size_t opened = 0;
    for (size_t i = 0; i < report->module_count; i++) {
        struct module_file *file = &report->modules[i].file;
        if (!report->modules[i].referenced || (file->stamp.inode && !file->build_id.size))
            continue;
        AUTO_CLOSE int fd = file_open_stamped(file->path, &file->stamp);
        if (fd >= 0 && opened++ < WIRE_DESCRIPTORS_MAX)
            file->fd = take_fd(&fd);
    }
}

static bool is_same_event(const struct report *report, const struct report *stored)
{
    return strcmp(report->title, stored->title) == 0 && strcmp(report->host, stored->host) == 0 &&
           report->process.pid == stored->process.pid;
}

/* Returns 1 if the store has the report, which is then resolved, 0 if not, or a logged error. One
 * that was made by editing a stored report loses that one's id. */
static int resolve_if_stored(struct report *report)
{
    if (!report_has_id(report))
        return 0;
    AUTO_VIEW struct view view = {0};
    AUTO_REPORT struct report stored = report_empty();
    char id[REPORT_ID_TEXT_SIZE];
    hex_encode(report->id, WIRE_ID_SIZE, id);
    if (view_init(&view) < 0 || !store_has(&view.store, id) ||
        store_load(&view.store, id, REPORT_RAW, &stored) < 0)
        return 0;
    if (!is_same_event(report, &stored)) {
        memset(report->id, 0, sizeof report->id);
        return 0;
    }
    struct resolver resolver;
    int error = resolver_init(&resolver, &view.store, true);
    if (error == 0)
        error = resolver_resolve(&resolver, id);
    if (resolver_finish(&resolver) < 0 || error < 0 || resolver.failed)
        return -EIO;
    puts(id);
    return 1;
}

int command_submit(int argc, char **argv)
{
    const char *path = "";
    struct command_line line = {"FILE", help, .operands = {&path},
                                .missing = "name a file, or - for standard input"};
    command_line_parse(&line, argc, argv);
    AUTO_REPORT struct report report = report_empty();
    struct daemon_link link;
    if (read_report(path, &report) < 0)
        return EXIT_FAILURE;
    int is_stored = resolve_if_stored(&report);
    if (is_stored)
        return is_stored < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (daemon_link_init(&link) < 0)
        return EXIT_FAILURE;
    report.run = getenv(ENV_RUN) ?: "";
    open_modules(&report);
    int result = daemon_link_submit(&link, &report);
    char id[REPORT_ID_TEXT_SIZE];
    if (result == 0) {
        puts(hex_encode(report.id, WIRE_ID_SIZE, id));
        fflush(stdout);
    }
    daemon_link_deinit(&link);
    return result == 0 ? EXIT_SUCCESS : result > 0 ? EXIT_NO_DAEMON : EXIT_FAILURE;
}
