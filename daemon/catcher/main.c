/* symd-catcher: the program to which the kernel pipes each core. See proto/catcher.h. */
#include <stdio.h>
#include <time.h>

#include "daemon/catcher/earlier.h"
#include "daemon/catcher/reporter.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "proto/catcher.h"
#include "proto/places.h"

enum {
    OWN_CRASH_SECONDS = 600,
};

static const char help[] = "Report a crash, and pass its core on. The kernel runs this by itself."
                           "\vExamples:\n  symctl catch on\n  symctl catch status";

/* These work on reports, so the report of their crash could make them crash again. */
static bool is_of_own_program(const struct crash *crash)
{
    static const char *const names[] = {
        "symd", "symd-broker", "symd-fetch", "symd-forwarder", "symd-indexer", "symd-walker", NULL};
    return span_is_any(span_of(crash_text(crash, 'e')), names);
}

/* Each user has such a report only once in a while, which ends any loop. */
static bool may_report_own_program(const struct crash *crash)
{
    char path[64];
    snprintf(path, sizeof path, CATCH_DIR "/own-crash-%u", crash_owner(crash));
    struct stat last;
    if (stat(path, &last) == 0 && time(NULL) - last.st_mtime < OWN_CRASH_SECONDS)
        return false;
    return file_save(AT_FDCWD, path, "\n", 1) == 0;
}

int main(int argc, char **argv)
{
    /* The kernel opens only standard input, and the earlier handler will find it so too. */
    if (!file_reserve_standard_streams("/dev/kmsg", O_WRONLY | O_CLOEXEC) &&
        !file_reserve_standard_streams("/", O_PATH | O_CLOEXEC))
        return EXIT_FAILURE;
    argp_program_version = "symd-catcher (symd) " SYMD_VERSION;
    argp_err_exit_status = EXIT_USAGE;
    char **arguments = NULL;
    command_line_parse(&(struct command_line){.help = help,
                                              .rest = &arguments,
                                              .missing = "the kernel runs this program by itself"},
                       argc, argv);
    struct crash crash;
    crash_init(&crash, arguments);
    if (!is_of_own_program(&crash) || may_report_own_program(&crash))
        reporter_run(&crash);
    else
        log_message("%s has crashed again, and gets no report", crash_text(&crash, 'e'));
    int error = earlier_take_core(&crash);
    crash_deinit(&crash);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
