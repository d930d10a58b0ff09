#include "client/preload/sanitizer/capture.h"

#include <sys/file.h>
#include <sys/resource.h>

#include "client/shim/phrase.h"
#include "client/shim/process.h"
#include "client/shim/system_call.h"
#include "client/shim/transport.h"

enum {
    COPY_OF_STDERR_MAX = 16,
    FEW_DESCRIPTORS = 256,
    SPARE_DESCRIPTORS = 16,
    SMALL_FILE_SIZE = 64 * 1024 * 1024,
    FOLDER_SIZE = RUN_PATH_SIZE - 128,
    RECORDS_SIZE = 2 * (WIRE_STRING_MAX + 4 * PATH_MAX),
};

static char folder[FOLDER_SIZE];
static char run_stream[RUN_STREAM_NAME_SIZE];
static uint8_t image[WIRE_ID_SIZE];
static dev_t folder_device;
static uint8_t *records;
static unsigned last_log_number;
static uint32_t last_description_mark;

static struct phrase path_in_folder(char memory[RUN_PATH_SIZE], const char *name)
{
    struct phrase path = phrase_over(memory, RUN_PATH_SIZE);
    phrase_add(&path, folder);
    phrase_add(&path, "/");
    phrase_add(&path, name);
    return path;
}

static struct phrase image_path(char memory[RUN_PATH_SIZE])
{
    struct phrase path = path_in_folder(memory, "");
    phrase_add_id(&path, image);
    return path;
}

static struct phrase log_prefix(const struct runtime *runtime, char memory[RUN_PATH_SIZE])
{
    struct phrase path = image_path(memory);
    phrase_add(&path, "-");
    phrase_add_number(&path, runtime->log_number, 10, 0);
    return path;
}

/* As the runtime does. */
static void add_pid(struct phrase *path)
{
    phrase_add(path, ".");
    phrase_add_number(path, (uint64_t)SYSTEM_CALL(getpid), 10, 0);
}

static const char *log_path(const struct runtime *runtime, const char *suffix,
                            char memory[RUN_PATH_SIZE])
{
    struct phrase path = log_prefix(runtime, memory);
    add_pid(&path);
    phrase_add(&path, suffix);
    return memory;
}

static bool is_redirected(const struct runtime *runtime)
{
    return runtime->log_number && !*runtime->options.log_path;
}

static int open_collectors_lock(void)
{
    char memory[RUN_PATH_SIZE];
    return system_open(AT_FDCWD, path_in_folder(memory, RUN_LOCK_NAME).text, O_RDONLY);
}

void capture_stop_if_cut_off(struct runtime *runtime)
{
    if (!is_redirected(runtime))
        return;
    int fd = open_collectors_lock();
    system_close(fd);
    if (fd < 0)
        capture_stop(runtime);
}

bool capture_is_collected(void)
{
    int fd = open_collectors_lock();
    bool locked = fd >= 0 && SYSTEM_CALL(flock, fd, LOCK_SH | LOCK_NB) == -EAGAIN;
    system_close(fd);
    return locked;
}

enum audience capture_audience(void)
{
    return run_audience_of(STDERR_FILENO, run_stream);
}

/* libFuzzer's -close_fd_mask discards stderr, and gives the runtime a copy of what it was. */
bool capture_is_shown(const struct runtime *runtime)
{
    enum audience audience = capture_audience();
    bool may_have_copy = audience == AUDIENCE_NOBODY && is_redirected(runtime);
    for (int fd = STDERR_FILENO + 1; may_have_copy && fd < COPY_OF_STDERR_MAX; fd++)
        if (run_audience_of(fd, run_stream) == AUDIENCE_RUN)
            return true;
    return audience == AUDIENCE_RUN && !*runtime->options.log_path;
}

static void put_process(struct wire_writer *writer, const struct runtime_options *options)
{
    if (*options->strip_path_prefix) {
        size_t mark = wire_begin_record(writer, WIRE_NOTE);
        wire_put_text(writer, "strip_path_prefix");
        wire_put_text(writer, options->strip_path_prefix);
        wire_end_record(writer, mark);
    }
    process_put_record(writer, (uint32_t)SYSTEM_CALL(getpid));
}

static bool write_records(int fd, const struct wire_writer *writer)
{
    return writer->size <= writer->capacity &&
           SYSTEM_CALL(write, fd, writer->data, writer->size) == (long)writer->size;
}

/* For reports that call no hook: UBSan's without a stack, and any with symbolize=0. */
static bool describe_image(int fd, const struct runtime_options *options)
{
    struct wire_writer writer = {records, RECORDS_SIZE / 2, 0};
    if (options->no_symbolize)
        modules_find_all();
    modules_put_records(&writer);
    writer.capacity = RECORDS_SIZE;
    put_process(&writer, options);
    return write_records(fd, &writer);
}

