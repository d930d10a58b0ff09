/* symctl filter. */
#include "lib/filter/filter.h"
#include "client/cli/common/command.h"
#include "client/cli/common/daemon_link.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/local/local_cache.h"
#include "lib/log/dialect/line.h"

struct storage {
    struct daemon_link link;
    size_t count;
};

struct arguments {
    struct filter_options options;
    char program[PATH_MAX];
    bool store;
    char **files;
};

static const char help[] =
    "Symbolize logs: the raw reports of sanitizers, symbolizer markup, and the traces of glibc, "
    "glog, "
    "Abseil, Ceph, Seastar, the kernel, Android, systemd-coredump and the JVM. All else is "
    "copied as it is. A log may be compressed, or be the JSON of the journal or of Docker. With no "
    "FILE, or with -, read standard input.\v"
    "Examples:\n"
    "  ASAN_OPTIONS=symbolize=0 ./app 2>&1 | symctl filter\n"
    "  symctl filter --search-dir artifacts --store ci.log\n"
    "  symctl filter --exe ./server server.log.gz\n"
    "  symctl filter --sysroot /mnt/device serial.log";

static _Noreturn void refuse_path(const char *sort, const char *path)
{
    fprintf(stderr, "symctl filter: cannot use the %s %s: %s\n", sort, path, strerror(errno));
    exit(EXIT_USAGE);
}

static void check_folder(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        refuse_path("folder", path);
}

static void add_folder(const struct option_row *option, const char *path)
{
    struct finder *finder = option->context;
    check_folder(path);
    finder->folders[finder->folder_count++] = path;
}

static void read_command_line(struct arguments *arguments, int argc, char **argv)
{
    struct filter_options *options = &arguments->options;
    struct finder *finder = options->finder;
    const char *program = NULL, *address = "0";
    const struct option_row rows[] = {
        {"search-dir", 'd', "DIR",
         "Look for modules by name in DIR and below, and for debug files by build-id; may be "
         "repeated",
         .read = add_folder, .context = finder},
        {"exe", 'e', "FILE", "The program, for frames that name no module or only its base name",
         .text = &program},
        {"load-address", 0, "HEX", "Where that program was loaded, if the log does not show it",
         .text = &address},
        {"sysroot", 0, "DIR", "Look for the log's paths under DIR", .text = &finder->sysroot},
        {"store", 0, NULL, "Also file each report, for list, show and groups",
         .given = &arguments->store},
        {"strip-path-prefix", 0, "TEXT", "Print source paths from the end of TEXT on",
         .text = &options->strip_path_prefix},
        {0}};
    struct command_line line = {"[FILE...]", help, rows, .rest = &arguments->files};
    command_line_parse(&line, argc, argv);
    if (finder->sysroot)
        check_folder(finder->sysroot);
    if (program && !(finder->program = options->program = realpath(program, arguments->program)))
        refuse_path("program", program);
    options->program_name = program ? file_base_name(program) : NULL;
    if (!hex_parse_address(address, &options->load_address) ||
        options->load_address % PAGE_SIZE_MIN)
        command_line_fail("'%s' is not the address of a page, in hexadecimal", address);
    if (options->load_address && !program)
        command_line_fail("--load-address needs --exe");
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

/* It can be in any of the forms in which logs are kept. */
static int filter_file(const struct filter_options *options, const char *path)
{
    const char *name;
    AUTO_CLOSE int fd = file_open_argument(path, &name);
    if (fd < 0)
        return fd;
    struct stat status;
    bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    options->finder->log_modified_ns = is_file ? file_stamp_of(&status).modified_ns : 0;
    struct file_input file = input_from_file(name, fd);
    AUTO_INPUT struct input *input = &file.input;
    if (input_unpack(&input) < 0 || input_decode(&input) < 0 || input_read_entries(&input) < 0)
        return -ENOMEM;
    return filter_input(options, input, STDOUT_FILENO);
}

static bool filter_files(const struct arguments *arguments)
{
    bool succeeded = true;
    for (char **path = arguments->files; *path; path++)
        succeeded &= filter_file(&arguments->options, *path) == 0;
    return succeeded;
}

static bool filter_and_store_files(struct arguments arguments)
{
    struct storage storage = {0};
    if (daemon_link_init(&storage.link) < 0)
        return false;
    storage.link.submits_many = true;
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
    struct arguments arguments = {.options.finder = &finder, .files = (char *[]){"-", NULL}};
    if (!folders)
        return EXIT_USAGE;
    read_command_line(&arguments, argc, argv);
    if (open_cache(&finder) < 0)
        return EXIT_FAILURE;
    bool succeeded = arguments.store ? filter_and_store_files(arguments) : filter_files(&arguments);
    finder_deinit(&finder);
    cache_destroy(finder.cache);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
