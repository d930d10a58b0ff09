#include "client/cli/run/sanitizers.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/cli/options.h"
#include "client/cli/triage/excerpt.h"
#include "daemon/base/file.h"
#include "daemon/base/log.h"
#include "proto/places.h"

#define RUNS_NAME "runs"

enum {
    OPTION_DEFER = 0x5a00,
    OPTION_KEEP_LIBRARIES,
    WAITING_TEXT_MAX = 1024 * 1024,
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    static const char *const modes[] = {"auto", "always", "never", NULL};
    struct sanitizer_options *options = state->input;
    if (key == OPTION_DEFER)
        options->defer = modes[option_choose(state, "defer", argument, modes)];
    else if (key == OPTION_KEEP_LIBRARIES)
        options->keep_libraries = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp sanitizer_parser = {
    .options =
        (const struct argp_option[]){
            {"defer", OPTION_DEFER, "WHEN", 0,
             "Let a sanitized process go on without names: auto (unless they can decide its "
             "verdict; the default), always (suppressions by name stop matching) or never",
             0},
            {"keep-libraries", OPTION_KEEP_LIBRARIES, NULL, 0,
             "Make dlclose do nothing, so that frames in unloaded libraries have names", 0},
            {0},
        },
    .parser = parse_option,
};

/* A report that cannot even be spooled is at least seen. */
static void take_report(void *context, struct report *report)
{
    struct sanitizers *sanitizers = context;
    report->run = sanitizers->run ? sanitizers->run : report->run;
    excerpt_note_line(report);
    int result = daemon_link_submit(sanitizers->link, report);
    sanitizers->submitted += result == 0 && sanitizers->run;
    if (result < 0)
        file_write_all(STDERR_FILENO, report->log.data, report->log.size);
}

void sanitizers_print_text(struct sanitizers *sanitizers, size_t seen)
{
    if (seen < sanitizers->reports_before_text)
        return;
    file_write_all(STDERR_FILENO, sanitizers->text.data, sanitizers->text.size);
    buffer_deinit(&sanitizers->text);
}

bool sanitizers_was_shown(const char *id)
{
    size_t length = strlen(id), digits = 2 * RUN_SHOWN_MARK_SIZE;
    return length >= digits && strspn(id + length - digits, "0") == digits;
}

static void take_text(void *context, struct bytes text)
{
    struct sanitizers *sanitizers = context;
    buffer_add(&sanitizers->text, text.data, text.size);
    sanitizers->reports_before_text = sanitizers->submitted;
    sanitizers_print_text(sanitizers, sanitizers->text.size > WAITING_TEXT_MAX ? SIZE_MAX : 0);
}

static bool start_collecting(struct sanitizers *sanitizers)
{
    struct paths own;
    if (paths_init(&own, PATHS_USER) < 0)
        return false;
    const char *parent = arena_printf(&own.arena, "%s/" RUNS_NAME, own.state);
    struct log_sink sink = {take_report, take_text, sanitizers};
    bool started = !own.arena.failed && collector_init(&sanitizers->collector, parent, sink) == 0;
    if (started)
        collector_sweep_abandoned(parent, sink);
    paths_deinit(&own);
    return started;
}

int sanitizers_start(struct sanitizers *sanitizers, const struct sanitizer_options *options,
                     struct daemon_link *link)
{
    const struct log_folder *folder = &sanitizers->collector.folder;
    sanitizers->link = link;
    sanitizers->is_collecting = start_collecting(sanitizers);
    sanitizers->run = getenv(ENV_RUN);
    if (setenv(ENV_RUN_FOLDER, sanitizers->is_collecting ? folder->path : "", 1) < 0 ||
        setenv(ENV_RUN_STDERR, folder->run_stream, 1) < 0 ||
        (options->defer && setenv(ENV_DEFER, options->defer, 1) < 0) ||
        (options->keep_libraries && setenv(ENV_KEEP_LIBRARIES, "1", 1) < 0))
        return log_error(-ENOMEM, "cannot set the environment");
    return 0;
}

void sanitizers_tick(struct sanitizers *sanitizers)
{
    if (sanitizers->is_collecting)
        collector_sweep(&sanitizers->collector);
}

void sanitizers_finish(struct sanitizers *sanitizers)
{
    if (sanitizers->is_collecting)
        collector_finish(&sanitizers->collector);
    sanitizers->is_collecting = false;
}
