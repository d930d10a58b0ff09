/* symctl submit */
#include "client/cli/common/command.h"
#include "client/cli/common/daemon_link.h"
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
    "\vFILE is - for standard input. If the daemon does not take the report, it is spooled "
    "and the exit status is 3.\n\nExamples:\n"
    "  symctl show $(symctl submit race.json)\n"
    "  symctl show --format raw | ssh builder symctl submit -";

static int read_report(const char *path, struct report *report)
{
    bool is_stdin = strcmp(path, "-") == 0;
    const char *name = is_stdin ? "standard input" : path;
    AUTO_CLOSE int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer json = {0};
    int error = fd < 0 ? negative_errno() : file_read_all(fd, REPORT_JSON_INPUT_MAX, &json);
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

int command_submit(int argc, char **argv)
{
    const char *path = "";
    struct command_line line = {"FILE", help, .operands = {&path},
                                .missing = "name a file, or - for standard input"};
    command_line_parse(&line, argc, argv);
    AUTO_REPORT struct report report = report_empty();
    struct daemon_link link;
    if (read_report(path, &report) < 0 || daemon_link_init(&link) < 0)
        return EXIT_FAILURE;
    const char *run = getenv(ENV_RUN);
    report.run = run ? run : "";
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
