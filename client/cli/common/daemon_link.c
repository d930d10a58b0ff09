#include "client/cli/common/daemon_link.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "client/cli/common/request.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"
#include "lib/base/spawn.h"
#include "lib/raw/transport.h"
#include "lib/report/message.h"
#include "lib/store/journal.h"
#include "lib/store/store.h"
#include "proto/places.h"
#include "proto/private_daemon.h"

enum {
    REPLACEMENTS_MAX = 16,
    WATCH_FAILURES_MAX = 3,
};

static bool has_service_folders(const struct paths *paths)
{
    return paths->is_service && access(paths->state, W_OK) == 0;
}

/* In a session of its own, the daemon outlives a Ctrl-C for long enough to store its reports. */
static int spawn_daemon(struct daemon_link *link, const char *program, int lifeline, int listener)
{
    const int fds[] = {
        [PRIVATE_LIFELINE_FD] = lifeline, -1, STDERR_FILENO, [PRIVATE_LISTENER_FD] = listener};
    const char *arguments[] = {
        program, "--" PRIVATE_OPTION,
        has_service_folders(&link->paths) ? "--" PRIVATE_SERVICE_OPTION : NULL, NULL};
    pid_t pid = spawn_program(arguments, (const char **)environ, fds, COUNT_OF(fds),
                              POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    link->private_pid = pid < 0 ? 0 : pid;
    return pid < 0 ? pid : 0;
}

static int start_private_daemon(struct daemon_link *link)
{
    AUTO_BUFFER struct buffer program = {0}, folder = {0};
    int error = file_find_installed("bin/symd", &program);
    if (error < 0)
        return log_error(error, "cannot find symd beside this program");
    if (!link->private_directory) {
        if ((error = file_make_temporary_directory("symd", &folder)) < 0)
            return log_error(error, "cannot make %s", buffer_text(&folder));
        link->private_directory = arena_copy_text(&link->paths.arena, folder.data, folder.size);
        link->paths.socket =
            arena_printf(&link->paths.arena, "%s/" SOCKET_NAME, link->private_directory);
    }

    AUTO_CLOSE int listener = socket_listen(link->paths.socket);
    int ends[2];
    if (listener < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return log_error(listener < 0 ? listener : negative_errno(), "cannot listen on %s",
                         link->paths.socket);
    link->lifeline = ends[1];
    error = spawn_daemon(link, buffer_text(&program), ends[0], listener);
    close(ends[0]);
    link->unresponsive = false;
    return error < 0 ? log_error(error, "cannot start %s", buffer_text(&program)) : 0;
}

static bool nobody_listens(int error)
{
    return error == -ENOENT || error == -ECONNREFUSED;
}

static int use_listening_daemon(struct daemon_link *link)
{
    AUTO_JSON json_t *status = NULL;
    int error = request_status(link->paths.socket, &status);
    if (error < 0 && !nobody_listens(error))
        log_message("the daemon on %s does not serve (%s), so a private one is used",
                    link->paths.socket, strerror(-error));
    const char *state = json_text_at(json_object_get(status, "store"), "directory");
    if (state)
        link->paths.state = arena_copy_string(&link->paths.arena, state);
    return error;
}

/* Nobody waits for a private daemon to start, so what would most likely stop it is tried here. */
static int make_store(const struct paths *paths)
{
    struct store store;
    int error = store_init(&store, paths->state, true);
    store_deinit(&store);
    return error;
}

int daemon_link_init(struct daemon_link *link)
{
    *link = (struct daemon_link){.lifeline = -1};
    int error = paths_init(&link->paths, PATHS_CLIENT);
    if (error == 0 && use_listening_daemon(link) < 0) {
        if (!has_service_folders(&link->paths)) {
            paths_deinit(&link->paths);
            error = paths_init(&link->paths, PATHS_USER);
        }
        if (error == 0 && (error = make_store(&link->paths)) == 0)
            error = start_private_daemon(link);
    }
    if (error < 0)
        daemon_link_deinit(link);
    return error;
}

int daemon_link_init_nameless(struct daemon_link *link)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int error = daemon_link_init(link);
    int fd = link->private_directory ? open(link->paths.socket, O_PATH | O_CLOEXEC) : -1;
    if (fd > 0) {
        file_remove_directory(AT_FDCWD, link->private_directory);
        link->private_directory = NULL;
        link->nameless_socket = fd;
        link->paths.socket = arena_printf(&link->paths.arena, "/proc/self/fd/%d", fd);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void end_private_daemon(struct daemon_link *link, bool by_force)
{
    cleanup_close(&link->lifeline);
    if (link->private_pid > 0) {
        if (by_force)
            kill(link->private_pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(link->private_pid, NULL, 0));
    }
    link->private_pid = 0;
}

/* The new one takes in the old one's journal, and the spool. A private one keeps its socket. */
static bool replace_daemon(struct daemon_link *link)
{
    if (link->replacements++ >= REPLACEMENTS_MAX)
        return false;
    end_private_daemon(link, true);
    return start_private_daemon(link) == 0;
}

void daemon_link_deinit(struct daemon_link *link)
{
    end_private_daemon(link, link->unresponsive);
    if (link->private_directory)
        file_remove_directory(AT_FDCWD, link->private_directory);
    if (link->nameless_socket)
        close(link->nameless_socket);
    paths_deinit(&link->paths);
    *link = (struct daemon_link){.lifeline = -1};
}

void daemon_link_open_modules(struct report *report, size_t limit)
{
    for (size_t i = 0; i < report->module_count && limit; i++) {
        struct module_file *file = &report->modules[i].file;
        struct file_stamp stamp;
        AUTO_CLOSE int fd =
            file->fd < 0 && *file->path == '/' ? file_open_stamped(file->path, &stamp) : -1;
        if (fd >= 0 && (file->unverified || file_stamp_equal(&stamp, &file->stamp))) {
            file->fd = take_fd(&fd);
            limit--;
        }
    }
}

/* Sets `last_failure`, and returns it. */
static const char *note_failure(struct daemon_link *link, int result, struct buffer *words)
{
    const char *why = result < 0 ? strerror(-result) : buffer_text(words);
    if (!link->last_failure || strcmp(link->last_failure, why) != 0)
        link->last_failure = arena_copy_string(&link->paths.arena, why);
    return link->last_failure;
}

/* A message that has no room for the record only waits a little longer. */
static void ask_for_prompt_reply(struct buffer *message)
{
    enum {
        RECORD_SIZE_MAX = 16
    };
    if (message->size > WIRE_MESSAGE_MAX - RECORD_SIZE_MAX ||
        !buffer_reserve(message, RECORD_SIZE_MAX))
        return;
    struct wire_writer writer = {(uint8_t *)message->data, message->capacity, message->size};
    wire_end_record(&writer, wire_begin_record(&writer, WIRE_PROMPT));
    wire_end_message(&writer);
    message->size = writer.size;
}

int daemon_link_submit(struct daemon_link *link, struct report *report)
{
    if (!report_has_id(report))
        transport_make_id(report->id);
    if (!*report->test)
        report->test = getenv(ENV_TEST) ?: "";
    AUTO_BUFFER struct buffer message = {0}, words = {0};
    int fds[WIRE_DESCRIPTORS_MAX];
    int fd_count = report_to_message(report, &message, fds);
    if (fd_count < 0)
        return log_failure(fd_count, "%s", report->error);
    if (link->submits_many)
        ask_for_prompt_reply(&message);
    struct bytes bytes = buffer_bytes(&message);
    int result = link->unresponsive
                     ? -ETIMEDOUT
                     : request_send(link->paths.socket, bytes, fds, (size_t)fd_count, &words);
    if (link->replaces_daemon && (nobody_listens(result) || result == -ECONNRESET) &&
        replace_daemon(link))
        result = request_send(link->paths.socket, bytes, fds, (size_t)fd_count, &words);
    if (result == WIRE_OK)
        return 0;
    const char *why = note_failure(link, result, &words);
    if (result == WIRE_MALFORMED || result == WIRE_TOO_LARGE)
        return log_failure(-EINVAL, "the daemon refused the report: %s", why);
    int error = transport_spool(&(struct outgoing){.pieces = &bytes, .piece_count = 1});
    if (error < 0)
        return log_error(error, "the daemon did not take the report (%s), and it cannot be spooled",
                         why);
    if (!link->unresponsive)
        log_message("the daemon did not take the report (%s), so it is spooled", why);
    link->unresponsive = result == -ETIMEDOUT;
    return 1;
}

int daemon_link_try_to_wait(struct daemon_link *link, enum wire_selector_kind kind,
                            const char *value)
{
    AUTO_BUFFER struct buffer words = {0};
    int result = request_wait(link->paths.socket, kind, value, &words);
    if (result < 0 && (link->private_pid == 0 || link->replaces_daemon) && replace_daemon(link))
        result = request_wait(link->paths.socket, kind, value, &words);
    link->unresponsive = result == -ETIMEDOUT;
    if (result == WIRE_OK)
        return 0;
    note_failure(link, result, &words);
    return result < 0 ? result : -EAGAIN;
}

int daemon_link_wait(struct daemon_link *link, enum wire_selector_kind kind, const char *value)
{
    int error = daemon_link_try_to_wait(link, kind, value);
    if (error < 0)
        log_message("some reports may be missing (%s); a daemon takes in those that are in the "
                    "journal or the spool",
                    link->last_failure);
    return error;
}

void daemon_link_watch(struct daemon_link *link, struct daemon_watch *watch, bool has_reports)
{
    if (watch->connection >= 0 || watch->failures >= WATCH_FAILURES_MAX)
        return;
    uint64_t now = transport_deadline(0);
    int connection = transport_connect(link->paths.socket, now);
    if (nobody_listens(connection) && (link->private_pid || has_reports) && replace_daemon(link)) {
        connection = transport_connect(link->paths.socket, now);
        *watch = (struct daemon_watch){0};
    }
    uint8_t memory[128];
    struct wire_writer writer = {memory, sizeof memory, 0};
    wire_put_wait(&writer, WIRE_SELECT_NEXT, watch->position);
    struct bytes message = {memory, writer.size};
    watch->connection = connection < 0 ? -1 : connection;
    if (connection >= 0)
        transport_send(connection, &(struct outgoing){.pieces = &message, .piece_count = 1}, now);
}

void daemon_watch_read(struct daemon_watch *watch)
{
    uint8_t memory[1024];
    struct reply reply;
    bool is_answered =
        transport_receive(watch->connection, 0, memory, sizeof memory, &reply) == 0 &&
        reply.result == WIRE_OK;
    watch->failures = is_answered ? 0 : watch->failures + 1;
    snprintf(watch->position, sizeof watch->position, "%.*s",
             is_answered ? (int)reply.text.size : 0,
             is_answered ? (const char *)reply.text.data : "");
    cleanup_close(&watch->connection);
}

size_t daemon_link_count_waiting(const struct paths *paths)
{
    size_t count = journal_count_pending(paths->state);
    if (count && socket_is_listening(paths->socket))
        count = 0;
    for (size_t i = 0; i < PATHS_SPOOLS_MAX && paths->spools[i]; i++) {
        AUTO_DIRECTORY DIR *folder = NULL;
        file_list_directory(AT_FDCWD, paths->spools[i], &folder);
        struct stat status;
        if (!folder || lstat(paths->spools[i], &status) < 0 || status.st_uid != geteuid())
            continue;
        for (struct dirent *file; (file = readdir(folder));)
            count += file_has_suffix(file->d_name, SPOOL_SUFFIX);
    }
    return count;
}