static bool copy_variable(const char *name, char *memory, size_t capacity)
{
    struct phrase copy = phrase_over(memory, capacity);
    phrase_add(&copy, options_variable(name));
    return copy.size && !copy.cut;
}

void capture_read_environment(void)
{
    copy_variable(ENV_RUN_STDERR, run_stream, sizeof run_stream);
}

/* Asking for the path creates the file, and whether that exists may be a test's verdict. */
void capture_probe_log_path(struct runtime *runtime)
{
    struct runtime_options *options = &runtime->options;
    if (*options->log_path || options->log_unknown || !runtime->get_report_path ||
        !*options_variable(ENV_RUN_FOLDER))
        return;
    struct phrase path = phrase_over(options->log_path, sizeof options->log_path);
    phrase_add(&path, runtime->get_report_path());
    options->log_unknown = path.cut;
    if (!path.size || path.cut)
        return;
    SYSTEM_CALL(unlinkat, AT_FDCWD, path.text, 0);
    while (path.size && path.text[path.size] != '.')
        path.size--;
    path.text[path.size] = '\0';
    runtime->set_report_path(path.text);
}

bool capture_is_hindered_by(int resource, uint64_t limit)
{
    return resource == RLIMIT_NOFILE ? limit <= FEW_DESCRIPTORS
                                     : resource == RLIMIT_FSIZE && limit < SMALL_FILE_SIZE;
}

