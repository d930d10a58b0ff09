#include "client/cli/users.h"

#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "client/cli/common/command.h"
#include "client/cli/status/prometheus.h"
#include "lib/base/account.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"
#include "lib/base/service_folders.h"
#include "proto/places.h"

enum {
    SILENCE_MILLISECONDS = 60 * 1000,
    LINE_BYTES_MAX = 1 << 30,
    READ_SIZE = 64 * 1024,
    NAME_SIZE = 64,
};

struct call {
    const struct command *command;
    int argc;
    char **argv;
    const char *user;
    bool all_users;
    json_t *gathered; /* if it is set, it gets an object for each user, in place of any output */
};

/* One of a child's outputs. */
struct relay {
    struct buffer pending;
    FILE *to;          /* NULL to drop it */
    const char *label; /* the user's name, if lines must say whose they are */
    uid_t uid;
    json_t *kept; /* if it is set, it takes the keys of the JSON, and no line is passed on */
};

/* A line of JSON gets two keys, and any other a first column, so no line passes for another's. */
static void relay_line(const struct relay *relay, const char *line, size_t size)
{
    bool may_be_json = relay->label && relay->to == stdout && size && *line == '{';
    json_t *object = may_be_json ? json_loadb(line, size, 0, NULL) : NULL;
    if (relay->kept) {
        json_object_update_new(relay->kept, object);
        return;
    }
    AUTO_FREE char *marked = NULL;
    if (object && json_object_set_new(object, "uid", json_integer(relay->uid)) == 0 &&
        json_object_set_new(object, "user", json_text(relay->label)) == 0)
        marked = json_dumps(object, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(object);

    AUTO_BUFFER struct buffer out = {0};
    if (marked) {
        buffer_add_text(&out, marked);
    } else {
        if (relay->label)
            buffer_printf(&out, "%-8s  ", relay->label);
        escape_bytes(&out, ESCAPE_LINES, line, size);
    }
    if (relay->to)
        fprintf(relay->to, "%s\n", buffer_text(&out));
}

/* Returns 1, or 0 at the end of the stream. */
static int relay_some(struct relay *relay, int fd)
{
    struct buffer *pending = &relay->pending;
    if (pending->size > LINE_BYTES_MAX || !buffer_reserve(pending, READ_SIZE))
        return -ENOMEM;
    ssize_t got = read(fd, pending->data + pending->size, READ_SIZE);
    if (got < 0)
        return negative_errno();
    const char *line = pending->data, *unseen = line + pending->size, *end = unseen + got;
    for (const char *mark; (mark = memchr(unseen, '\n', (size_t)(end - unseen)));) {
        relay_line(relay, line, (size_t)(mark - line));
        line = unseen = mark + 1;
    }
    pending->size = (size_t)(end - line);
    if (line != pending->data)
        memmove(pending->data, line, pending->size);
    if (got == 0 && pending->size)
        relay_line(relay, pending->data, pending->size);
    return fflush(stdout) == EOF ? negative_errno() : got > 0;
}

/* The user can stop the child, and so only waste one wait of root's. */
static int relay_all(const struct call *call, struct relay relays[2], int output, int errors)
{
    struct pollfd streams[] = {{.fd = output, .events = POLLIN}, {.fd = errors, .events = POLLIN}};
    while (streams[0].fd >= 0 || streams[1].fd >= 0) {
        int ready = poll(streams, 2, call->command->scope == USERS_ONE ? -1 : SILENCE_MILLISECONDS);
        if (ready <= 0)
            return ready < 0 ? negative_errno() : -ETIMEDOUT;
        for (size_t i = 0; i < 2; i++) {
            int result = streams[i].revents ? relay_some(&relays[i], streams[i].fd) : 1;
            if (result < 0)
                return result;
            if (result == 0)
                streams[i].fd = -1;
        }
    }
    return 0;
}

static _Noreturn void run_as(const struct call *call, uid_t uid, int output, int errors)
{
    pid_t parent = getppid();
    int null = open("/dev/null", O_RDONLY);
    if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(errors, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO + 1);
    if (setsid() < 0 || clearenv() != 0 || account_become(uid) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    paths_insist_on_service();
    int status = call->command->run(call->argc, call->argv);
    _exit(fflush(stdout) == EOF ? EXIT_FAILURE : status);
}

/* Its streams have closed, so it is ending, unless the user has stopped it just then. */
static int reap(pid_t child)
{
    int status = 0;
    if (waitpid(child, &status, WUNTRACED) > 0 && WIFSTOPPED(status)) {
        kill(child, SIGKILL);
        waitpid(child, &status, 0);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : -ECANCELED;
}

/* Returns the command's exit status, or a negative errno. */
static int fork_and_relay(const struct call *call, struct relay relays[2], uid_t uid)
{
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    fflush(NULL);
    pid_t child = pipe(output) == 0 && pipe(errors) == 0 ? fork() : -1;
    if (child == 0)
        run_as(call, uid, output[1], errors[1]);
    int error = child < 0 ? negative_errno() : 0;
    cleanup_close(&output[1]);
    cleanup_close(&errors[1]);
    if (child > 0 && (error = relay_all(call, relays, output[0], errors[0])) < 0)
        kill(child, SIGKILL);
    cleanup_close(&output[0]);
    cleanup_close(&errors[0]);
    int status = child > 0 ? reap(child) : 0;
    return error < 0 ? error : status;
}

static int run_for(const struct call *call, uid_t uid)
{
    char name[NAME_SIZE];
    const struct passwd *account = getpwuid(uid);
    if (account)
        snprintf(name, sizeof name, "%s", account->pw_name);
    else
        snprintf(name, sizeof name, "%u", uid);
    const char *label = call->all_users ? name : NULL;
    bool misses_are_normal = call->all_users && call->command->scope == USERS_ANY;
    json_t *kept = call->gathered ? json_pack("{sb}", "running", false) : NULL;
    struct relay relays[] = {{.to = stdout, .label = label, .uid = uid, .kept = kept},
                             {.to = misses_are_normal ? NULL : stderr, .label = label}};
    int status = fork_and_relay(call, relays, uid);
    if (kept) {
        json_object_set_new(kept, "user", json_text(name));
        json_array_append_new(call->gathered, kept);
    }
    buffer_deinit(&relays[0].pending);
    buffer_deinit(&relays[1].pending);
    if (status < 0)
        log_error(status, "%s did not finish for user %s", call->command->name, name);
    return status < 0 ? EXIT_FAILURE : status;
}

static int run_for_all(const struct call *call)
{
    AUTO_ARENA struct arena arena = {0};
    uid_t *uids;
    size_t count;
    int error = service_folders_list(&arena, &uids, &count);
    if (error < 0) {
        log_error(error, "cannot list the service's users in " SYSTEM_STATE_DIR);
        return EXIT_FAILURE;
    }
    int failure = EXIT_SUCCESS;
    bool any_succeeded = false;
    for (size_t i = 0; i < count && failure != EXIT_USAGE; i++) {
        int status = run_for(call, uids[i]);
        any_succeeded |= status == EXIT_SUCCESS;
        failure = status ?: failure;
    }
    if (call->command->scope != USERS_ANY)
        return failure;
    if (!any_succeeded)
        log_message("%s", failure == EXIT_USAGE ? "bad arguments: see `symctl show --help`"
                                                : "no user has such a report");
    return any_succeeded ? EXIT_SUCCESS : failure ?: EXIT_FAILURE;
}

/* Prometheus wants the series of one name together, so nothing is printed until all users have
 * answered. */
static int print_metrics_of_all(struct call call)
{
    AUTO_JSON json_t *statuses = json_array();
    char option[] = "--format=json";
    char *arguments[] = {*call.argv, option, NULL};
    call.argc = 2;
    call.argv = arguments;
    call.gathered = statuses;
    int status = statuses ? run_for_all(&call) : EXIT_FAILURE;
    prometheus_print(statuses);
    return status;
}

static int run_for_named(const struct call *call)
{
    const struct passwd *account = getpwnam(call->user);
    uid_t uid = account ? account->pw_uid : 0;
    if (account || paths_parse_uid(call->user, &uid))
        return run_for(call, uid);
    return log_failure(EXIT_USAGE, "there is no user '%s'", call->user);
}

/* Leaves the other arguments for the command's own parser. */
static void take_options(struct call *call)
{
    static const char joined[] = "--user=";
    int kept = 1;
    bool ended = false;
    for (int i = 1; i < call->argc; i++) {
        char *word = call->argv[i];
        ended |= strcmp(word, "--") == 0;
        if (!ended && call->command->scope >= USERS_ALL && strcmp(word, "--all-users") == 0)
            call->all_users = true;
        else if (!ended && strcmp(word, "--user") == 0)
            call->user = i + 1 < call->argc ? call->argv[++i] : "";
        else if (!ended && text_starts(word, joined))
            call->user = word + strlen(joined);
        else
            call->argv[kept++] = word;
    }
    call->argv[call->argc = kept] = NULL;
}

int users_run(const struct command *command, int argc, char **argv)
{
    struct call call = {command, argc, .argv = argv};
    if (command->scope != USERS_NONE)
        take_options(&call);
    if (!call.user && !call.all_users)
        return command->run(argc, argv);
    if (call.user && call.all_users)
        return log_failure(EXIT_USAGE, "give --user or --all-users, not both");
    if (geteuid() != 0)
        return log_failure(EXIT_FAILURE, "only root can give %s",
                           call.user ? "--user" : "--all-users");
    if (call.all_users && command->run == command_status &&
        status_wants_prometheus(call.argc, call.argv))
        return print_metrics_of_all(call);
    return call.user ? run_for_named(&call) : run_for_all(&call);
}
