/* symctl filter. */
#include "client/cli/common/command.h"
#include "client/cli/common/daemon_link.h"
#include "client/cli/common/local_cache.h"
#include "client/cli/filter/filter.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/log/dialect/line.h"

enum {
    OPTION_SYSROOT = 0x100,
    OPTION_LOAD_ADDRESS,
    OPTION_STORE,
    OPTION_STRIP_PATH_PREFIX,
};

struct storage {
    struct daemon_link link;
    size_t count;
};

struct arguments {
    struct filter_options options;
    char program[PATH_MAX];
    bool store;
    char **files;
    int file_count;
};

static const struct argp_option options[] = {
    {"search-dir", 'd', "DIR", 0,
     "Look for modules by name in DIR and below, and for debug files by build-id; may be "
     "repeated",
     0},
    {"exe", 'e', "FILE", 0, "The program, for frames that name no module or only its base name", 0},
    {"load-address", OPTION_LOAD_ADDRESS, "HEX", 0,
     "Where that program was loaded, if the log does not show it", 0},
    {"sysroot", OPTION_SYSROOT, "DIR", 0, "Look for the log's paths under DIR", 0},
    {"store", OPTION_STORE, NULL, 0, "Also file each report, for list, show and groups", 0},
    {"strip-path-prefix", OPTION_STRIP_PATH_PREFIX, "TEXT", 0,
     "Print source paths from the end of TEXT on", 0},
    {0},
};

static const char help[] =
    "Symbolize logs: the raw reports of sanitizers, symbolizer markup, and the traces of glibc, "
    "glog, "
    "Abseil, Ceph, Seastar, the kernel, Android and systemd-coredump. All else is "
    "copied as it is. A log may be compressed, or be the JSON of the journal or of Docker. With no "
    "FILE, or with -, read standard input.\v"
    "Examples:\n"
    "  ASAN_OPTIONS=symbolize=0 ./app 2>&1 | symctl filter\n"
    "  symctl filter --search-dir artifacts --store ci.log\n"
    "  symctl filter --exe ./server server.log.gz\n"
    "  symctl filter --sysroot /mnt/device serial.log";

static const char *checked_folder(struct argp_state *state, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        argp_failure(state, EXIT_USAGE, errno, "cannot use the folder %s", path);
    return path;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct finder *finder = arguments->options.finder;
    switch (key) {
    case 'd':
        finder->folders[finder->folder_count++] = checked_folder(state, argument);
        return 0;
    case 'e':
        if (!(arguments->options.program = realpath(argument, arguments->program)))
            argp_failure(state, EXIT_USAGE, errno, "cannot use the program %s", argument);
        finder->program = arguments->options.program;
        arguments->options.program_name = file_base_name(argument);
        return 0;
    case OPTION_LOAD_ADDRESS:
        if (!hex_parse_address(argument, &arguments->options.load_address) ||
            arguments->options.load_address % PAGE_SIZE_MIN)
            argp_error(state, "'%s' is not the address of a page, in hexadecimal", argument);
        return 0;
    case ARGP_KEY_END:
        if (arguments->options.load_address && !arguments->options.program)
            argp_error(state, "--load-address needs --exe");
        return 0;
    case OPTION_SYSROOT:
        finder->sysroot = checked_folder(state, argument);
        return 0;
    case OPTION_STORE:
        arguments->store = true;
        return 0;
    case OPTION_STRIP_PATH_PREFIX:
        arguments->options.strip_path_prefix = argument;
        return 0;
    case ARGP_KEY_ARGS:
        arguments->files = state->argv + state->next;
        arguments->file_count = state->argc - state->next;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static int open_cache(struct finder *finder)
{
    AUTO_BUFFER struct buffer roots = {0};
    if (finder->sysroot)
        buffer_printf(&roots, "%s/usr/lib/debug", finder->sysroot);
    for (size_t i = 0; i < finder->folder_count; i++)
        buffer_printf(&roots, "%s%s", roots.size ? ":" : "", finder->folders[i]);
    return local_cache_open((struct cache_options){.debug_roots = buffer_text(&roots)},
                            &finder->cache);
}

/* Waits, so that `symctl list` has the report as soon as the filter has ended. */
static int store_report(void *context, struct report *report)
{
    struct storage *storage = context;
    struct daemon_link *link = &storage->link;
    storage->count++;
    int result = daemon_link_submit(link, report);
    char id[REPORT_ID_TEXT_SIZE];
    return result ? result
                  : daemon_link_wait(link, WIRE_SELECT_ID,
                                     hex_encode(report->id, sizeof report->id, id));
}

static int filter_file(const struct filter_options *filter, const char *path)
{
    if (strcmp(path, "-") == 0)
        return filter_stream(filter, "standard input", STDIN_FILENO, STDOUT_FILENO);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? log_error(negative_errno(), "cannot open %s", path)
                  : filter_stream(filter, path, fd, STDOUT_FILENO);
}

static bool filter_files(const struct arguments *arguments)
{
    bool succeeded = arguments->file_count || filter_file(&arguments->options, "-") == 0;
    for (int i = 0; i < arguments->file_count; i++)
        succeeded &= filter_file(&arguments->options, arguments->files[i]) == 0;
    return succeeded;
}

static bool filter_and_store_files(struct arguments arguments)
{
    struct storage storage = {0};
    if (daemon_link_init(&storage.link) < 0)
        return false;
    arguments.options.store = store_report;
    arguments.options.store_context = &storage;
    bool succeeded = filter_files(&arguments);
    daemon_link_deinit(&storage.link);
    if (succeeded && !storage.count)
        log_message(
            "nothing was stored: the log has no report or stack trace in a form that symd knows");
    return succeeded;
}

int command_filter(int argc, char **argv)
{
    AUTO_FREE const char **folders = calloc((size_t)argc, sizeof *folders);
    struct finder finder = {.folders = folders};
    struct arguments arguments = {.options.finder = &finder};
    struct argp parser = {options, parse_option, "[FILE...]", help, .children = NULL};
    if (!folders || argp_parse(&parser, argc, argv, 0, NULL, &arguments))
        return EXIT_USAGE;
    if (open_cache(&finder) < 0)
        return EXIT_FAILURE;
    bool succeeded = arguments.store ? filter_and_store_files(arguments) : filter_files(&arguments);
    finder_deinit(&finder);
    cache_destroy(finder.cache);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