static uint64_t soft_limit(int resource)
{
    struct rlimit64 limit = {RLIM64_INFINITY, RLIM64_INFINITY};
    SYSTEM_CALL(prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

static bool is_hindered(int resource)
{
    return capture_is_hindered_by(resource, soft_limit(resource));
}

/* The kernel gives out the lowest free number, so one near the limit tells. */
bool capture_lacks_descriptors(const struct runtime *runtime)
{
    struct stat status;
    uint64_t limit = is_redirected(runtime) ? soft_limit(RLIMIT_NOFILE) : 0;
    return limit > SPARE_DESCRIPTORS && limit <= INT_MAX &&
           system_stat((int)limit - SPARE_DESCRIPTORS, "", &status) == 0;
}

bool capture_join(const struct runtime_options *options)
{
    if (!copy_variable(ENV_RUN_FOLDER, folder, sizeof folder) || options->log_unknown ||
        is_hindered(RLIMIT_NOFILE) || is_hindered(RLIMIT_FSIZE) || process_is_private() ||
        !(records = system_map(RECORDS_SIZE)))
        return false;
    transport_make_id(image);
    char path[RUN_PATH_SIZE];
    int fd = system_open(AT_FDCWD, image_path(path).text, O_RDWR | O_CREAT | O_EXCL);
    if (fd < 0)
        return false;
    /* The run gives up its lock before it looks for ours, so one of us sees the other. */
    struct stat status;
    bool joined = SYSTEM_CALL(flock, fd, LOCK_SH) == 0 && capture_is_collected() &&
                  system_stat(fd, "", &status) == 0 && describe_image(fd, options) &&
                  mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0) != MAP_FAILED;
    if (joined)
        folder_device = status.st_dev;
    else
        SYSTEM_CALL(unlinkat, AT_FDCWD, path, 0);
    system_close(fd);
    return joined;
}

/* A relative log_path counts from the folder in which the first report is made, so a link that
 * leads nowhere yet is made again. */
static void link_users_log(const struct runtime *runtime)
{
    char link[RUN_PATH_SIZE], memory[PATH_MAX];
    struct stat status;
    if (!runtime->log_number || is_redirected(runtime) ||
        system_stat(AT_FDCWD, log_path(runtime, "", link), &status) == 0)
        return;
    struct phrase target = phrase_over(memory, sizeof memory);
    phrase_add_absolute(&target, runtime->options.log_path);
    add_pid(&target);
    SYSTEM_CALL(unlinkat, AT_FDCWD, link, 0);
    SYSTEM_CALL(symlinkat, target.text, AT_FDCWD, link);
}

void capture_start(struct runtime *runtime)
{
    char prefix[RUN_PATH_SIZE];
    runtime->log_number = ++last_log_number; /* a runtime empties the file that it opens */
    runtime->described_pid = 0;
    runtime->landmark.inode = 0;
    if (is_redirected(runtime))
        runtime->set_report_path(log_prefix(runtime, prefix).text);
    link_users_log(runtime);
}

void capture_stop(struct runtime *runtime)
{
    if (is_redirected(runtime)) {
        runtime->set_report_path("stderr");
        runtime->log_number = 0;
    }
}

void capture_after_fork(struct runtime *runtime)
{
    runtime->landmark.inode = 0;
    link_users_log(runtime);
}

bool capture_is_in_use(struct runtime *runtime)
{
    char memory[RUN_PATH_SIZE];
    if (!runtime->log_number || !runtime->get_report_path)
        return runtime->log_number;
    link_users_log(runtime);
    return phrase_after(runtime->get_report_path(), is_redirected(runtime)
                                                        ? log_prefix(runtime, memory).text
                                                        : runtime->options.log_path);
}

bool capture_owns(const struct runtime *runtime, int fd)
{
    struct stat status;
    if (!is_redirected(runtime) || system_stat(fd, "", &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_dev != folder_device)
        return false;
    char link_memory[32], target[RUN_PATH_SIZE], prefix[RUN_PATH_SIZE];
    struct phrase link = phrase_over(link_memory, sizeof link_memory);
    phrase_add(&link, "/proc/self/fd/");
    phrase_add_number(&link, (uint64_t)fd, 10, 0);
    long size = SYSTEM_CALL(readlinkat, AT_FDCWD, link.text, target, sizeof target - 1);
    target[size < 0 ? 0 : size] = '\0';
    const char *rest = phrase_after(target, log_prefix(runtime, prefix).text);
    return rest && *rest == '.';
}

bool capture_has_text(const struct runtime *runtime)
{
    char path[RUN_PATH_SIZE];
    struct stat status;
    return runtime->log_number && system_stat(AT_FDCWD, log_path(runtime, "", path), &status) == 0;
}

int capture_hold_log(struct runtime *runtime, enum line_kind *landmark)
{
    char path[RUN_PATH_SIZE];
    struct stat status;
    *landmark = LINE_OTHER;
    link_users_log(runtime);
    int log = system_open(AT_FDCWD, log_path(runtime, "", path), O_RDONLY);
    if (log < 0 || system_stat(log, "", &status) < 0)
        return log;
    SYSTEM_CALL(flock, log, LOCK_SH);
    struct landmark *last = &runtime->landmark.last;
    if (runtime->landmark.inode != status.st_ino || last->end > (uint64_t)status.st_size)
        *last = (struct landmark){0};
    runtime->landmark.inode = status.st_ino;
    lines_follow(log, (uint64_t)status.st_size, last);
    *landmark = last->kind;
    return log;
}

void capture_release_log(int log)
{
    if (log >= 0)
        SYSTEM_CALL(flock, log, LOCK_UN);
    system_close(log);
}

void capture_pass_file(const struct runtime *runtime, struct known_module *module)
{
    if (module->passed_in == runtime->description_mark)
        return;
    module->passed_in = runtime->description_mark;
    char path[RUN_PATH_SIZE];
    uint8_t header[WIRE_HEADER_SIZE];
    struct wire_writer writer = {header, sizeof header, 0};
    wire_put_header(&writer, WIRE_SUBMIT, image);
    uint64_t now = transport_deadline(0);
    int file = module_open(&module->loaded.wire);
    int connection =
        file < 0 ? -1 : transport_connect(path_in_folder(path, RUN_SOCKET_NAME).text, now);
    struct bytes message = {header, sizeof header};
    struct reply none;
    if (connection >= 0)
        transport_exchange(connection, &(struct outgoing){&message, 1, &file, 1}, now, path,
                           sizeof path, &none);
    system_close(connection);
    system_close(file);
}

bool capture_describe(struct runtime *runtime, struct known_module *module)
{
    long pid = SYSTEM_CALL(getpid);
    bool is_first = runtime->described_pid != pid;
    if (!is_first && (!module || module->described_in == runtime->description_mark))
        return true;
    char path[RUN_PATH_SIZE];
    struct stat log = {0};
    system_stat(AT_FDCWD, log_path(runtime, "", path), &log);
    struct wire_writer writer = {records, RECORDS_SIZE, 0};
    wire_put_integer(&writer, RUN_RECORD_POSITION, 2);
    wire_put_integer(&writer, sizeof(uint64_t), 4);
    wire_put_integer(&writer, (uint64_t)log.st_size, sizeof(uint64_t));
    if (module)
        wire_put_module(&writer, &module->loaded.wire);
    if (is_first)
        put_process(&writer, &runtime->options);

    int fd = system_open(AT_FDCWD, log_path(runtime, RUN_ABOUT_SUFFIX, path),
                         O_WRONLY | O_CREAT | O_APPEND);
    bool written = fd >= 0 && write_records(fd, &writer);
    system_close(fd);
    if (written && is_first) {
        runtime->described_pid = pid;
        runtime->description_mark = ++last_description_mark;
    }
    if (written && module)
        module->described_in = runtime->description_mark;
    return written;
}

void capture_echo(struct runtime *runtime, unsigned flags)
{
    char path[RUN_PATH_SIZE];
    link_users_log(runtime);
    if (!is_redirected(runtime) || (capture_audience() == AUDIENCE_RUN && capture_is_collected()))
        return;
    struct log_progress progress;
    int log = system_open(AT_FDCWD, log_path(runtime, "", path), O_RDONLY);
    int done = log < 0 ? -1 : run_open_progress(path, &progress);
    if (done >= 0)
        run_echo(log, UINT64_MAX, done, STDERR_FILENO, flags);
    system_close(done);
    system_close(log);
}
